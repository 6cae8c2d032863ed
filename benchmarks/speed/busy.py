"""A method that costs what it is told to."""

import time
from collections.abc import Sequence
from typing import Self

import numpy as np


class Busy:
    """Keeps a core busy for `seconds` of CPU time, and deals the labels out in turn."""

    def __init__(self, n_clusters: int, random_state: int, seconds: float = 0.0) -> None:
        self.n_clusters = n_clusters
        self.seconds = seconds

    def fit(self, Xs: Sequence[np.ndarray]) -> Self:
        end = time.process_time() + self.seconds
        while time.process_time() < end:
            sum(range(10_000))
        self.labels_ = np.arange(len(Xs[0])) % self.n_clusters
        return self
