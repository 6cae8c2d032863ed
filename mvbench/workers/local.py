"""Running cells: in worker processes on this machine, or in this process for a debugger.

A `Pool` hands the cells to its `Worker`s. Each of those watches one process from outside, holds it
to the limits of time and memory, and replaces it when it is lost.
"""

import itertools
import os
import pickle
import re
import subprocess
import sys
import tempfile
import time
import warnings
import weakref
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import (
    ExitStack,
    closing,
    contextmanager,
    redirect_stderr,
    redirect_stdout,
    suppress,
)
from functools import cache
from pathlib import Path
from typing import Any
from uuid import uuid4

import joblib
import psutil
from filelock import FileLock, Timeout
from joblib.externals.loky import ProcessPoolExecutor
from joblib.externals.loky.process_executor import TerminatedWorkerError
from threadpoolctl import threadpool_limits

from mvbench.data.dataset import Dataset
from mvbench.errors import RunStopped
from mvbench.fitting.fit import Cell
from mvbench.fitting.runner import CellRunner
from mvbench.fitting.tuning import WAITING, Trial, TrialFiles
from mvbench.methods import needs as memory
from mvbench.records import Run
from mvbench.workers import Resources, process
from mvbench.workers.process import Printed, PrintedByWorker, PrintedHere

WATCH_SECONDS = 0.1

# loky replaces a worker that has grown between cells, which is welcome and needs no warning.
warnings.filterwarnings("ignore", "A worker stopped while some jobs were given to the executor")

# One thread a worker: faster on a busy machine, and the labels do not depend on --jobs.
_THREADS = ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "VECLIB_MAXIMUM", "NUMEXPR_NUM")
_ENVIRONMENT = {f"{name}_THREADS": "1" for name in _THREADS} | {"PYTHONHASHSEED": "0"}

Runs = Generator[tuple[Cell, Run], None, None]


class Pool:
    """One command's workers, and the folder that they share. It starts none before it is used."""

    def __init__(self) -> None:
        self._folder: Path | None = None
        self._workers: list[Worker] = []
        self._cleanup = ExitStack()
        weakref.finalize(self, self._cleanup.close)  # for a plan that is never run

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """In the first worker, which then has the libraries that it loaded for its cells."""
        self._grow_to(1)
        try:
            return self._workers[0].call(function, *arguments)
        except BaseException:  # after Ctrl-C, Python would wait for the call before it ends
            self.close()
            raise

    def run(
        self, cells: Sequence[Cell], datasets: Mapping[str, Dataset], resources: Resources
    ) -> Runs:
        with closing(self):
            self._share({cell.dataset_id: datasets[cell.dataset_id] for cell in cells})
            jobs = resources.jobs or joblib.cpu_count(only_physical_cores=True)
            self._grow_to(min(jobs, len(cells)))
            queue = deque(cells)
            for worker in self._workers:
                worker.take(queue.popleft(), resources)
            while busy := [worker for worker in self._workers if worker.cell]:
                wait([worker.future for worker in busy], WATCH_SECONDS, FIRST_COMPLETED)
                for worker in busy:
                    if done := worker.advance():
                        if queue:  # before yielding, so that the worker is busy during recording
                            worker.take(queue.popleft(), resources)
                        yield done

    def close(self) -> None:
        self._folder, self._workers = None, []
        self._cleanup.close()

    def _grow_to(self, n_workers: int) -> None:
        while len(self._workers) < n_workers:
            self._workers.append(self._cleanup.enter_context(closing(Worker(self._scratch()))))

    def _scratch(self) -> Path:
        if self._folder is None:
            scratch = tempfile.TemporaryDirectory(prefix="mvbench-", ignore_cleanup_errors=True)
            self._folder = Path(self._cleanup.enter_context(scratch))
        return self._folder

    def _share(self, datasets: Mapping[str, Dataset]) -> None:
        try:
            for name, dataset in datasets.items():
                with (self._scratch() / name).open("wb") as file:
                    pickle.dump(dataset, file, protocol=5)
        except OSError as error:
            raise RunStopped(
                f"Cannot write the data for the workers: {error.strerror}. Free some space in the "
                "temporary folder, or name another in TMPDIR."
            ) from None


class Worker:
    """It has an executor to itself, so it can be killed. `folder` holds the datasets, by id."""

    future: Future[Any]

    def __init__(self, folder: Path) -> None:
        self.cell: Cell | None = None
        self._folder, self._resources = folder, Resources()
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

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Between cells, and without limits."""
        self._set_environment(names_gpu=False)
        self._submit(function, *arguments)
        return self.future.result()

    def take(self, cell: Cell, resources: Resources) -> None:
        self.cell, self._resources, self._started, self._progress = cell, resources, None, ""
        self._trials = TrialFiles(self._folder, cell.key) if cell.tuned else None
        self._set_environment(cell.names_gpu)
        if self._resources.timeout is None:
            self._submit_work()
        else:
            self._submit(process.prepare, cell, self._folder)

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

    def _set_environment(self, names_gpu: bool) -> None:
        environment = dict(_ENVIRONMENT)
        if not names_gpu:  # else it must see them all, by the numbers that the user sees
            environment |= self._gpu.environment
        if self._resources.max_memory:
            environment[memory.VARIABLE] = str(self._resources.max_memory)
        if environment != self._environment:
            self._kill()
            self._environment = environment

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
        outcome = Trial({}, run.status, run.reason, met_limit=True, figures=cost, files=run.files)
        if not self._trials.give_up(self._progress, outcome):
            return run
        self.take(self.cell, self._resources)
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
        self._submit(process.work, self.cell, self._folder)
        self._started = time.monotonic()

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> None:
        if self._executor is not None:
            try:
                self.future = self._executor.submit(function, *arguments)
                return
            except TerminatedWorkerError:  # it died while idle, which is no cell's fault
                self._kill()
        self._executor = ProcessPoolExecutor(
            1,
            initializer=process.start,
            initargs=(os.getpid(), self._pid_file, self._output),
            env=self._environment,
        )
        self.future = self._executor.submit(function, *arguments)


def _cause(error: BaseException) -> str:
    if not isinstance(error, TerminatedWorkerError):
        return f"{type(error).__name__}: {error}"
    code = re.search(r"\{(.+?)\}", str(error))
    how = f" with {code[1]}" if code else ""
    return f"The worker process died{how}: the method crashed it, or memory ran out."


class GpuClaim:
    """A worker's share of the host's GPUs, whichever command started it.

    Workers take the lowest free number, and numbers go round the devices.
    """

    def __init__(self) -> None:
        self.environment: dict[str, str] = {}
        self._lock = None
        if len(devices := _devices()) < 2:
            return
        for number in itertools.count():
            lock = FileLock(
                Path(tempfile.gettempdir(), f"mvbench-gpu-{number}.lock"), 0, 0o666, False
            )
            try:
                lock.acquire()
            except Timeout:
                continue
            except OSError:  # another user's file, or no room for one: share without a claim
                pass
            self._lock = lock
            self.environment = {"CUDA_VISIBLE_DEVICES": devices[number % len(devices)]}
            return

    def release(self) -> None:
        if self._lock is not None:
            self._lock.release()


def _devices() -> list[str]:
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return _installed() if visible is None else [d.strip() for d in visible.split(",") if d.strip()]


@cache
def _installed() -> list[str]:
    """Asking torch instead would cost seconds of importing."""
    with suppress(OSError, subprocess.SubprocessError):
        command = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
        return subprocess.check_output(command, text=True, timeout=30).split()
    return []


def run_in_process(cells: Sequence[Cell], datasets: Mapping[str, Dataset]) -> Runs:
    """One after another, where a debugger or a profiler can see them."""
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
