"""Views of raw counts, in which a sample's total says more of the assay than of the sample."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from mvbench.data.dataset import Dataset
from mvbench.data.views import presence

SEVERALFOLD = 2.5  # between the 5th and the 95th percentile of the totals
LEAST_FEATURES = 5
MANY_FEATURES = 50
MOST_ROWS = 200


def count_totals(dataset: Dataset) -> dict[str, np.ndarray]:
    """For each view of counts, the total of each sample that has any.

    A few columns of whole numbers are as likely clinical, unless their totals differ severalfold.
    """
    found = {}
    for name, X in dataset.views.items():
        if X.ndim == 2 and X.shape[1] >= LEAST_FEATURES and _are_counts(_some_rows(X)):
            totals = X.sum(axis=1, dtype=np.float64)
            if X.shape[1] >= MANY_FEATURES or fold_range(totals[totals > 0]) > SEVERALFOLD:
                found[name] = totals[totals > 0]
    return found


def fold_range(totals: np.ndarray) -> float:
    low, high = np.quantile(totals, [0.05, 0.95])
    return float(high / low)


def are_whole(X: np.ndarray) -> bool:
    """Nearly all that are not zero, as a fill may have put in a few means."""
    rows = _some_rows(X)
    return bool((rows != np.round(rows)).sum() <= 0.1 * np.count_nonzero(rows))


def usual_totals(dataset: Dataset) -> dict[str, float]:
    return {name: float(np.median(t)) for name, t in count_totals(dataset).items()}


def normalised(dataset: Dataset, totals: Mapping[str, float]) -> Dataset:
    """log(1 + x) of the named views, after each sample is scaled to the view's total."""
    views = dict(dataset.views)
    for name in totals.keys() & views.keys():
        own = views[name].sum(axis=1, keepdims=True)
        views[name] = np.log1p(
            np.maximum(views[name], 0) * (totals[name] / np.where(own > 0, own, 1))
        )
    return replace(dataset, views=views)


def _some_rows(X: np.ndarray) -> np.ndarray:
    return X[np.flatnonzero(presence([X])[:, 0])[:MOST_ROWS]]


def _are_counts(rows: np.ndarray) -> bool:
    """Whole numbers beyond a rating scale, or the expected counts of a tool such as RSEM."""
    largest = rows.max(axis=0)
    if rows.min() < 0 or largest.max() <= 10:
        return False
    if rows.shape[1] < MANY_FEATURES:
        return are_whole(rows) and bool((largest > 10).mean() > 0.7)
    return are_whole(rows) or bool(largest.max() > 1000 and rows.mean() > 2 * np.median(rows))
