"""How time and memory grow with ten times the samples, and how exact `graph`'s search stays."""

import math

import numpy as np
import pandas as pd

import mvbench
from benchmarks.speed.measuring import RATE, SEED, Options, Rows, finished, first_repeat
from mvbench._toolkit.graphs import nearest
from mvbench.toolkit import Components, directions
from mvbench_baselines.graph import FusedGraph, search

DATASET = "multi-mnist"
METHODS = ("dsimvc-fast", "graph", "cca", "kmeans")  # each flattens the images
SMALL, LARGE = 6000, 60_000
N_QUERIES = 5000


def scale(options: Options) -> Rows:
    for method in METHODS:
        runs = [_runs(method, n_samples, options) for n_samples in (SMALL, LARGE)]
        # A worker's first cell is slower, because it claims memory. The median leaves it out.
        small, large = (of_size.cpu_seconds.median() for of_size in runs)
        yield {
            "Method": method,
            f"{SMALL:,}, CPU s": f"{small:.2f}",
            f"{LARGE:,}, CPU s": f"{large:.1f}",
            "Times": f"{large / small:.1f}",
            "Peak MB": f"{runs[1].peak_mb.max():.0f}",
        }


def recall(options: Options) -> Rows:
    """The share of the true neighbours that `graph`'s approximate search finds."""
    data, model = first_repeat(DATASET, "graph")[1].dataset, FusedGraph()
    for name, X, rows in zip(data.views, model.prepare(data.Xs), data.mask.T, strict=True):
        components = Components.fit(X[rows], model.n_components, np.random.RandomState(SEED))
        points = directions(components(X[rows]), math.sqrt(components.variances.mean()))
        # The rows are shuffled, so the first are a random sample. Each finds itself first.
        found = search(points, model.n_neighbours + 1)[:N_QUERIES]
        true = nearest(points[:N_QUERIES], points, model.n_neighbours + 1)[:, 1:]
        share = (true[:, :, None] == found[:, None]).any(axis=2).mean()
        yield {"View": name, "Rows": f"{len(points):,}", "Recall": f"{share:.1%}"}


def _runs(method: str, n_samples: int, options: Options) -> pd.DataFrame:
    """Run the cells in a new worker, so that no other method counts towards its peak memory."""
    runs = mvbench.run(
        name=f"{method} on {n_samples}",
        datasets=[DATASET],
        set={DATASET: {"n_samples": n_samples}},
        rates=[RATE],
        methods=[method],
        repeats=3,
        seed=SEED,
        tracking_uri=options.store,
        jobs=1,
    )
    return finished(runs)
