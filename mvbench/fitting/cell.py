"""The unit of work."""

from dataclasses import dataclass

from mvbench.cache.isolation import MethodModule
from mvbench.data.draws import DrawSpec
from mvbench.plugins.entries import MetricEntry


@dataclass(frozen=True)
class Cell:
    """One fit: a method on `views` of a draw of a dataset."""

    key: str  # all that is known beforehand to shape its run
    dataset_id: str
    data_id: str  # of the draw's views
    draw: DrawSpec
    views: tuple[str, ...]
    complete_only: bool
    module: MethodModule
    method_identity: str
    pickled_method: bytes
    n_clusters: int
    random_state: int
    metrics: tuple[MetricEntry, ...]
    names_gpu: bool = False  # by its number, as "cuda:1" does
    diagnosed: bool = False
    tuned: bool = False
