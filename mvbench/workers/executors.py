"""The one way to run cells, wherever they run."""

from collections.abc import Callable, Generator, Mapping, Sequence

from mvbench.data.dataset import Dataset
from mvbench.fitting.cell import Cell
from mvbench.records import Run
from mvbench.workers.in_process import run_in_process
from mvbench.workers.local import run_locally
from mvbench.workers.resources import Resources

# It yields runs as they end, and closing it stops the rest. The datasets go by their ids.
Executor = Callable[
    [Sequence[Cell], Mapping[str, Dataset], Resources], Generator[tuple[Cell, Run], None, None]
]


def executor_for(resources: Resources) -> Executor:
    if resources.in_process:
        return run_in_process
    if resources.scheduler is None:
        return run_locally
    from mvbench.workers.cluster import run_on_cluster  # Dask is an extra

    return run_on_cluster
