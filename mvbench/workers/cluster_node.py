"""Cells on a Dask cluster: what a Dask worker does with one.

It hands the cell to a process of its own, as a local run does. So limits and threads are the same,
and a method that crashes takes no Dask worker with it.
"""

import multiprocessing
import pickle
import shutil
import tempfile
import threading
from concurrent.futures import wait
from pathlib import Path

from distributed import get_worker

from mvbench.cache.key import harness_digest
from mvbench.fitting.cell import Cell
from mvbench.records import Run
from mvbench.workers.resources import Resources
from mvbench.workers.worker import WATCH_SECONDS, Worker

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
    worker = _check_out(name, cell, dataset, resources)
    try:
        worker.take(cell)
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


def _check_out(name: str, cell: Cell, dataset: bytes, resources: Resources) -> Worker:
    # Dask starts its workers as daemons, which may have no children. Ours end with their parent.
    multiprocessing.current_process().daemon = False
    with _lock:
        visit = _visits[name] = _visits.get(name) or _Visit()
        if visit.timer:
            visit.timer.cancel()
        if not (visit.folder / cell.dataset_id).exists():
            (partial := visit.folder / "partial").write_bytes(dataset)
            partial.rename(visit.folder / cell.dataset_id)
        visit.n_busy += 1
        return visit.idle.pop() if visit.idle else Worker(visit.folder, resources)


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
