"""The unit of work, and what comes of it."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from mvbench.data.draws import DrawSpec
from mvbench.fitting.contender import Contender
from mvbench.plugins.entries import MetricEntry

Status = Literal["finished", "failed", "timeout", "skipped"]


@dataclass(frozen=True)
class Cell:
    """One fit: a method on `views` of the draw that `recipe` makes of a dataset."""

    id: str
    dataset_id: str
    recipe: DrawSpec
    views: tuple[str, ...]
    complete_only: bool
    contender: Contender
    n_clusters: int
    random_state: int
    metrics: tuple[MetricEntry, ...]
    diagnosed: bool = False


@dataclass
class Outcome:
    """`labels` is in the draw's order, with -1 for a sample that the method could not label."""

    status: Status
    reason: str = ""
    traceback: str = ""
    scores: dict[str, float] = field(default_factory=dict)
    curves: dict[str, list[float]] = field(default_factory=dict)
    traces: dict[str, dict[int, float]] = field(default_factory=dict)  # curves with their steps
    labels: np.ndarray | None = None
    oracle_choice: str = ""
    tables: dict[str, str] = field(default_factory=dict)  # file name to text
    hardware: str = ""
