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


def feature_means(rows: np.ndarray) -> np.ndarray:
    """Each column's mean over its known cells; zero for a column without any."""
    counts = (~np.isnan(rows)).sum(axis=0)
    return (np.nansum(rows, axis=0, dtype=np.float64) / np.maximum(counts, 1)).astype(np.float32)


def refilled(X: np.ndarray, cells: np.ndarray, held_out: np.ndarray) -> np.ndarray:
    """The view with `cells` at the means of its other cells, outside the rows held out."""
    rows, cells = flatten([X, cells])
    means = feature_means(np.where(cells | held_out[:, None], np.nan, rows))
    return np.where(cells & ~np.isnan(rows), means, rows).reshape(X.shape)


def moved(cells: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The filled cells, with the places to which a protocol that swaps rows has taken them."""
    flat, before, after = flatten([cells, before, after])
    means = np.fmax.reduce(before, axis=0, where=flat, initial=np.nan)
    changed = (after != before).any(axis=1, keepdims=True)
    return (flat | (changed & (after == means))).reshape(cells.shape)
