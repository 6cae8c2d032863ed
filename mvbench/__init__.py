"""A fair benchmark for multi-view clustering with missing views."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mvbench.errors import InputError, Unsuitable
from mvbench.plugins.entries import (
    DatasetEntry,
    ExperimentEntry,
    MethodEntry,
    MetricEntry,
    ProtocolEntry,
    hookimpl,
)

if TYPE_CHECKING:
    from mvbench.api import (
        available,
        compare,
        export_results,
        gate,
        import_results,
        leaderboard,
        load_run,
        preview,
        report,
        results,
        run,
        safeness,
        verify,
    )
    from mvbench.clustering import cluster, compare_counts
    from mvbench.data.dataset import Dataset
    from mvbench.data.download import fetch
    from mvbench.experiment.settings import draw
    from mvbench.methods.base import Method
    from mvbench.methods.needs import Needs
    from mvbench.readers import load_dataset

# Imported on first use, so that registering a plugin or asking for --help costs nothing.
_LAZY = {
    "Dataset": "mvbench.data.dataset",
    "Method": "mvbench.methods.base",
    "Needs": "mvbench.methods.needs",
    "available": "mvbench.api",
    "cluster": "mvbench.clustering",
    "compare": "mvbench.api",
    "compare_counts": "mvbench.clustering",
    "draw": "mvbench.experiment.settings",
    "export_results": "mvbench.api",
    "fetch": "mvbench.data.download",
    "gate": "mvbench.api",
    "import_results": "mvbench.api",
    "leaderboard": "mvbench.api",
    "load_dataset": "mvbench.readers",
    "load_run": "mvbench.api",
    "preview": "mvbench.api",
    "report": "mvbench.api",
    "results": "mvbench.api",
    "run": "mvbench.api",
    "safeness": "mvbench.api",
    "verify": "mvbench.api",
}

__all__ = [
    "Dataset",
    "DatasetEntry",
    "ExperimentEntry",
    "InputError",
    "Method",
    "MethodEntry",
    "MetricEntry",
    "Needs",
    "ProtocolEntry",
    "Unsuitable",
    "available",
    "cluster",
    "compare",
    "compare_counts",
    "draw",
    "export_results",
    "fetch",
    "gate",
    "hookimpl",
    "import_results",
    "leaderboard",
    "load_dataset",
    "load_run",
    "preview",
    "report",
    "results",
    "run",
    "safeness",
    "verify",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module 'mvbench' has no attribute {name!r}")
        return getattr(import_module(_LAZY[name]), name)


def __dir__() -> list[str]:
    return __all__
