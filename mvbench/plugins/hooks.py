"""The hooks. They only register, and should import nothing heavy."""

from collections.abc import Iterable

import pluggy

from mvbench.plugins.entries import (
    DatasetEntry,
    ExperimentEntry,
    MethodEntry,
    MetricEntry,
    ProtocolEntry,
)

hookspec = pluggy.HookspecMarker("mvbench")
hookimpl = pluggy.HookimplMarker("mvbench")


@hookspec
def mvbench_datasets() -> Iterable[DatasetEntry] | None:
    """The datasets that this plugin adds."""


@hookspec
def mvbench_protocols() -> Iterable[ProtocolEntry] | None:
    """The protocols that this plugin adds."""


@hookspec
def mvbench_methods() -> Iterable[MethodEntry] | None:
    """The methods that this plugin adds."""


@hookspec
def mvbench_metrics() -> Iterable[MetricEntry] | None:
    """The metrics that this plugin adds."""


@hookspec
def mvbench_experiments() -> Iterable[ExperimentEntry] | None:
    """The experiment files that this plugin adds."""
