"""This core's FLOP rate, on the matrix product that also rated the core that timed the releases."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import torch
from torch.nn.functional import linear

from benchmarks.speed.measuring import Options, Rows, seconds
from mvbench._toolkit.deep import layers
from mvbench._toolkit.deep.layers import cpu_has_bfloat16

ROWS, INNER, COLUMNS = 256, 500, 2000
RELEASE_RATE = 80e9  # FLOP/s of torch's float32 product on the core that timed the releases


@dataclass(frozen=True)
class Rates:
    """FLOP/s of torch's default product, and of the products that `dsimvc` and `dsmvc` use.

    On a CPU that lacks the instructions for its own product, a method uses the default one.
    """

    default: float
    dsimvc: float
    dsmvc: float

    @property
    def best_float32(self) -> float:
        return max(self.default, self.dsimvc)


@cache
@torch.no_grad()
def measure() -> Rates:
    X, layer = torch.randn(ROWS, INNER), layers.Dense(INNER, COLUMNS)
    half = X.bfloat16(), layer.weight.bfloat16()
    default = _rate(lambda: linear(X, layer.weight))
    return Rates(
        default,
        _rate(lambda: layer(X)) if layers.USES_ONEDNN else default,
        _rate(lambda: linear(*half)) if cpu_has_bfloat16() else default,
    )


def rates(options: Options) -> Rows:
    measured = measure()
    for name, rate in {
        "float32, torch's default": measured.default,
        f"dsimvc's: float32{', oneDNN' * layers.USES_ONEDNN}": measured.dsimvc,
        f"dsmvc's: {'bfloat16' if cpu_has_bfloat16() else 'float32'}": measured.dsmvc,
    }.items():
        yield {"Product": name, "GFLOP/s": f"{rate / 1e9:.0f}"}


def _rate(product: Callable[[], object], burst: int = 10) -> float:
    """Take the quickest burst, because a higher rate makes mvbench's ratios look worse."""
    quickest = min(seconds(lambda: [product() for _ in range(burst)]) for _ in range(15))
    return burst * 2 * ROWS * INNER * COLUMNS / quickest
