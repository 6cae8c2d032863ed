"""What the harness adds to a quick fit when the data is large."""

import time

import numpy as np
import pandas as pd

import mvbench
from benchmarks.speed.harness import new_store
from benchmarks.speed.measuring import RATE, SEED, Options, Rows, finished
from mvbench import steps
from mvbench.analysis.rows import result_rows
from mvbench.workers import Resources

N_SAMPLES, N_FEATURES, N_CLASSES, REPEATS = 1_000_000, 50, 10, 3


def million(options: Options) -> Rows:
    """The fits run in a worker, so this process spends its time only on planning and recording."""
    settings = {
        "name": "million",
        "datasets": {"million": two_views(N_SAMPLES)},
        "methods": ["cca"],
        "rates": [RATE],
        "repeats": REPEATS,
        "seed": SEED,
    }
    console = steps.notices(quiet=True)
    with new_store() as store:
        start = time.process_time()
        plan = steps.plan_experiment(None, settings, None, console)
        planned = time.process_time()
        results, _ = steps.run_plan(plan, store, Resources(jobs=1), console)
        recorded = time.process_time()
    fit = finished(pd.DataFrame(result_rows(results))).cpu_seconds.mean()
    planning, recording = (planned - start) / REPEATS, (recorded - planned) / REPEATS
    yield {
        "The fit, CPU s": f"{fit:.1f}",
        "Planning a cell": f"{planning:.2f}",
        "Recording it": f"{recording:.2f}",
        "Both / the fit": f"{(planning + recording) / fit:.2f}",
    }


def two_views(n_samples: int) -> mvbench.Dataset:
    rng = np.random.default_rng(SEED)
    labels = rng.integers(N_CLASSES, size=n_samples)
    views = {
        name: rng.standard_normal((N_CLASSES, N_FEATURES), np.float32)[labels]
        + rng.standard_normal((n_samples, N_FEATURES), np.float32)
        for name in ("a", "b")
    }
    return mvbench.Dataset(views, labels)
