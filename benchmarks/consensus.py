"""Measure `consensus` beyond the leaderboard.

    python -m benchmarks.consensus further   its scores on five more datasets
    python -m benchmarks.consensus cost      its CPU time, beside that of `dsimvc`
    python -m benchmarks.consensus scale     its time and memory, from 1,000 to 1,000,000 samples

`further` reads its datasets from the folder MVBENCH_DATA. Cells that are already in the store do
not run again.
"""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import io, sparse

import mvbench
from benchmarks.speed.measuring import finished
from mvbench.reporting.text import grid

Rows = Iterator[dict[str, Any]]

REPEATS = 10


def further(store: str) -> Rows:
    folder = Path(os.environ["MVBENCH_DATA"])
    datasets = {
        "3sources": mvbench.load_dataset("3sources"),
        "cora": mvbench.load_dataset(folder / "cora" / "Cora.mat").select(2),
        "webkb-cornell": cornell(folder / "webkb" / "cornellRnSp.mat"),
        "rosmap": mvbench.load_dataset(folder / "rosmap"),
        "tcga-breast": mvbench.load_dataset(folder / "tcga_breast"),
    }
    for name, dataset in datasets.items():
        # A dataset that already has missing views gets no further mask.
        protocol = {} if dataset.mask.all() else {"protocols": ["natural"], "rates": []}
        runs = _run(
            f"consensus-{name}", store, datasets={name: dataset}, repeats=REPEATS, **protocol
        )
        yield _scores(runs, name)


def cost(store: str) -> Rows:
    datasets, methods = ["bdgp", "mnist-usps"], ["consensus", "dsimvc"]
    runs = _run("consensus-cost", store, datasets=datasets, methods=methods, repeats=1)
    seconds = runs.set_index(["dataset", "method"]).cpu_seconds
    for dataset in datasets:
        ours, theirs = (seconds[dataset, method] for method in methods)
        yield {
            "Dataset": dataset,
            "`consensus`, CPU s": f"{ours:.2f}",
            "`dsimvc`, CPU s": f"{theirs:.0f}",
            "Ratio": f"1/{theirs / ours:.0f}",
        }


def scale(store: str) -> Rows:
    for n_samples in (1000, 10_000, 100_000, 1_000_000):
        shape = {"n_samples": n_samples, "n_clusters": 10, "dims": [50, 50], "noise": 2.0}
        settings = {"datasets": ["synthetic"], "set": {"synthetic": shape}, "repeats": 3}
        runs = _run(f"consensus-{n_samples}", store, **settings)
        yield {
            "Samples": f"{n_samples:,}",
            "ACC": f"{100 * runs.acc.mean():.1f}",
            "CPU s": f"{runs.cpu_seconds.median():.2f}",
            "Peak MB": f"{runs.peak_mb.max():.0f}",
        }


def _run(name: str, store: str, **settings: Any) -> pd.DataFrame:
    """Run the experiment, and return its runs without the complete-only ones."""
    settings = {"methods": ["consensus"], "protocols": ["samples"], "rates": [0.5]} | settings
    runs = finished(mvbench.run(name=name, seed=0, tracking_uri=store, jobs=1, **settings))
    return runs[runs.variant == "full"]


def _scores(runs: pd.DataFrame, dataset: str) -> dict[str, str]:
    runs = runs[runs.dataset == dataset]
    return {
        "Dataset": dataset,
        "ACC": f"{100 * runs.acc.mean():.1f} ± {100 * runs.acc.std():.1f}",
        "NMI": f"{100 * runs.nmi.mean():.1f}",
        "CPU s": f"{runs.cpu_seconds.median():.1f}",
    }


def cornell(path: Path) -> mvbench.Dataset:
    """Read WebKB Cornell, whose views are triplets of row, column and value, counted from 1."""
    stored, views = io.loadmat(path), {}
    for name, variable in (("links", "X1"), ("words", "X2")):
        rows, columns, values = stored[variable].astype(np.int64).T
        views[name] = sparse.coo_array((values, (rows - 1, columns - 1))).toarray()
    return mvbench.Dataset(views, stored["truth"].ravel())


def main() -> None:
    tables = {table.__name__: table for table in (further, cost, scale)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("table", choices=tables)
    parser.add_argument("--store", default="sqlite:///mlflow.db", help="an MLflow tracking URI")
    arguments = parser.parse_args()
    rows = list(tables[arguments.table](arguments.store))
    print(grid(list(rows[0]), (row.values() for row in rows)))


if __name__ == "__main__":
    main()
