"""Fills, of absent views and of scattered cells. None of them reads a hidden value."""

from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np

from mvbench.data.views import Views, flatten, presence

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


def refilled(
    drawn: np.ndarray, source: np.ndarray, filled: np.ndarray, held_out: np.ndarray
) -> np.ndarray:
    """A view after its protocols, with the `filled` cells at the means of what stays visible.

    `source` is the view before them, whose means include the values that they have hidden.
    """
    shape = drawn.shape
    drawn, source, filled = flatten([drawn, source, filled])
    present = ~np.isnan(drawn[:, :1])
    visible = present & ~held_out[:, None]
    if visible[~np.isnan(source[:, 0])].all():
        return drawn.reshape(shape)
    # A protocol that swaps rows takes their filled cells along.
    old_means = np.fmax.reduce(source, axis=0, where=filled, initial=np.nan)
    stale = present & (filled | ((drawn == old_means) & (drawn != source).any(axis=1)[:, None]))
    known = visible & ~stale
    means = drawn.sum(axis=0, where=known, dtype=np.float64) / np.maximum(known.sum(axis=0), 1)
    return np.where(stale, means.astype(np.float32), drawn).reshape(shape)
