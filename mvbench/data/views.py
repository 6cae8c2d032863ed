"""The `Xs` convention: float32 arrays with equal row counts, an absent view being a row of NaN.

A large sparse view is a float32 `scipy.sparse.csr_array` with sorted indices and no stored zero.
Its absent row stores one NaN, in the first column, and nothing else. So `X[rows]` keeps a row
absent, and `X @ axes` gives it a row of NaN. Use `X.shape`, as `len(X)` and `X.size` do not count
a sparse array's rows and cells, and `dense(X)` in place of `X.toarray()`.

With it go the fills, of absent views and of scattered cells. None of them reads a hidden value.
"""

import math
from collections.abc import Sequence
from typing import Any, Literal, get_args

import numpy as np
from scipy import sparse

from mvbench.errors import InputError

Views = list[np.ndarray]

SPARSE_ABOVE = 200_000_000  # bytes as a dense array; a smaller sparse matrix is made dense


def check_views(Xs: Sequence[Any], names: Sequence[str] | None = None) -> Views:
    """`Xs` as float32 arrays, or an InputError that says how it breaks the convention.

    A sparse matrix stays sparse.
    """
    if not isinstance(Xs, list | tuple) or not Xs:
        raise InputError("Give the views as a list with one array per view, samples in rows.")
    names = names or [str(number) for number in range(1, len(Xs) + 1)]
    views = [_check_view(X, name) for X, name in zip(Xs, names, strict=True)]
    if len({X.shape[0] for X in views}) > 1:
        sizes = ", ".join(f"{name} has {X.shape[0]}" for name, X in zip(names, views, strict=True))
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
            view = as_csr(X) if sparse.issparse(X) else np.ascontiguousarray(X, np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"View {name} is not an array of numbers: {error}") from None
    if view.ndim < 2 or 0 in view.shape:
        raise InputError(f"View {name} has shape {view.shape}; expected (samples, features).")
    if (broken := broken_rows(flatten([view])[0])).any():
        raise InputError(
            f"Row {broken.argmax() + 1} of view {name} holds an infinity or scattered NaN. "
            "A row is either all finite, or all NaN for an absent view."
        )
    return view


def broken_rows(X: Any) -> np.ndarray:
    """Those that are neither finite nor absent."""
    if sparse.issparse(X):
        broken = np.zeros(X.shape[0], bool)
        broken[rows_of_entries(X, ~np.isfinite(X.data))] = True
        return broken & _present(X)
    broken = np.asarray(~np.isfinite(X).all(axis=1))
    broken[broken] = ~np.isnan(X[broken]).all(axis=1)
    return broken


def presence(Xs: Sequence[np.ndarray]) -> np.ndarray:
    """Return the mask of the views `Xs`, a boolean array of shape (samples, views).

    An entry is true where the sample has the view.
    """
    return np.column_stack([_present(X) for X in flatten(Xs)])


def _present(X: Any) -> np.ndarray:
    if not sparse.issparse(X):
        return ~np.isnan(X[:, 0])
    absent = np.diff(X.indptr) == 1
    only = X.indptr[:-1][absent]
    absent[absent] = np.isnan(X.data[only]) & (X.indices[only] == 0)
    return ~absent


def flatten(Xs: Sequence[np.ndarray]) -> Views:
    """Images as vectors."""
    return [X.reshape(X.shape[0], n_features(X)) for X in Xs]


def n_features(X: np.ndarray) -> int:
    return math.prod(X.shape[1:])


def hidden(X: Any, absent: np.ndarray) -> Any:
    """A copy of the view that holds nothing of the rows where `absent` is true."""
    if sparse.issparse(X):
        return take_rows(X, np.where(absent, -1, np.arange(len(absent))))
    X = X.copy()
    X[absent] = np.nan
    return X


def take_rows(X: Any, rows: np.ndarray) -> Any:
    """A copy of these rows of a view, with an absent row for each -1."""
    if sparse.issparse(X):
        blank = sparse.csr_array(np.full((1, 1), np.nan, np.float32))
        blank.resize(1, X.shape[1])
        return (sparse.vstack([X, blank], format="csr") if (rows < 0).any() else X)[rows]
    taken = X.take(rows, axis=0)
    taken[rows < 0] = np.nan
    return taken


def take_columns(X: Any, columns: Sequence[int] | np.ndarray) -> Any:
    """A copy of these features, in which absent rows are still absent."""
    if not sparse.issparse(X):
        return X.take(columns, axis=1)
    taken = X[:, columns]
    taken.sort_indices()
    return taken if (present := _present(X)).all() else hidden(taken, ~present)


def stacked(parts: Sequence[Any]) -> Any:
    """The rows of several parts of one view. It is sparse if any of them is."""
    if any(map(sparse.issparse, parts)):
        return sparse.vstack([as_csr(part) for part in parts], format="csr")
    return np.concatenate(parts)


def absent_rows(X: Any) -> np.ndarray:
    """Of a flat view that has just been read, and may still have scattered missing cells."""
    absent = ~_present(X)
    if not sparse.issparse(X):
        absent[absent] = np.isnan(X[absent]).all(axis=1)
    return absent


def zero_rows(X: Any) -> np.ndarray:
    """Which rows of a flat view hold only zeros."""
    if sparse.issparse(X):
        return np.diff(X.indptr) == 0
    zero = X[:, 0] == 0
    zero[zero] = ~X[zero].any(axis=1)
    return np.asarray(zero)


def read_only(X: Any) -> Any:
    """The same memory, through an array that cannot write to it."""
    if sparse.issparse(X):
        parts = tuple(map(read_only, (X.data, X.indices, X.indptr)))
        return sparse.csr_array(parts, shape=X.shape)
    X = X.view()
    X.flags.writeable = False
    return X


# Sparse views


def as_csr(matrix: Any) -> Any:
    """Any sparse matrix in the form of a sparse view. It is not changed, but may share memory."""
    X = sparse.csr_array(matrix, dtype=np.float32)
    if X.ndim != 2:
        return X
    if not (X.has_canonical_format and X.data.all()):
        X = X.copy()
        X.sum_duplicates()
        X.eliminate_zeros()
    n_missing = np.bincount(rows_of_entries(X, np.isnan(X.data)), minlength=X.shape[0])
    absent = n_missing == X.shape[1]
    return hidden(X, absent) if absent.any() else X


def rows_of_entries(X: Any, chosen: np.ndarray) -> np.ndarray:
    """The row of each stored entry where `chosen`, which is as long as `X.data`, is true."""
    return np.searchsorted(X.indptr, np.flatnonzero(chosen), side="right") - 1


def dense_bytes(X: Any) -> int:
    return 4 * math.prod(X.shape)


def stored_bytes(X: Any) -> int:
    return X.data.nbytes + X.indices.nbytes + X.indptr.nbytes if sparse.issparse(X) else X.nbytes


def dense(X: Any) -> np.ndarray:
    """A view, or some rows of one, as an array. Nothing here checks that it fits in memory."""
    if not sparse.issparse(X):
        return X
    array = X.toarray(order="C")
    array[~_present(X)] = np.nan
    return array


def stays_sparse(X: Any) -> bool:
    return sparse.issparse(X) and dense_bytes(X) > SPARSE_ABOVE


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
    """Return a list with the mean row of each view in `Xs`.

    A mean is taken over the samples that have the view. It is zero if no sample has the view.
    """
    return [
        (X[rows].sum(axis=0, dtype=np.float64) / max(rows.sum(), 1)).astype(np.float32)
        for X, rows in zip(Xs, presence(Xs).T, strict=True)
    ]


def fill_absent(Xs: Sequence[np.ndarray], values: Sequence[np.ndarray]) -> Views:
    """Return copies of the views `Xs`, with their absent rows filled.

    values: for each view, the row to put in place of an absent row. To fill with the means, pass
        `observed_means(Xs)`.
    """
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
