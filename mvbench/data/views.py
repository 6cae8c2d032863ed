"""The `Xs` convention: float32 arrays with equal row counts, an absent view being a row of NaN.

With it go the fills, of absent views and of scattered cells. None of them reads a hidden value.
"""

from collections.abc import Sequence
from typing import Any, Literal, get_args

import numpy as np

from mvbench.errors import InputError

Views = list[np.ndarray]


def check_views(Xs: Sequence[Any], names: Sequence[str] | None = None) -> Views:
    """`Xs` as float32 arrays, or an InputError that says how it breaks the convention."""
    if not isinstance(Xs, list | tuple) or not Xs:
        raise InputError("Give the views as a list with one array per view, samples in rows.")
    names = names or [str(number) for number in range(1, len(Xs) + 1)]
    views = [_check_view(X, name) for X, name in zip(Xs, names, strict=True)]
    if len({len(X) for X in views}) > 1:
        sizes = ", ".join(f"{name} has {len(X)}" for name, X in zip(names, views, strict=True))
        raise InputError(
            f"The views differ in their number of rows: view {sizes}. "
            "Give an absent view as a row of NaN."
        )
    require_a_view(views)
    return views


def require_a_view(views: Views) -> None:
    empty = np.flatnonzero(~presence(views).any(axis=1))
    if empty.size:
        raise InputError(
            f"{empty.size} samples have no view at all, the first in row {empty[0] + 1}. "
            "Remove them."
        )


def _check_view(X: Any, name: str) -> np.ndarray:
    try:
        with np.errstate(over="ignore"):  # overflow becomes infinity, which is refused below
            view = np.ascontiguousarray(X.toarray() if hasattr(X, "toarray") else X, np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"View {name} is not an array of numbers: {error}") from None
    if view.ndim < 2 or view.size == 0:
        raise InputError(f"View {name} has shape {view.shape}; expected (samples, features).")
    rows = view.reshape(len(view), -1)
    broken = np.asarray(~np.isfinite(rows).all(axis=1))
    broken[broken] = ~np.isnan(rows[broken]).all(axis=1)
    if broken.any():
        raise InputError(
            f"Row {broken.argmax() + 1} of view {name} holds an infinity or scattered NaN. "
            "A row is either all finite, or all NaN for an absent view."
        )
    return view


def presence(Xs: Sequence[np.ndarray]) -> np.ndarray:
    """(samples, views) booleans: which views each sample has."""
    return np.column_stack([~np.isnan(X[:, 0]) for X in flatten(Xs)])


def flatten(Xs: Sequence[np.ndarray]) -> Views:
    """Images as vectors."""
    return [X.reshape(len(X), int(np.prod(X.shape[1:]))) for X in Xs]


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
