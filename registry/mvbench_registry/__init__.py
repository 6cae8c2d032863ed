"""The built-in datasets, protocols, metrics and experiments."""

import tomllib
from pathlib import Path

from mvbench import DatasetEntry, ExperimentEntry, MetricEntry, ProtocolEntry, hookimpl
from mvbench_registry.datasets import DATASETS
from mvbench_registry.metrics import METRICS
from mvbench_registry.protocols import PROTOCOLS

EXPERIMENTS_FOLDER = Path(__file__).with_name("experiments")


@hookimpl
def mvbench_datasets() -> list[DatasetEntry]:
    return DATASETS


@hookimpl
def mvbench_protocols() -> list[ProtocolEntry]:
    return PROTOCOLS


@hookimpl
def mvbench_metrics() -> list[MetricEntry]:
    return METRICS


@hookimpl
def mvbench_experiments() -> list[ExperimentEntry]:
    return [
        ExperimentEntry(
            path.stem, tomllib.loads(path.read_text("utf-8")).get("description", ""), path
        )
        for path in sorted(EXPERIMENTS_FOLDER.glob("*.toml"))
    ]
