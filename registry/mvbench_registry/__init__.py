"""The built-in datasets, protocols, metrics and experiments."""

import tomllib
from pathlib import Path

from mvbench import DatasetEntry, ExperimentEntry, MetricEntry, ProtocolEntry, hookimpl
from mvbench._toolkit import with_references
from mvbench_registry.datasets import DATASETS
from mvbench_registry.metrics import METRICS
from mvbench_registry.protocols import PROTOCOLS

EXPERIMENTS_FOLDER = Path(__file__).with_name("experiments")
# A file in these two has its experiment's name.
PUBLISHED_FOLDER = Path(__file__).with_name("published")
RESULTS_FOLDER = Path(__file__).with_name("results")
SUITES = {
    "leaderboard-unseen": "unseen",
    "leaderboard": "development",
    "leaderboard-deep": "development",
}


@hookimpl
def mvbench_datasets() -> list[DatasetEntry]:
    return with_references(DATASETS)


@hookimpl
def mvbench_protocols() -> list[ProtocolEntry]:
    return PROTOCOLS


@hookimpl
def mvbench_metrics() -> list[MetricEntry]:
    return METRICS


@hookimpl
def mvbench_experiments() -> list[ExperimentEntry]:
    return [_experiment(path) for path in sorted(EXPERIMENTS_FOLDER.glob("*.toml"))]


def _experiment(path: Path) -> ExperimentEntry:
    summary = tomllib.loads(path.read_text("utf-8")).get("description", "").partition("\n")[0]
    files = PUBLISHED_FOLDER / f"{path.stem}.csv", RESULTS_FOLDER / f"{path.stem}.jsonl.gz"
    published, results = (file if file.exists() else None for file in files)
    return ExperimentEntry(path.stem, summary, path, published, results, SUITES.get(path.stem, ""))
