"""Protocols that add or spoil a view. They hide nothing, and absent rows stay absent."""

from dataclasses import replace

import numpy as np
from numpy.random import RandomState

from mvbench import Dataset, InputError
from mvbench.data.views import presence
from mvbench.methods.needs import dense_views
from mvbench_registry.protocols.checks import find_view
from mvbench_registry.protocols.draws import pick, share_of


def noise_view(
    dataset: Dataset, rate: None, rng: RandomState, view: str | int | None = None
) -> Dataset:
    """Adds a last view of standard normal noise, shaped like `view` (by default the first)."""
    (like,) = dense_views([dataset.views[find_view(dataset, view, default=0)]])
    name, number = "noise", 1
    while name in dataset.views:
        number += 1
        name = f"noise{number}"
    return _with_view(dataset, name, rng.standard_normal(like.shape))


def noisy(
    dataset: Dataset,
    rate: float,
    rng: RandomState,
    view: str | int | None = None,
    visible: np.ndarray | None = None,
) -> Dataset:
    """Gaussian noise makes up the share `rate` of the variance of `view` (by default the last).

    Means and variances are kept, so that what changes is the view's content and not its weight.
    They are those of the `visible` rows, or the noise would tell of values that are then hidden.
    """
    name = find_view(dataset, view, default=-1)
    (X,) = dense_views([dataset.views[name]])
    visible = dataset.mask if visible is None else visible
    observed = X[visible[:, list(dataset.views).index(name)]]
    if not len(observed):
        return dataset
    axis = 0 if X.ndim == 2 else None  # the pixels of an image share one scale
    mean, spread = observed.mean(axis, np.float64), observed.std(axis, np.float64)
    signal = np.sqrt(1 - rate)
    spoilt = rng.standard_normal(X.shape)
    spoilt *= np.sqrt(rate) * spread
    spoilt += (1 - signal) * mean
    spoilt += signal * X
    return _with_view(dataset, name, spoilt)


def misalign(
    dataset: Dataset, rate: float, rng: RandomState, view: str | int | None = None
) -> Dataset:
    """A share `rate` of the observed rows of `view` (by default the last) each change sample."""
    name = find_view(dataset, view, default=-1)
    X = dataset.views[name]
    observed = presence([X])[:, 0]
    n_observed = int(observed.sum())
    count = share_of(n_observed, rate)
    if count == 1:
        raise InputError(
            f"A rate of {rate:g} would move one of the {n_observed} rows of view {name}, "
            "and an exchange takes two. Raise the rate, or use 0."
        )
    rows = pick(observed, count, rng)
    sources = np.arange(dataset.n_samples)
    sources[rows] = np.roll(rows, 1)  # one cycle: a plain shuffle could leave rows in place
    return _with_view(dataset, name, X[sources])


def _with_view(dataset: Dataset, name: str, X: np.ndarray) -> Dataset:
    return replace(dataset, views={**dataset.views, name: X})
