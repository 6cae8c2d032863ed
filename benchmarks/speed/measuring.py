"""What the parts share. A part is a function from `Options` to the rows of a table."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from mvbench import InputError

if TYPE_CHECKING:
    import pandas as pd

    from mvbench.data.draws import Draw
    from mvbench.experiment.plan import Plan
    from mvbench.fitting.fit import Cell

Rows = Iterator[dict[str, str]]

RATE = 0.5
SEED = 1000  # for the parts that report no accuracy


@dataclass(frozen=True)
class Options:
    store: str
    stored: str | None
    cells: int
    against: str | None = None


def seconds(work: Callable[[], object], clock: Callable[[], float] = time.process_time) -> float:
    start = clock()
    work()
    return clock() - start


def process_seconds(
    arguments: Sequence[str], folder: str, environment: Mapping[str, str] | None = None
) -> float:
    """The CPU seconds of a Python process and of its workers."""
    before = os.times()
    command = [sys.executable, *arguments]
    subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
    after = os.times()
    user = after.children_user - before.children_user
    return user + after.children_system - before.children_system


def finished(runs: "pd.DataFrame") -> "pd.DataFrame":
    """Return the runs, or raise if one did not finish: a figure from the rest would be biased."""
    for run in runs[runs.status != "finished"].itertuples():
        raise InputError(f"A cell of {run.label} on {run.dataset} is {run.status}: {run.reason}")
    return runs


def first_plan(dataset: str, method: str, **settings: Any) -> "Plan":
    from mvbench.experiment.plan import make_plan
    from mvbench.experiment.spec import define

    matrix = {"datasets": [dataset], "methods": [method], "rates": [RATE], "repeats": 1}
    return make_plan(define(None, matrix | {"seed": SEED} | settings))


def first_repeat(dataset: str, method: str, **settings: Any) -> "tuple[list[Cell], Draw]":
    """The cells that the harness plans for one repeat, and the masked data that they share."""
    from mvbench.data.draws import draw

    plan = first_plan(dataset, method, **settings)
    cells = list(plan.cells.values())
    return cells, draw(plan.datasets[cells[0].dataset_id], cells[0].draw)
