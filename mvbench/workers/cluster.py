"""Cells on a Dask cluster: the side that submits them."""

import pickle
import warnings
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from uuid import uuid4

import cloudpickle
from distributed import Client, Future, as_completed

from mvbench.data.dataset import Dataset
from mvbench.errors import InputError, RunStopped
from mvbench.fitting.cell import Cell, Outcome
from mvbench.workers import cluster_node
from mvbench.workers.resources import Resources


def run_on_cluster(
    cells: Sequence[Cell], datasets: Mapping[str, Dataset], resources: Resources
) -> Generator[tuple[Cell, Outcome], None, None]:
    """Outcomes as they arrive. Closing the generator cancels the rest."""
    visit = uuid4().hex
    with _connect(str(resources.scheduler)) as client:
        data = {name: _share(client, datasets[name]) for name in {c.dataset_id for c in cells}}
        waiting = {
            client.submit(
                cluster_node.work,
                visit,
                cloudpickle.dumps(cell),  # as bytes, so that the scheduler imports no method
                data[cell.dataset_id],
                resources,
                cluster_node.code_digest(cell),
                key=f"cell-{visit}{cell.id}",
                priority=-position,
            ): cell
            for position, cell in enumerate(cells)
        }
        for future in as_completed(waiting, loop=client.loop):
            yield waiting.pop(future), _outcome(future)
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


def _outcome(future: Future) -> Outcome:
    try:
        return future.result()
    except (CancelledError, TimeoutError):
        raise RunStopped("The Dask scheduler went away.") from None
    except Exception as error:
        return Outcome("failed", f"On the cluster: {type(error).__name__}: {error}")
