"""What `--safeness` costs: a run with its complete-only run, beside the run alone.

The two runs share work, which the stored `cpu_seconds` counts in both. So the cells are fitted and
timed here, in the way that a worker fits them.
"""

import tempfile
import time
from pathlib import Path

from benchmarks.speed.measuring import Options, Rows, first_plan
from mvbench import InputError
from mvbench.fitting.fit import Cell
from mvbench.fitting.runner import CellRunner
from mvbench.fitting.scoring import LABELS

CASES = [
    ("dsimvc", "bdgp"),
    ("dsimvc-fast", "bdgp"),
    ("dsimvc-fast", "mnist-usps"),
    ("graph", "mnist-usps"),
    ("cca", "mnist-usps"),
    ("kmeans", "mnist-usps"),
]


def pair(options: Options) -> Rows:
    for method, dataset in CASES:
        yield paired(method, dataset)


def paired(method: str, dataset: str) -> dict[str, str]:
    plan = first_plan(dataset, method, safeness=True)
    full, complete_only = plan.cells.values()
    with tempfile.TemporaryDirectory() as folder:
        lone, sharing = (CellRunner(plan.datasets.__getitem__, Path(folder, n)) for n in "ab")
        # This fit goes first, so that the libraries' first use does not count towards `alone`.
        apart, labels_apart = _fit(complete_only, lone)
        alone, _ = _fit(full, sharing)
        added, labels = _fit(complete_only, sharing)
    return {
        "Method": method,
        "Data": dataset,
        "Alone, CPU s": f"{alone:.1f}",
        "Variant after it": f"{added:.1f}",
        "Variant apart": f"{apart:.1f}",
        "Pair / alone": f"{(alone + added) / alone:.2f}",
        "Labels": "equal" if labels == labels_apart else "differ",
    }


def _fit(cell: Cell, runner: CellRunner) -> tuple[float, str]:
    runner.prepare(cell)
    start = time.process_time()
    run = runner.run(cell)
    if run.status != "finished":
        raise InputError(f"A cell is {run.status}: {run.reason}")
    return time.process_time() - start, run.files[LABELS]
