"""What runs inside a worker process."""

import os
import pickle
import shutil
import signal
import tempfile
import threading
import time
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import psutil

from mvbench.data.dataset import Dataset
from mvbench.data.draws import Draw, DrawSpec, draw
from mvbench.fitting.cell import Cell, Outcome
from mvbench.fitting.fit import fit_cell
from mvbench.fitting.sample_tables import sample_tables
from mvbench.fitting.scoring import missing_rates
from mvbench.fitting.shared_work import SharedWork

# Consecutive cells mostly differ in their method alone.
_last_draw: list[tuple[str, DrawSpec, Draw]] = []


def start(parent: int, pid_file: Path) -> None:
    folder = pid_file.parent
    pid_file.write_text(str(os.getpid()))
    tempfile.tempdir = str(folder)  # so that what a killed method leaves there is removed too
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C, the parent stops its workers
    os.dup2(2, 1)  # what a method prints must not mix with the data on standard output
    threading.Thread(target=_end_with, args=(parent, folder), daemon=True).start()


def prepare(cell: Cell, folder: Path) -> None:
    """The imports and the draw, which do not count towards a cell's time limit."""
    cell.contender.origin.resolve()
    for metric in cell.metrics:
        metric.resolve()
    _draw(cell, folder)


def work(cell: Cell, folder: Path) -> Outcome:
    drawn = _draw(cell, folder).keep(cell.views)
    outcome = fit_cell(cell, drawn, SharedWork(folder / "shared"))
    outcome.scores |= missing_rates(drawn)
    outcome.tables |= sample_tables(drawn, outcome.labels)
    return outcome


def _draw(cell: Cell, folder: Path) -> Draw:
    if not _last_draw or _last_draw[0][:2] != (cell.dataset_id, cell.recipe):
        _last_draw.clear()
        drawn = draw(_dataset(folder / cell.dataset_id), cell.recipe)
        _last_draw.append((cell.dataset_id, cell.recipe, drawn))
    return _last_draw[0][2]


@lru_cache(maxsize=1)
def _dataset(path: Path) -> Dataset:
    with path.open("rb") as file:  # written by the parent, in a folder only its user can open
        return pickle.load(file)


def _end_with(parent: int, folder: Path) -> None:
    """Leave nothing behind when the parent is killed without warning."""
    with suppress(psutil.Error):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            child.kill()
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)
