"""DSMVC: deep multi-view clustering that aims not to be harmed by a new view."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mvbench import MethodEntry, hookimpl
from mvbench._toolkit import with_references

__all__ = ["DSMVC"]

if TYPE_CHECKING:
    from mvbench_dsmvc.estimator import DSMVC
else:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'mvbench_dsmvc' has no attribute {name!r}")
        return getattr(import_module("mvbench_dsmvc.estimator"), name)


_TARGET = "mvbench_dsmvc.estimator:DSMVC"
_CITATION = (
    "Tang and Liu, Deep Safe Multi-view Clustering: Reducing the Risk of Clustering "
    "Performance Degradation Caused by View Increase, CVPR 2022"
)


@hookimpl
def mvbench_methods() -> list[MethodEntry]:
    return with_references(
        [
            MethodEntry(
                "dsmvc",
                "Learns how far to trust the old views, all views and the new view",
                _TARGET,
                citation=_CITATION,
            ),
            MethodEntry(
                "dsmvc-corners",
                "DSMVC, or the old views, all views or the new view alone: the lowest risk",
                "mvbench_dsmvc.corners:DSMVCCorners",
                citation=_CITATION,
            ),
            MethodEntry(
                "dsmvc-oracle",
                "DSMVC, the most accurate of 20 starts, as its authors' release reports",
                _TARGET,
                citation=_CITATION,
                params={"n_init": 20},
                oracle=True,
            ),
        ]
    )
