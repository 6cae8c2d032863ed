"""Protocols that hide views completely at random.

A rate counts what the protocol itself hides. What the data already lacks stays absent besides.
"""

import numpy as np
from numpy.random import RandomState

from mvbench import Dataset
from mvbench_registry.protocols.checks import count_within, why_limited
from mvbench_registry.protocols.draws import pick, random_ranks


def unchanged(dataset: Dataset, rate: None, rng: RandomState) -> Dataset:
    return dataset


def samples(dataset: Dataset, rate: float, rng: RandomState) -> Dataset:
    """floor(n * rate) samples each keep a subset of their V views, its size uniform on 1..V-1."""
    return thin(dataset, pick(*losers(dataset, rate), rng), rng)


def losers(dataset: Dataset, rate: float) -> tuple[np.ndarray, int]:
    """Which samples have a view to spare, and how many of them are to lose one."""
    able = dataset.mask.sum(axis=1) > 1
    return able, count_within(dataset.n_samples, rate, int(able.sum()), why_limited(dataset))


def thin(dataset: Dataset, rows: np.ndarray, rng: RandomState) -> Dataset:
    """The samples in `rows` keep a random subset of their views: some, but not all."""
    mask = dataset.mask
    n_kept = 1 + (rng.random_sample(len(rows)) * (mask[rows].sum(axis=1) - 1)).astype(int)
    mask[rows] = random_ranks(mask[rows], rng) < n_kept[:, None]
    return dataset.hide(mask)
