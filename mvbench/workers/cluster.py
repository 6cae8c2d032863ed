"""Cells on a Dask cluster: the side that submits them, and what a Dask worker does with one.

A Dask worker hands the cell to a process of its own, as a local run does. So limits and threads are
the same, and a method that crashes takes no Dask worker with it.
"""

import multiprocessing
import pickle
import shutil
import tempfile
import threading
import warnings
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import CancelledError, wait
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import cloudpickle
from distributed import Client, Future, as_completed, get_worker

from mvbench.cache.dependencies import DependencyCheck
from mvbench.cache.key import harness_digest
from mvbench.data.dataset import Dataset
from mvbench.data.files import replacing
from mvbench.errors import InputError, RunStopped
from mvbench.fitting.fit import Cell
from mvbench.records import Run
from mvbench.workers import Resources
from mvbench.workers.local import WATCH_SECONDS, Worker


def run_on_cluster(
    cells: Sequence[Cell], datasets: Mapping[str, Dataset], resources: Resources
) -> Generator[tuple[Cell, Run], None, None]:
    visit, check = uuid4().hex, DependencyCheck()
    with _connect(str(resources.scheduler)) as client:
        data = {name: _share(client, datasets[name]) for name in {c.dataset_id for c in cells}}
        waiting = {
            client.submit(
                work,
                visit,
                cloudpickle.dumps(cell),  # as bytes, so that the scheduler imports no method
                data[cell.dataset_id],
                resources,
                harness_digest(),
                key=f"cell-{visit}{cell.key}",
                priority=-position,
            ): cell
            for position, cell in enumerate(cells)
        }
        for future in as_completed(waiting, loop=client.loop):
            cell = waiting.pop(future)
            yield cell, _with_same_code(_run(future), cell, check)
            future.release()
        with suppress(OSError):  # a node also tidies up by itself, a minute later
            client.run(leave, visit, on_error="ignore")


def _connect(address: str) -> Client:
    try:
        return Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from None


def _share(client: Client, dataset: Dataset) -> Future:
    """A task rather than `scatter`, whose data is lost with the worker that holds it."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(bytes, pickle.dumps(dataset, 5), key=f"dataset-{uuid4().hex}")


def _run(future: Future) -> Run:
    try:
        return future.result()
    except (CancelledError, TimeoutError):
        raise RunStopped("The Dask scheduler went away.") from None
    except Exception as error:
        return Run("failed", f"On the cluster: {type(error).__name__}: {error}")


def _with_same_code(run: Run, cell: Cell, check: DependencyCheck) -> Run:
    changes = check.changes(run.dependencies, cell.module.root)
    code = [key for key in changes if key.startswith("library:") or key.endswith(".py")]
    return other_code(code[0].partition(":")[2]) if code else run


_IDLE_SECONDS = 60

_lock = threading.RLock()
_visits: dict[str, "_Visit"] = {}


class _Visit:
    """What one command keeps on this node between its cells."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="mvbench-"))
        self.idle: list[Worker] = []
        self.n_busy = 0
        self.timer: threading.Timer | None = None


def other_code(what: str) -> Run:
    return Run(
        "failed",
        f"The Dask worker has other code or library versions than this command: {what}. "
        "Install the same everywhere, and restart the workers.",
    )


def work(name: str, pickled_cell: bytes, dataset: bytes, resources: Resources, harness: str) -> Run:
    if harness_digest() != harness:
        return other_code("mvbench, NumPy, SciPy or scikit-learn")
    cell = pickle.loads(pickled_cell)
    worker = _check_out(name, cell, dataset)
    try:
        worker.take(cell, resources)
        while not (done := worker.advance()):
            if _is_cancelled():
                return Run("failed", "Cancelled.")
            wait([worker.future], WATCH_SECONDS)
        return done[1]
    finally:
        _check_in(name, worker)


def leave(name: str) -> None:
    with _lock:
        if name in _visits and not _visits[name].n_busy:
            visit = _visits.pop(name)
            for worker in visit.idle:
                worker.close()
            shutil.rmtree(visit.folder, ignore_errors=True)


def _check_out(name: str, cell: Cell, dataset: bytes) -> Worker:
    # Dask starts its workers as daemons, which may have no children. Ours end with their parent.
    multiprocessing.current_process().daemon = False
    with _lock:
        visit = _visits[name] = _visits.get(name) or _Visit()
        if visit.timer:
            visit.timer.cancel()
        if not (visit.folder / cell.dataset_id).exists():
            with replacing(visit.folder / cell.dataset_id) as partial:
                partial.write_bytes(dataset)
        visit.n_busy += 1
        return visit.idle.pop() if visit.idle else Worker(visit.folder)


def _check_in(name: str, worker: Worker) -> None:
    with _lock:
        visit = _visits[name]
        visit.n_busy -= 1
        if worker.cell is None:
            visit.idle.append(worker)
        else:
            worker.close()
        if not visit.n_busy:
            # In case the command is killed, and never says that it is done.
            visit.timer = threading.Timer(_IDLE_SECONDS, leave, [name])
            visit.timer.daemon = True
            visit.timer.start()


def _is_cancelled() -> bool:
    worker = get_worker()
    task = worker.state.tasks.get(worker.get_current_task())
    return task is None or task.state == "cancelled"
