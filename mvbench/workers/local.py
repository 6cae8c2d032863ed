"""Cells on this machine's cores."""

import pickle
import tempfile
from collections import deque
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import ExitStack, closing
from pathlib import Path

import joblib

from mvbench.data.dataset import Dataset
from mvbench.errors import RunStopped
from mvbench.fitting.cell import Cell
from mvbench.records import Run
from mvbench.workers.resources import Resources
from mvbench.workers.worker import WATCH_SECONDS, Worker


def run_locally(
    cells: Sequence[Cell], datasets: Mapping[str, Dataset], resources: Resources
) -> Generator[tuple[Cell, Run], None, None]:
    with ExitStack() as cleanup:
        folder = _folder_with({c.dataset_id: datasets[c.dataset_id] for c in cells}, cleanup)
        jobs = min(resources.jobs or joblib.cpu_count(only_physical_cores=True), len(cells))
        workers = [cleanup.enter_context(closing(Worker(folder, resources))) for _ in range(jobs)]
        queue = deque(cells)
        for worker in workers:
            worker.take(queue.popleft())
        while busy := [worker for worker in workers if worker.cell]:
            wait([worker.future for worker in busy], WATCH_SECONDS, FIRST_COMPLETED)
            for worker in busy:
                if done := worker.advance():
                    if queue:  # before yielding, so that the worker is busy during recording
                        worker.take(queue.popleft())
                    yield done


def _folder_with(datasets: Mapping[str, Dataset], cleanup: ExitStack) -> Path:
    try:
        scratch = tempfile.TemporaryDirectory(prefix="mvbench-", ignore_cleanup_errors=True)
        folder = Path(cleanup.enter_context(scratch))
        for name, dataset in datasets.items():
            with (folder / name).open("wb") as file:
                pickle.dump(dataset, file, protocol=5)
    except OSError as error:
        raise RunStopped(
            f"Cannot write the data for the workers: {error.strerror}. Free some space in the "
            "temporary folder, or name another in TMPDIR."
        ) from None
    return folder
