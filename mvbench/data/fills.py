"""The fills through which a method for complete data can meet incomplete data."""

from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np

from mvbench.data.views import Views, presence

Fill = Literal["mean", "zero"]
FILLS: tuple[str, ...] = get_args(Fill)


def filled(Xs: Views, fill: str | None, training: np.ndarray) -> Views:
    """The views with absent rows filled. Means are taken over the `training` rows alone."""
    if fill is None:
        return Xs
    if fill == "mean":
        return fill_absent(Xs, observed_means([X[training] for X in Xs]))
    return fill_absent(Xs, [np.zeros(1, np.float32)] * len(Xs))


def observed_means(Xs: Sequence[np.ndarray]) -> Views:
    """Each view's mean over the samples that have it; zero for a view that none has."""
    return [
        (X[rows].sum(axis=0, dtype=np.float64) / max(rows.sum(), 1)).astype(np.float32)
        for X, rows in zip(Xs, presence(Xs).T, strict=True)
    ]


def fill_absent(Xs: Sequence[np.ndarray], values: Sequence[np.ndarray]) -> Views:
    """Copies of the views, with each absent row replaced by that view's entry in `values`."""
    return [np.where(np.isnan(X), value, X) for X, value in zip(Xs, values, strict=True)]
