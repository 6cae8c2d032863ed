"""Local worker processes. Each has an executor to itself, so it can be killed alone."""

import os
import pickle
import re
import tempfile
import time
from collections import deque
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path
from typing import Any

from joblib.externals.loky import ProcessPoolExecutor
from joblib.externals.loky.process_executor import TerminatedWorkerError

from mvbench.data.dataset import Dataset
from mvbench.fitting import worker
from mvbench.fitting.cell import Cell, Outcome

# One thread a worker: faster on a busy machine, and the labels do not depend on --jobs.
_THREADS = ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "VECLIB_MAXIMUM", "NUMEXPR_NUM")
_ENVIRONMENT = {f"{name}_THREADS": "1" for name in _THREADS} | {"PYTHONHASHSEED": "0"}


def run_cells(
    cells: Sequence[Cell], datasets: Mapping[str, Dataset], jobs: int, timeout: float | None
) -> Generator[tuple[Cell, Outcome], None, None]:
    """Outcomes as they arrive. Closing the iterator kills the workers."""
    with tempfile.TemporaryDirectory(prefix="mvbench-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        for dataset_id in {cell.dataset_id for cell in cells}:
            with (folder / dataset_id).open("wb") as file:
                pickle.dump(datasets[dataset_id], file, protocol=5)
        queue = deque(cells)
        slots = [_Slot(folder, timeout) for _ in range(min(jobs, len(cells)))]
        try:
            for slot in slots:
                slot.take(queue.popleft())
            while busy := [slot for slot in slots if slot.cell]:
                wait([slot.future for slot in busy], timeout=0.2, return_when=FIRST_COMPLETED)
                for slot in busy:
                    if done := slot.advance():
                        if queue:  # before yielding, so that the worker is busy during recording
                            slot.take(queue.popleft())
                        yield done
        finally:
            for slot in slots:
                slot.stop()


class _Slot:
    """One worker, and the cell that it is on."""

    future: Future[Any]

    def __init__(self, folder: Path, timeout: float | None) -> None:
        self.folder, self.timeout = folder, timeout
        self.executor: ProcessPoolExecutor | None = None
        self.cell: Cell | None = None
        self.started: float | None = None

    def take(self, cell: Cell) -> None:
        self.cell, self.started = cell, None
        if self.timeout is None:
            self._submit_work()
        else:
            self._submit(worker.prepare)

    def advance(self) -> tuple[Cell, Outcome] | None:
        """The cell and its outcome, once there is one."""
        cell, outcome = self.cell, self._outcome()
        if cell is None or outcome is None:
            return None
        self.cell = None
        return cell, outcome

    def stop(self) -> None:
        if self.executor is not None:
            self.executor.shutdown(kill_workers=True)
            self.executor = None

    def _outcome(self) -> Outcome | None:
        if not self.future.done():
            if self.timeout and self.started and time.monotonic() - self.started > self.timeout:
                self.stop()
                return Outcome("timeout", f"Stopped after {self.timeout:g} seconds.")
            return None
        if (error := self.future.exception()) is not None:
            self.stop()
            return Outcome("failed", _cause(error), str(error.__cause__ or ""))
        if self.started is None:
            self._submit_work()
            return None
        return self.future.result()

    def _submit_work(self) -> None:
        self._submit(worker.work)
        self.started = time.monotonic()

    def _submit(self, function: Any) -> None:
        if self.executor is None:
            self.executor = ProcessPoolExecutor(
                1, initializer=worker.start, initargs=(os.getpid(), self.folder), env=_ENVIRONMENT
            )
        try:
            self.future = self.executor.submit(function, self.cell, self.folder)
        except TerminatedWorkerError:  # it died while idle, which is no cell's fault
            self.stop()
            self._submit(function)


def _cause(error: BaseException) -> str:
    if not isinstance(error, TerminatedWorkerError):
        return f"{type(error).__name__}: {error}"
    code = re.search(r"\{(.+?)\}", str(error))
    how = f" with {code[1]}" if code else ""
    return f"The worker process died{how}: the method crashed it, or memory ran out."
