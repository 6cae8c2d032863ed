"""Measure the ARI of `cluster` when it chooses the number of clusters, and when it is told.

    MVBENCH_DATA=FOLDER python -m benchmarks.counts

The folder must hold the datasets that are not registered. Each dataset is cut to 1,000 random
samples, or to 15 for each class if that is more. The rule for the number of clusters was chosen on
the part `design`. The part `aside` is every third dataset, and had no say in that choice.
"""

import argparse
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

import mvbench
from benchmarks.consensus import cornell
from mvbench.clustering import analyse
from mvbench.reporting.text import grid

MOST_SAMPLES = 1000
PER_CLASS = 15
REGISTERED = [
    *("100leaves", "3sources", "bbc", "bbc-incomplete", "bbcsport", "bbcsport-incomplete", "bdgp"),
    *("ccv-20d", "cub", "digit", "hdigit", "landuse-21", "mnist-usps", "msrc-v1", "multi-fashion"),
    *("ngs", "reuters", "scene-15"),
]


def loaders(folder: Path) -> dict[str, Callable[[], mvbench.Dataset]]:
    paths = [*(folder / "development").glob("*.npz"), folder / "rosmap", folder / "tcga_breast"]
    sources = {name: name for name in REGISTERED} | {path.stem: str(path) for path in paths}
    found: dict[str, Callable[[], mvbench.Dataset]] = {
        "cora": lambda: mvbench.load_dataset(folder / "cora" / "Cora.mat").select(2),
        "cornell": partial(cornell, folder / "webkb" / "cornellRnSp.mat"),
        **{name: partial(mvbench.load_dataset, source) for name, source in sources.items()},
    }
    return dict(sorted(found.items()))


def measure(dataset: mvbench.Dataset, seed: int) -> tuple[int, int, float, float]:
    """Return the true and the chosen count, and the ARI at each. Finding no clusters scores 0."""
    most = max(MOST_SAMPLES, PER_CLASS * (dataset.n_classes or 0))
    rows = np.random.RandomState(seed).permutation(dataset.n_samples)[:most]
    dataset = dataset.take(np.sort(rows))
    told = mvbench.cluster(dataset, dataset.n_classes, seed=seed).cluster
    found = analyse(dataset, None, seed=seed).choose()
    chosen = told * 0 if found is None else found.table.cluster
    scores = (adjusted_rand_score(dataset.classes, labels) for labels in (told, chosen))
    return told.nunique(), 0 if found is None else chosen.nunique(), next(scores), next(scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--part", choices=["design", "aside"], help="default: both")
    arguments = parser.parse_args()
    rows = []
    for number, (name, load) in enumerate(loaders(Path(os.environ["MVBENCH_DATA"])).items()):
        part = "aside" if number % 3 == 2 else "design"
        if arguments.part in (None, part):
            rows.append((name, part, *measure(load(), arguments.seed)))
            print(*rows[-1], flush=True)
    table = pd.DataFrame(rows, columns=["set", "part", "true", "chosen", "told", "unasked"])
    means = [
        [
            part,
            str(len(some)),
            f"{some.told.mean():.3f}",
            f"{some.unasked.mean():.3f}",
            f"{some.unasked.mean() / some.told.mean():.0%}",
            f"{(some.unasked / some.told).clip(upper=1).mean():.0%}",
        ]
        for part, some in [*table.groupby("part"), ("all", table)]
    ]
    header = ["Part", "Sets", "ARI, told", "ARI, unasked", "Ratio", "Mean ratio, at most 1 each"]
    print(grid(header, means))


if __name__ == "__main__":
    main()
