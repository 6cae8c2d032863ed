"""What the harness adds to the fits. `workers` and `help_time` need an idle machine."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from uuid import uuid4

import mvbench
from benchmarks.speed.measuring import RATE, SEED, Options, Rows, finished, seconds

BUSY = f"{Path(__file__).with_name('busy.py')}:Busy"


def harness(options: Options) -> Rows:
    """Time one call of `run`: planning, a worker's start, scoring, recording and the summary."""
    with new_store() as store:
        before = os.times()
        fits = _run(store, options.cells)
        after = os.times()
    user, system, children_user, children_system, _ = (
        b - a for a, b in zip(before, after, strict=True)
    )
    parent = 1000 * (user + system) / options.cells
    worker = 1000 * (children_user + children_system - fits) / options.cells
    yield {
        "Cells": f"{options.cells:,}",
        "Parent, CPU ms a cell": f"{parent:.1f}",
        "Worker, beyond the fit": f"{worker:.1f}",
        "Together": f"{parent + worker:.1f}",
    }


def workers(options: Options) -> Rows:
    """Compare the wall-clock times of one worker and of two."""
    with new_store() as store:

        def wall(n_cells: int, fit_seconds: float, jobs: int) -> float:
            return seconds(partial(_run, store, n_cells, fit_seconds, jobs), time.perf_counter)

        starts = [wall(jobs, 0, jobs) for jobs in (1, 2)]
        for n_cells, fit_seconds in ((options.cells, 0.0), (options.cells // 20 * 2, 0.5)):
            one, two = (wall(n_cells, fit_seconds, jobs) for jobs in (1, 2))
            yield {
                "Cells": f"{n_cells:,} of {fit_seconds:g} s",
                "One worker, s": f"{one:.1f}",
                "Two, s": f"{two:.1f}",
                "Times as fast": f"{one / two:.2f}",
                "Without the workers' start": f"{(one - starts[0]) / (two - starts[1]):.2f}",
            }


def help_time(options: Options) -> Rows:
    command = [sys.executable, "-m", "mvbench", "--help"]
    call = partial(subprocess.run, command, check=True, capture_output=True)
    wall = median(seconds(call, time.perf_counter) for _ in range(9))
    yield {"`mvbench --help`, s": f"{wall:.2f}"}


@contextmanager
def new_store() -> Iterator[Path]:
    """Make a store and run one cell, so that loading MLflow and creating tables are not timed."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        store = Path(folder, "mlflow.db")
        _run(store, 1)
        yield store


def _run(store: Path, n_cells: int, fit_seconds: float = 0.0, jobs: int = 1) -> float:
    """Run new cells, each with a mask of its own, and return the CPU seconds of their fits."""
    runs = mvbench.run(
        name=uuid4().hex,
        datasets=["synthetic"],
        rates=[RATE],
        methods=[{"name": BUSY, "label": "busy", "params": {"seconds": fit_seconds}}],
        repeats=n_cells,
        seed=SEED,
        tracking_uri=store,
        jobs=jobs,
        progress=False,
    )
    return float(finished(runs).cpu_seconds.sum())
