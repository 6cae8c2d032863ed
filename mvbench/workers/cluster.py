"""Cells on a Dask cluster: the side that submits them."""

import pickle
import warnings
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from uuid import uuid4

import cloudpickle
from distributed import Client, Future, as_completed

from mvbench.cache.dependencies import DependencyCheck
from mvbench.cache.key import harness_digest
from mvbench.data.dataset import Dataset
from mvbench.errors import InputError, RunStopped
from mvbench.fitting.cell import Cell
from mvbench.records import Run
from mvbench.workers import cluster_node
from mvbench.workers.resources import Resources


def run_on_cluster(
    cells: Sequence[Cell], datasets: Mapping[str, Dataset], resources: Resources
) -> Generator[tuple[Cell, Run], None, None]:
    visit, check = uuid4().hex, DependencyCheck()
    with _connect(str(resources.scheduler)) as client:
        data = {name: _share(client, datasets[name]) for name in {c.dataset_id for c in cells}}
        waiting = {
            client.submit(
                cluster_node.work,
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
            client.run(cluster_node.leave, visit, on_error="ignore")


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
    return cluster_node.other_code(code[0].partition(":")[2]) if code else run
