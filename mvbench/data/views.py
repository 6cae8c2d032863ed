"""The `Xs` convention: float32 arrays with equal row counts, an absent view being a row of NaN."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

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
            view = np.ascontiguousarray(X.toarray() if sparse.issparse(X) else X, dtype=np.float32)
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
