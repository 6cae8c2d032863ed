"""Measure what `--tune 15` gains and what it costs.

    python -m benchmarks.tuning accuracy   three methods: default, tuned, and tuned by the oracle
    python -m benchmarks.tuning cost       time and memory of a search, beside those of one fit

Cells that are already in the store do not run again.
"""

import argparse
from collections.abc import Iterator

import pandas as pd

import mvbench
from benchmarks.speed.measuring import finished
from mvbench.experiment.spec import define
from mvbench.reporting.text import grid

DATASETS = list(define("leaderboard", {}).datasets)
METHODS = ["graph", "cca", "ee-r-imvc"]
KINDS = ["default", "tuned", "oracle"]
TRIALS = 15


def accuracy(store: str, jobs: int | None) -> Iterator[list[str]]:
    keys = {"datasets": DATASETS, "methods": METHODS, "repeats": 3, "jobs": jobs}
    _run("tuning", store, **keys)
    runs = _run("tuning", store, **keys, tune=TRIALS, tune_oracle=True)
    means = 100 * runs.pivot_table("acc", "dataset", ["method", "kind"]).loc[DATASETS]
    means.loc["Mean"] = means.mean()
    yield ["Dataset", *(f"`{m}`" if kind == "default" else kind for m in METHODS for kind in KINDS)]
    for dataset, row in means.iterrows():
        yield [dataset, *(text for method in METHODS for text in _figures(row[method]))]


def cost(store: str, jobs: int | None) -> Iterator[list[str]]:
    """Each measurement starts a new worker, so that its peak memory is its own."""
    yield ["Dataset", "One fit, CPU s", "Tuned", "Ratio", "One fit, MB", "Tuned", "Ratio"]
    for dataset in ("msrc-v1", "cub", "digit", "bdgp", "mnist-usps"):
        for tune in (0, TRIALS):
            keys = {"datasets": dataset, "methods": "ee-r-imvc", "repeats": 3, "jobs": 1}
            runs = _run(f"tuning-cost-{dataset}", store, **keys, tune=tune)
        seconds, peak = (
            runs.groupby("kind").cpu_seconds.median(),
            runs.groupby("kind").peak_mb.max(),
        )
        yield [
            dataset,
            *(f"{seconds.default:.2f}", f"{seconds.tuned:.1f}"),
            f"{seconds.tuned / seconds.default:.1f}",
            *(f"{peak.default:.0f}", f"{peak.tuned:.0f}", f"{peak.tuned / peak.default:.2f}"),
        ]


def _run(name: str, store: str, **keys: object) -> pd.DataFrame:
    runs = finished(mvbench.run(name=name, tracking_uri=store, rates=0.5, **keys))
    return runs.assign(kind=[KINDS[bool(run.tune) + run.oracle] for run in runs.itertuples()])


def _figures(means: pd.Series) -> list[str]:
    """Format the three scores. The tuned score is in italics if it is below the default one."""
    default, tuned, oracle = (f"{means[kind]:.1f}" for kind in KINDS)
    return [default, f"*{tuned}*" if float(tuned) < float(default) else tuned, oracle]


def main() -> None:
    tables = {table.__name__: table for table in (accuracy, cost)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("table", choices=tables)
    parser.add_argument("--store", default="sqlite:///mlflow.db", help="an MLflow tracking URI")
    parser.add_argument("--jobs", type=int, help="workers, for accuracy")
    arguments = parser.parse_args()
    header, *rows = tables[arguments.table](arguments.store, arguments.jobs)
    print(grid(header, rows))


if __name__ == "__main__":
    main()
