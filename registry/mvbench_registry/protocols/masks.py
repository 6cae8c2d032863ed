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


def one_view(dataset: Dataset, rate: float, rng: RandomState) -> Dataset:
    """floor(n * rate) complete samples keep exactly one view, in groups as equal as can be."""
    mask = dataset.mask
    n_views = len(dataset.views)
    complete = mask.sum(axis=1) == n_views
    most = int(complete.sum()) if n_views > 1 else 0
    count = count_within(dataset.n_samples, rate, most, why_limited(dataset, complete_only=True))
    rows = pick(complete, count, rng)
    mask[rows] = False
    mask[rows, rng.permutation(n_views)[np.arange(count) % n_views]] = True
    return dataset.hide(mask)


def per_view(dataset: Dataset, rate: float, rng: RandomState) -> Dataset:
    """Each view loses floor(n * rate) complete samples, and every sample keeps a view."""
    mask = dataset.mask
    n_views = len(dataset.views)
    complete = mask.sum(axis=1) == n_views
    most = int(complete.sum()) * (n_views - 1) // n_views
    count = count_within(dataset.n_samples, rate, most, why_limited(dataset, complete_only=True))
    for view in range(n_views):
        mask[pick(complete, count, rng), view] = False
    # A sample left with nothing takes a view from one that can spare it, which keeps the totals.
    # Redrawing until none is left with nothing would not end near the largest rate.
    bare = np.flatnonzero(~mask.any(axis=1))
    spare = _spare_cells(mask & complete[:, None], rng)
    donors, views = np.unravel_index(pick(spare, len(bare), rng), mask.shape)
    mask[donors, views] = False
    mask[bare, views] = True
    return dataset.hide(mask)


def cells(dataset: Dataset, rate: float, rng: RandomState) -> Dataset:
    """floor(n * V * rate) sample-view cells are hidden, and every sample keeps a view."""
    mask = dataset.mask
    spare = _spare_cells(mask, rng)
    count = count_within(mask.size, rate, int(spare.sum()), why_limited(dataset))
    mask.flat[pick(spare, count, rng)] = False
    return dataset.hide(mask)


def _spare_cells(mask: np.ndarray, rng: RandomState) -> np.ndarray:
    """`mask` less one random view of each sample."""
    return mask & (random_ranks(mask, rng) > 0)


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
