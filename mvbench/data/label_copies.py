"""Features that repeat the labels, and so would give a method the answer."""

import math
import re
from collections.abc import Mapping, Sequence

import numpy as np
from scipy import special

from mvbench.data.views import presence
from mvbench.errors import abbreviate

_CHANCE = 1e-4  # that any feature of a view matches the classes by accident
_ROWS_AT_ONCE = 1024
_UNNAMED = re.compile(r"|x|v?\d+|value")  # headings that programs give to columns without a name


def without_label_copies(
    views: Mapping[str, np.ndarray],
    classes: np.ndarray,
    features: Mapping[str, Sequence[str]] | None = None,
    heading: str = "",
) -> tuple[dict[str, np.ndarray], dict[str, Sequence[str]], list[str]]:
    """The views that remain, their features' names, and a note on each that lost something.

    `classes` count from 0, with -1 where none is known. `features` names the views' columns, and
    `heading` the column that held the labels.
    """
    kept, notes = {}, []
    kept_names: dict[str, Sequence[str]] = {}
    by_value = _by_value({name: X for name, X in views.items() if X.ndim == 2}, classes)
    for name, X in views.items():
        names = (features or {}).get(name, ())
        copies = sorted({*by_value.get(name, ()), *_by_name(X, classes, names, heading)})
        if len(copies) < X.shape[1]:
            kept[name] = np.delete(X, copies, axis=1) if copies else X
            kept_names[name] = np.delete(np.array(names, object), copies).tolist() if names else ()
        if copies:
            called = [f"'{names[at]}'" if names else f"feature {at + 1}" for at in copies]
            what = abbreviate(called)
            what = f"{what} of view {name}" if name in kept else f"the whole view {name} ({what})"
            notes.append(f"Left out as a copy of the labels: {what}.")
    return kept, kept_names, notes


def _by_name(X: np.ndarray, classes: np.ndarray, names: Sequence[str], heading: str) -> list[int]:
    plain = _plain(heading)
    namesakes = [] if _UNNAMED.fullmatch(plain) else [_plain(name) == plain for name in names]
    return [int(at) for at in np.flatnonzero(namesakes) if _is_coded(X[:, at], classes.max() + 1)]


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _is_coded(column: np.ndarray, n_classes: int) -> bool:
    """A gene's level may share its name with a status, and is then no copy of it."""
    return len(np.unique(column[~np.isnan(column)])) <= 2 * n_classes + 1


def _by_value(views: Mapping[str, np.ndarray], classes: np.ndarray) -> dict[str, list[int]]:
    """The columns that the class decides, if together they tell every class from the others.

    That finds the labels in any coding, and their dummy columns, in one view or across several.
    """
    found = {name: decided for name, X in views.items() if (decided := _decided(X, classes))}
    alone = {name for name, (_, codes) in found.items() if _tells_apart(codes)}
    n_classes = len(np.unique(classes[classes >= 0]))
    parts = {
        n: codes for n, (_, codes) in found.items() if n not in alone and len(codes) == n_classes
    }
    together = parts if parts and _tells_apart(np.hstack(list(parts.values()))) else {}
    return {name: found[name][0] for name in (*alone, *together)}


def _tells_apart(codes: np.ndarray) -> bool:
    return len(np.unique(codes, axis=0)) == len(codes)


def _decided(X: np.ndarray, classes: np.ndarray) -> tuple[list[int], np.ndarray] | None:
    """The columns whose value follows from the class, and their values in each class."""
    rows = np.flatnonzero((classes >= 0) & ~_absent(X))
    _, members, sizes = np.unique(classes[rows], return_inverse=True, return_counts=True)
    if len(sizes) < 2 or _log_partitions(sizes) < math.log(X.shape[1] / _CHANCE):
        return None
    by_class = np.split(rows[members.argsort(kind="stable")], sizes.cumsum()[:-1])
    codes = np.array([np.fmax.reduce(X[some[:20]]) for some in by_class])
    columns = np.flatnonzero(np.ptp(codes, axis=0) > 0)
    n_known = np.zeros(X.shape[1], int)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        some = slice(start, start + _ROWS_AT_ONCE)
        values, expected = X[np.ix_(rows[some], columns)], codes[np.ix_(members[some], columns)]
        n_known[columns] += (~np.isnan(values)).sum(axis=0)
        columns = columns[((values == expected) | np.isnan(values)).all(axis=0)]
    columns = columns[2 * n_known[columns] > len(rows)]
    return (columns.tolist(), codes[:, columns]) if columns.size else None


def _absent(X: np.ndarray) -> np.ndarray:
    """A table that has just been read may still have scattered missing cells."""
    absent = ~presence([X])[:, 0]
    absent[absent] = np.isnan(X[absent]).all(axis=1)
    return absent


def _log_partitions(sizes: np.ndarray) -> float:
    """At least so many ways split the samples into groups of these sizes."""
    factorials = special.gammaln([sizes.sum() + 1, len(sizes) + 1, *(sizes + 1)])
    return float(factorials[0] - factorials[1:].sum())
