"""The speed of the deep baselines and of the anchor methods."""

from functools import partial
from statistics import median
from typing import Any
from unittest.mock import patch

from torch.utils.flop_counter import FlopCounterMode

from benchmarks.speed import rates
from benchmarks.speed.measuring import SEED, Options, Rows, first_repeat, seconds
from mvbench import MethodEntry
from mvbench._toolkit.deep import layers
from mvbench.plugins.catalog import catalog

# A few epochs, divided between the stages as the default schedule is.
SHORTENED: dict[str, dict[str, Any]] = {
    "proimp": {"epochs": 9, "warmup_epochs": 3},
    "divide": {"epochs": 10, "identity_epochs": 5, "ramp_epochs": 1},
    "dvimc": {"pretrain_epochs": 4, "epochs": 6},
    "cpspan": {"pretrain_epochs": 8, "epochs": 2},
    "dcg": {"epochs": 4},
    "freecsl": {"pretrain_epochs": 3, "epochs": 6},
    "completer": {"epochs": 5, "warmup_epochs": 1},
    "cdimc-net": {"pretrain_epochs": 7, "rounds": 1},
}


def deep(options: Options) -> Rows:
    """Compare the FLOP rate of each deep baseline with that of a bare matrix product."""
    (cell,), drawn = first_repeat("bdgp", "kmeans")
    fits, rate = {}, 0.0
    for name, params in SHORTENED.items():
        model = _method(name, cell.n_clusters, params | {"precision": "float32"})
        work = counted_flops(model, drawn.dataset.Xs)  # also does the fit's imports
        fits[name] = work, seconds(partial(model.fit, drawn.dataset.Xs))
        # The core's rate drifts with the host's load, so measure it again and keep the highest.
        rates.measure.cache_clear()
        rate = max(rate, rates.measure().best_float32)
    for name, (work, cpu) in fits.items():
        yield {
            "Method": f"`{name}`",
            "CPU s": f"{cpu:.1f}",
            "GFLOP": f"{work / 1e9:.0f}",
            f"Share of {rate / 1e9:.0f} GFLOP/s": f"{work / cpu / rate:.0%}",
        }


def anchors(options: Options) -> Rows:
    """Time the two anchor methods beside `kmeans`."""
    (cell,), drawn = first_repeat("digit", "kmeans")
    for name in ("kmeans", "imvc-cbg", "simvc-sa"):
        model = _method(name, cell.n_clusters, {})
        cpu = median(seconds(partial(model.fit, drawn.dataset.Xs)) for _ in range(5))
        yield {"Method": f"`{name}`", "CPU s": f"{cpu:.2f}"}


def counted_flops(model: Any, Xs: list[Any]) -> int:
    """Count the FLOPs of a fit's matrix products, without oneDNN, which torch does not count."""
    with patch.object(layers, "USES_ONEDNN", False), FlopCounterMode(display=False) as counter:
        model.fit(Xs)
    return counter.get_total_flops()


def _method(name: str, n_clusters: int, params: dict[str, Any]) -> Any:
    return catalog().get(MethodEntry, name).resolve()(n_clusters, SEED, **params)
