"""Cells in this process, one after another, where a debugger or a profiler can see them."""

import sys
import tempfile
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path

from threadpoolctl import threadpool_limits

from mvbench.data.dataset import Dataset
from mvbench.fitting.cell import Cell
from mvbench.fitting.cell_runner import CellRunner
from mvbench.records import Run
from mvbench.workers.printed import Printed, PrintedHere
from mvbench.workers.resources import Resources


def run_in_process(
    cells: Sequence[Cell], datasets: Mapping[str, Dataset], resources: Resources
) -> Generator[tuple[Cell, Run], None, None]:
    with tempfile.TemporaryDirectory(prefix="mvbench-", ignore_cleanup_errors=True) as folder:
        runner = CellRunner(datasets.__getitem__, Path(folder))
        for cell in cells:
            stream = PrintedHere(printed := Printed(None), sys.stderr)  # prints are not data
            with _temporary_files_in(folder), redirect_stdout(stream), redirect_stderr(stream):
                with suppress(Exception, SystemExit):  # the run meets it again, and reports it
                    runner.prepare(cell)
                with _one_thread():
                    run = runner.run(cell)
            print(run.files.get("traceback.txt", ""), end="", file=sys.stderr)
            printed.keep_with(run)
            yield cell, run


@contextmanager
def _temporary_files_in(folder: str) -> Iterator[None]:
    usual, tempfile.tempdir = tempfile.tempdir, folder
    try:
        yield
    finally:
        tempfile.tempdir = usual


@contextmanager
def _one_thread() -> Iterator[None]:
    """As in a worker, so that the labels are the same. It reaches the libraries loaded so far."""
    with ExitStack() as limits:
        if torch := sys.modules.get("torch"):
            limits.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        limits.enter_context(threadpool_limits(1))
        yield
