"""What runs inside a worker process."""

import gc
import os
import pickle
import shutil
import signal
import tempfile
import threading
import time
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

import psutil

from mvbench.data.dataset import Dataset
from mvbench.fitting.cell import Cell
from mvbench.fitting.cell_runner import CellRunner
from mvbench.records import Run


def start(parent: int, pid_file: Path) -> None:
    gc.set_threshold(20_000)  # as in the command line, for quicker imports
    folder = pid_file.parent
    pid_file.write_text(str(os.getpid()))
    tempfile.tempdir = str(folder)  # so that what a killed method leaves there is removed too
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C, the parent stops its workers
    os.dup2(2, 1)  # what a method prints must not mix with the data on standard output
    threading.Thread(target=_end_with, args=(parent, folder), daemon=True).start()


def prepare(cell: Cell, folder: Path) -> None:
    _runner(folder).prepare(cell)


def work(cell: Cell, folder: Path) -> Run:
    return _runner(folder).run(cell)


@cache
def _runner(folder: Path) -> CellRunner:
    return CellRunner(lambda name: _dataset(folder / name), folder / "shared")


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
