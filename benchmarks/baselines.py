"""The baselines' accuracy at their defaults, beside that under the parameters of revision 1.

    python benchmarks/baselines.py [METHOD]...   the mean over 14 datasets, cut down for cost

Needs the catalogued datasets: see `mvbench fetch`.
"""

import argparse
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from mvbench import MethodEntry, ProtocolEntry, load_dataset
from mvbench.data.draws import DrawSpec, Step, draw, method_seed
from mvbench.plugins.catalog import catalog
from mvbench_registry.metrics.agreement import accuracy

_MINMAX = "kmeans bsv sklearn graph spectral mkkm-ik ee-r-imvc os-lf-imvc op-lfmvc mvc-lfa"
REVISION_1: dict[str, dict[str, Any]] = {
    **{name: {"scaling": "minmax"} for name in [*_MINMAX.split(), "localized-simplemkkm", "rmvc"]},
    "cca": {"scaling": "standard"},
    "bmvc": {"scaling": "none"},
    "pvc": {"scaling": "none", "lam": 0.01, "n_init": 1},
    "ueaf": {"scaling": "none", "centre": False, "weights": "learned", "start": "noise"},
    "comic": {"scaling": "none", "centre": False, "max_joined": 1},
}
DATASETS = (
    *("bdgp", "mnist-usps", "bbcsport", "bbc", "ngs", "reuters", "digit", "multi-fashion"),
    *("scene-15", "landuse-21", "100leaves", "msrc-v1", "cub", "ccv-20d"),
)


class Effort(NamedTuple):
    samples: int | None = 1000  # the first of a draw, which is shuffled
    repeats: int = 3
    params: Mapping[str, Any] = {}


EFFORTS = {
    "bmvc": Effort(None),  # its anchors, and so its code length, grow with the samples
    "localized-simplemkkm": Effort(600, 1),
    "rmvc": Effort(600, 1),
    "pvc": Effort(1000, 1),
    "ueaf": Effort(1000, 1),
    "comic": Effort(1000, 1, {"max_iter": 20}),
}
dataset_named = cache(load_dataset)


def scores(name: str, dataset: str, rate: float, effort: Effort, seed: int) -> np.ndarray:
    """Mean accuracy in percent, as revision 1 and at the defaults. NaN where a fit failed."""
    method, data = catalog().get(MethodEntry, name).resolve(), dataset_named(dataset)
    masking = Step(catalog().get(ProtocolEntry, "samples"), rate, {})
    steps = () if method.needs.complete else (masking,)
    found = np.full((effort.repeats, 2), np.nan)
    for repeat in range(effort.repeats):
        drawn = draw(data, DrawSpec(tuple(data.views), steps, 0.0, seed, repeat)).dataset
        Xs, classes = [X[: effort.samples] for X in drawn.Xs], drawn.classes[: effort.samples]
        for column, params in enumerate([REVISION_1[name], {}]):
            model = method(data.n_classes, method_seed(seed, repeat), **effort.params, **params)
            try:
                found[repeat, column] = 100 * accuracy(classes, model.fit_predict(Xs))
            except ValueError as error:
                print(f"{name} {params} failed on {dataset}: {error}")
    return found.mean(axis=0)


def print_means(name: str, seed: int) -> None:
    """Over the datasets on which both fits ended, with the one that lost most."""
    effort = EFFORTS.get(name, Effort())
    table = np.array([scores(name, dataset, 0.5, effort, seed) for dataset in DATASETS])
    gains = table[:, 1] - table[:, 0]
    old, new = table[~np.isnan(gains)].mean(axis=0)
    worst = np.nanargmin(gains)
    loss = f"{DATASETS[worst]}, {-gains[worst]:.1f}" if gains[worst] < 0 else "none"
    print(f"| `{name}` | {old:.1f} | {new:.1f} | {loss} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("methods", nargs="*", help="by default all")
    parser.add_argument("--seed", type=int, default=0, help="the experiment seed")
    arguments = parser.parse_args()
    if unknown := set(arguments.methods) - set(REVISION_1):
        parser.error(f"Choose among {', '.join(REVISION_1)}, not {', '.join(sorted(unknown))}.")
    with threadpool_limits(1):
        for name in arguments.methods or REVISION_1:
            print_means(name, arguments.seed)


if __name__ == "__main__":
    main()
