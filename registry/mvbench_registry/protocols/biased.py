"""Protocols under which what is absent depends on the data.

Samples are drawn one after another with chances in proportion to their weights, which run from 1
to `odds`. The count is exact, so that rates compare with those of `samples`.
"""

from types import SimpleNamespace

import numpy as np
from numpy.random import RandomState

from mvbench import Dataset, InputError
from mvbench.data.views import flatten
from mvbench.methods.needs import dense_views
from mvbench.toolkit import check_between
from mvbench_registry.protocols.masks import losers, thin

MAX_ODDS = 1_000_000_000


def by_class(dataset: Dataset, rate: float, rng: RandomState, odds: float = 10.0) -> Dataset:
    """As `samples`, with weights that rise geometrically over the classes in a random order."""
    check_between(SimpleNamespace(odds=odds), "odds", 1, MAX_ODDS)
    if (dataset.n_classes or 0) < 2:
        raise InputError(
            "by-class needs labels of at least two classes. Add labels, or use another protocol."
        )
    able, count = losers(dataset, rate)
    levels = rng.permutation(np.linspace(0, 1, dataset.classes.max() + 1))
    exposure = np.where(dataset.classes < 0, 0.5, levels[dataset.classes])
    return thin(dataset, _earliest(_waits(odds**exposure, rng), able, count), rng)


def by_value(dataset: Dataset, rate: float, rng: RandomState, odds: float = 10.0) -> Dataset:
    """floor(n * rate) samples each lose one view, likelier one whose values are low.

    This is missingness not at random, as below an instrument's limit of detection.
    """
    check_between(SimpleNamespace(odds=odds), "odds", 1, MAX_ODDS)
    able, count = losers(dataset, rate)
    mask = dataset.mask
    exposure = np.zeros(mask.shape)
    for view, X in enumerate(flatten(dense_views(dataset.Xs))):
        if mask[:, view].any():
            exposure[mask[:, view], view] = _lowness(X[mask[:, view]])
    waits = np.where(mask, _waits(odds**exposure, rng), np.inf)
    rows = _earliest(waits.min(axis=1), able, count)
    mask[rows, waits[rows].argmin(axis=1)] = False
    return dataset.hide(mask)


def _lowness(X: np.ndarray) -> np.ndarray:
    """Each row's rank by its mean standardised feature, from 0 for the highest to 1.

    Unstandardised, the rows of a histogram would all have the same mean.
    """
    from scipy.stats import rankdata  # late, as it takes half a second

    spread = X.std(axis=0, dtype=np.float64)
    scores = (X - X.mean(axis=0, dtype=np.float64)) / np.where(spread > 0, spread, np.inf)
    # Rounding makes ties of what differs only by the order of summation, which machines vary.
    return (rankdata(-scores.mean(axis=1).round(9)) - 1) / max(len(X) - 1, 1)


def _waits(weights: np.ndarray, rng: RandomState) -> np.ndarray:
    """Exponential waiting times. Taking the shortest is weighted sampling without replacement."""
    return rng.standard_exponential(weights.shape) / weights


def _earliest(waits: np.ndarray, able: np.ndarray, count: int) -> np.ndarray:
    return np.where(able, waits, np.inf).argsort(kind="stable")[:count]
