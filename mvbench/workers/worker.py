"""One worker process, watched from outside. It has an executor to itself, so it can be killed."""

import os
import re
import time
import warnings
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

import psutil
from joblib.externals.loky import ProcessPoolExecutor
from joblib.externals.loky.process_executor import TerminatedWorkerError

from mvbench.fitting.cell import Cell
from mvbench.fitting.trials import WAITING, Trial, TrialFiles
from mvbench.methods import needs as memory
from mvbench.records import Run
from mvbench.workers import process
from mvbench.workers.gpus import GpuClaim
from mvbench.workers.printed import PrintedByWorker
from mvbench.workers.resources import Resources

WATCH_SECONDS = 0.1

# loky replaces a worker that has grown between cells, which is welcome and needs no warning.
warnings.filterwarnings("ignore", "A worker stopped while some jobs were given to the executor")

# One thread a worker: faster on a busy machine, and the labels do not depend on --jobs.
_THREADS = ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "VECLIB_MAXIMUM", "NUMEXPR_NUM")
_ENVIRONMENT = {f"{name}_THREADS": "1" for name in _THREADS} | {"PYTHONHASHSEED": "0"}


class Worker:
    """`folder` holds the datasets, each pickled under its id."""

    future: Future[Any]

    def __init__(self, folder: Path, resources: Resources) -> None:
        self.cell: Cell | None = None
        self._folder, self._resources = folder, resources
        self._pid_file = folder / f"pid-{uuid4().hex}"
        self._output = folder / f"output-{uuid4().hex}"
        self._printed = PrintedByWorker(self._output)
        self._gpu = GpuClaim()
        self._executor: ProcessPoolExecutor | None = None
        self._environment: dict[str, str] = {}
        self._started: float | None = None
        self._trials: TrialFiles | None = None
        self._progress = ""  # of a tuned cell, when it was last looked at
        # Dask sets this for all that it starts, and it can slow a network's training by half.
        os.environ.pop("MALLOC_TRIM_THRESHOLD_", None)

    def take(self, cell: Cell) -> None:
        self.cell, self._started, self._progress = cell, None, ""
        self._trials = TrialFiles(self._folder, cell.key) if cell.tuned else None
        if (environment := self._environment_for(cell)) != self._environment:
            self._kill()
            self._environment = environment
        if self._resources.timeout is None:
            self._submit_work()
        else:
            self._submit(process.prepare)

    def advance(self) -> tuple[Cell, Run] | None:
        """The cell and its run, once there is one. Call it often: it enforces the limits."""
        cell, run = self.cell, self._run()
        if cell is None or run is None:
            return None
        self.cell = None
        self._printed.keep_with(run)
        return cell, run

    def close(self) -> None:
        self._kill()
        self._printed.close()
        self._gpu.release()

    def _environment_for(self, cell: Cell) -> dict[str, str]:
        environment = dict(_ENVIRONMENT)
        if not cell.names_gpu:  # else it must see them all, by the numbers that the user sees
            environment |= self._gpu.environment
        if self._resources.max_memory:
            environment[memory.VARIABLE] = str(self._resources.max_memory)
        return environment

    def _kill(self) -> None:
        if self._executor is not None:
            self._executor.shutdown(kill_workers=True)
            self._executor = None

    def _run(self) -> Run | None:
        is_done = self.future.done()
        self._follow_trials()
        if not is_done:
            breach = self._breach()
            return breach and self._lost(breach)
        if (error := self.future.exception()) is not None:
            files = {"traceback.txt": str(error.__cause__)} if error.__cause__ else {}
            return self._lost(Run("failed", _cause(error), files=files))
        if self._started is None:
            self._submit_work()
            return None
        return self.future.result()

    def _follow_trials(self) -> None:
        """The time limit holds for each trial's fit, and for the scoring after it."""
        if self._trials and self._started:
            progress = self._trials.progress()
            if progress != self._progress or progress == WAITING:
                self._progress, self._started = progress, time.monotonic()

    def _lost(self, run: Run) -> Run | None:
        """End the process. Within a trial that costs only the trial, and the search goes on."""
        self._kill()
        if not (self.cell and self._trials and self._started):
            return run
        cost = {"cpu_seconds": time.monotonic() - self._started}  # of one thread, at most
        outcome = Trial({}, run.status, run.reason, was_stopped=True, figures=cost, files=run.files)
        if not self._trials.give_up(self._progress, outcome):
            return run
        self.take(self.cell)
        return None

    def _breach(self) -> Run | None:
        timeout, max_memory = self._resources.timeout, self._resources.max_memory
        if timeout and self._started and time.monotonic() - self._started > timeout:
            return Run("timeout", f"Stopped after {timeout:g} seconds.")
        if max_memory and (used := self._memory_mb()) > max_memory:
            return Run(
                "failed", f"Stopped at {used:.0f} MB of memory; the limit is {max_memory:g}."
            )
        return None

    def _memory_mb(self) -> float:
        with suppress(OSError, ValueError, psutil.Error):  # it is starting, or has just ended
            worker = psutil.Process(int(self._pid_file.read_text()))
            return (
                sum(p.memory_info().rss for p in (worker, *worker.children(recursive=True))) / 1e6
            )
        return 0

    def _submit_work(self) -> None:
        self._submit(process.work)
        self._started = time.monotonic()

    def _submit(self, function: Any) -> None:
        if self._executor is not None:
            try:
                self.future = self._executor.submit(function, self.cell, self._folder)
                return
            except TerminatedWorkerError:  # it died while idle, which is no cell's fault
                self._kill()
        self._executor = ProcessPoolExecutor(
            1,
            initializer=process.start,
            initargs=(os.getpid(), self._pid_file, self._output),
            env=self._environment,
        )
        self.future = self._executor.submit(function, self.cell, self._folder)


def _cause(error: BaseException) -> str:
    if not isinstance(error, TerminatedWorkerError):
        return f"{type(error).__name__}: {error}"
    code = re.search(r"\{(.+?)\}", str(error))
    how = f" with {code[1]}" if code else ""
    return f"The worker process died{how}: the method crashed it, or memory ran out."
