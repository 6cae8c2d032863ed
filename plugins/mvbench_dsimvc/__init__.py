"""DSIMVC: Deep Safe Incomplete Multi-view Clustering. This module only registers it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mvbench import MethodEntry, hookimpl
from mvbench._toolkit import with_references

if TYPE_CHECKING:
    from mvbench_dsimvc.estimator import DSIMVC

__all__ = ["DSIMVC"]

_TARGET = "mvbench_dsimvc.estimator:DSIMVC"
_CITATION = (
    "Tang, Liu, Deep safe incomplete multi-view clustering: theorem and algorithm, ICML 2022"
)


@hookimpl
def mvbench_methods() -> list[MethodEntry]:
    return with_references(
        [
            MethodEntry(
                "dsimvc",
                "Deep contrastive clustering with neighbour imputation and learned sample weights",
                _TARGET,
                citation=_CITATION,
            ),
            MethodEntry(
                "dsimvc-unweighted",
                "DSIMVC with every imputed sample at full weight",
                _TARGET,
                citation=_CITATION,
                params={"weighted": False},
            ),
            MethodEntry(
                "dsimvc-fast",
                "DSIMVC with a narrow network, centred inputs and a spectral start",
                _TARGET,
                citation=_CITATION,
                params={
                    "widths": [256, 256, 128],
                    "pretrain_steps": 200,
                    "iterations": 40,
                    "pretrain_rate": 1e-3,
                    "learning_rate": 1e-3,
                    "centre": True,
                    "warmup_dropout": 0.3,
                    "head_init": "spectral",
                    "refresh": "epoch",
                },
            ),
        ]
    )


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'mvbench_dsimvc' has no attribute {name!r}")
        return getattr(import_module("mvbench_dsimvc.estimator"), name)
