"""A method with its complete-only variant, against the method alone.

The cells are fitted here, as a worker would fit them: a stored `cpu_seconds` counts the shared
work in both.
"""

import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.speed.measuring import Options, Rows, first_repeat, verdict
from mvbench import InputError
from mvbench.data.draws import Draw
from mvbench.fitting.cell import Cell
from mvbench.fitting.fit import fit_cell
from mvbench.fitting.shared_work import SharedWork

CASES = [
    ("dsimvc", "bdgp"),
    ("dsimvc-fast", "bdgp"),
    ("dsimvc-fast", "mnist-usps"),
    ("graph", "mnist-usps"),
    ("cca", "mnist-usps"),
    ("kmeans", "mnist-usps"),
]
TARGET = 1.5


def pair(options: Options) -> Rows:
    for method, dataset in CASES:
        yield paired(method, dataset)


def paired(method: str, dataset: str) -> dict[str, str]:
    (full, complete_only), drawn = first_repeat(dataset, method, safeness=True)
    with tempfile.TemporaryDirectory() as folder:
        # First, so that what the libraries load on first use does not inflate the method alone.
        apart, labels_apart = _fit(complete_only, drawn, Path(folder, "apart"))
        alone, _ = _fit(full, drawn, Path(folder, "shared"))
        added, labels = _fit(complete_only, drawn, Path(folder, "shared"))
    ratio = (alone + added) / alone
    return {
        "Method": method,
        "Data": dataset,
        "Alone, CPU s": f"{alone:.1f}",
        "Variant after it": f"{added:.1f}",
        "Variant apart": f"{apart:.1f}",
        "Pair / alone": f"{ratio:.2f}",
        "Target": f"{TARGET}: {verdict(ratio <= TARGET)}",
        "Labels": "equal" if np.array_equal(labels, labels_apart) else "differ",
    }


def _fit(cell: Cell, drawn: Draw, folder: Path) -> tuple[float, np.ndarray]:
    start = time.process_time()
    outcome = fit_cell(cell, drawn, SharedWork(folder))
    if outcome.status != "finished" or outcome.labels is None:
        raise InputError(f"A cell is {outcome.status}: {outcome.reason}")
    return time.process_time() - start, outcome.labels
