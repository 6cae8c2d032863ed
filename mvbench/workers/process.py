"""What runs inside a worker process."""

import faulthandler
import gc
import os
import pickle
import shutil
import signal
import sys
import tempfile
import threading
import time
from contextlib import suppress
from functools import cache, lru_cache
from io import TextIOWrapper
from pathlib import Path
from typing import cast

import psutil

from mvbench.data.dataset import Dataset
from mvbench.fitting.cell import Cell
from mvbench.fitting.cell_runner import CellRunner
from mvbench.records import Run


def start(parent: int, pid_file: Path, output: Path) -> None:
    gc.set_threshold(20_000)  # as in the command line, for quicker imports
    folder = pid_file.parent
    pid_file.write_text(str(os.getpid()))
    tempfile.tempdir = str(folder)  # so that what a killed method leaves there is removed too
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C, the parent stops its workers
    _print_to(output)
    sys.breakpointhook = _pass_over_breakpoint
    threading.Thread(target=_end_with, args=(parent, folder), daemon=True).start()


def prepare(cell: Cell, folder: Path) -> None:
    _runner(folder).prepare(cell)


def work(cell: Cell, folder: Path) -> Run:
    try:
        return _runner(folder).run(cell)
    except KeyboardInterrupt:  # as when pdb finds that it has no input
        return Run("failed", "The method started a debugger, which needs `mvbench run --debug`.")
    finally:
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError):
                stream.flush()


def _print_to(output: Path) -> None:
    """All that this process and its children write, and the traceback of a crash."""
    with output.open("ab") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    for stream in (sys.stdout, sys.stderr):
        cast(TextIOWrapper, stream).reconfigure(
            encoding="utf-8", errors="replace", line_buffering=True
        )
    faulthandler.enable(all_threads=False)


def _pass_over_breakpoint(*args: object, **kwargs: object) -> None:
    print("breakpoint() is passed over. To stop at it, add --debug.", file=sys.stderr)


@cache
def _runner(folder: Path) -> CellRunner:
    return CellRunner(lambda name: _dataset(folder / name), folder)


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
