"""What runs inside a worker process, and what becomes of all that a method prints there.

That is shown on standard error and kept with the run, both within limits.
"""

import faulthandler
import gc
import io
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
from typing import TextIO, cast

import psutil

from mvbench.data.dataset import Dataset
from mvbench.fitting.fit import Cell
from mvbench.fitting.runner import CellRunner
from mvbench.records import Run
from mvbench.workers import seldom_collecting


def start(parent: int, pid_file: Path, output: Path) -> None:
    gc.set_threshold(20_000)  # as in the command line, for quicker imports
    folder = pid_file.parent
    pid_file.write_text(str(os.getpid()))
    tempfile.tempdir = str(folder)  # so that what a killed method leaves there is removed too
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C, the parent stops its workers
    _print_to(output)
    sys.breakpointhook = _pass_over_breakpoint
    threading.Thread(target=_end_with, args=(parent, folder), daemon=True).start()


@seldom_collecting()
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


FILE = "output.txt"
_KEPT = 100_000  # bytes at each end
_MOST_ON_DISK = 100_000_000
_POLL_SECONDS = 0.05
_TOO_MUCH = (
    f"\nA method has printed more than {2 * _KEPT // 1000} kB in one cell, and the rest is not "
    f"shown. Its run keeps the first and the last {_KEPT // 1000} kB, in {FILE}.\n"
)


class Printed:
    """Of one cell."""

    def __init__(self, shown_on: TextIO | None) -> None:
        self._shown_on, self._start, self._end, self._size = shown_on, b"", b"", 0

    def add(self, data: bytes, n_skipped: int = 0) -> None:
        """`n_skipped` bytes came before these, and were not read."""
        before, self._size = self._size, self._size + n_skipped + len(data)
        if before <= 2 * _KEPT and self._shown_on:
            shown = b"" if n_skipped else data[: 2 * _KEPT - before]
            notice = _TOO_MUCH if self._size > 2 * _KEPT else ""
            with suppress(OSError, ValueError):  # a closed pipe must not cost the run
                print(
                    shown.decode(errors="replace") + notice, end="", file=self._shown_on, flush=True
                )
        room = 0 if n_skipped else max(_KEPT - before, 0)
        self._start += data[:room]
        self._end = (self._end + data[room:])[-_KEPT:]

    def keep_with(self, run: Run) -> None:
        if n_lost := self._size - len(self._start) - len(self._end):
            self._start += f"\n[{n_lost:,} bytes are left out]\n".encode()
        if self._size:
            run.files[FILE] = (self._start + self._end).decode(errors="replace")


class PrintedHere(io.TextIOBase):
    """A stream for a fit in this process. It hides nothing, as a debugger writes to it too."""

    def __init__(self, printed: Printed, stream: TextIO) -> None:
        self._printed, self._stream = printed, stream

    def write(self, text: str) -> int:
        self._printed.add(text.encode(errors="replace"))
        return self._stream.write(text)

    def flush(self) -> None:
        self._stream.flush()

    def fileno(self) -> int:
        return self._stream.fileno()


class PrintedByWorker:
    """Follows the file to which a worker's output goes, and so survives the worker's crash."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("a+b", buffering=0)
        self._printed, self._read = Printed(sys.stderr), 0
        self._lock, self._closed = threading.Lock(), threading.Event()
        # In a thread, or the file could fill the disk while the command waits for its store.
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def keep_with(self, run: Run) -> None:
        with self._lock:
            self._catch_up()
            self._printed.keep_with(run)
            self._printed = Printed(sys.stderr)

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        self._file.close()

    def _follow(self) -> None:
        while not self._closed.wait(_POLL_SECONDS):
            with self._lock:
                self._catch_up()

    def _catch_up(self) -> None:
        if (size := os.fstat(self._file.fileno()).st_size) == self._read:
            return
        self._file.seek(self._read)
        self._printed.add(self._file.read(min(size - self._read, 2 * _KEPT)))
        if (left := size - self._file.tell()) > 0:
            self._file.seek(size - min(left, _KEPT))
            self._printed.add(self._file.read(min(left, _KEPT)), max(left - _KEPT, 0))
        self._read = size
        if size > _MOST_ON_DISK:  # what is being written just now is lost
            self._file.truncate(0)
            self._read = 0
