"""A multi-view dataset, its description in figures, and leaving out copies of its labels."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np

from mvbench.data.views import (
    Views,
    absent_rows,
    check_views,
    dense,
    hidden,
    n_features,
    presence,
    read_only,
    require_a_view,
    stays_sparse,
    take_columns,
    take_rows,
)
from mvbench.errors import InputError, abbreviate, unknown


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Named views of the same samples. To change a field, use `dataclasses.replace`.

    views: a dictionary from each view's name to its array, of shape (samples, features), or
        (samples, channels, height, width) for images. An absent view is a row of NaN. The arrays
        are stored as read-only float32. A SciPy sparse matrix is made dense if that takes at most
        200 MB. A larger one is held as a `csr_array`, in which an absent row stores only one NaN,
        in its first column.
    labels: the true class of each sample, as numbers or text. Use None or NaN for an unknown class.
    ids: a unique text for each sample.
    credit: who made the data.
    notes: sentences that tell the user what was guessed when the files were read.
    mean_filled: for each view, a boolean array that marks the values that were filled with their
        feature's mean. Each repeat fills them again, from the samples that it leaves visible.
    features: for each view, the names of its features, if they are known.
    covariates: a dictionary from a name to one value for each sample, such as its batch. No method
        sees these values. Numbers are stored as floats, with NaN where unknown. Text is stored as
        objects, with None where unknown.
    trusted: whether you vouch that every feature is a measurement. If not, a run refuses a feature
        that nearly repeats the labels.
    """

    views: Mapping[str, np.ndarray]
    labels: np.ndarray | None = None
    _: KW_ONLY
    ids: np.ndarray | None = None
    credit: str = ""
    notes: tuple[str, ...] = ()
    mean_filled: Mapping[str, np.ndarray] = field(default_factory=dict)
    features: Mapping[str, Sequence[str]] = field(default_factory=dict)
    covariates: Mapping[str, np.ndarray] = field(default_factory=dict)
    trusted: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.views, Mapping):
            raise InputError("Give a dataset's views as a dictionary from name to array.")
        names = [str(name) for name in self.views]
        checked = check_views(list(self.views.values()), names)
        arrays = [read_only(X if stays_sparse(X) else dense(X)) for X in checked]
        object.__setattr__(self, "views", dict(zip(names, arrays, strict=True)))
        fitting = {
            name: cells
            for name, cells in self.mean_filled.items()
            if name in self.views and cells.shape == self.views[name].shape
        }
        object.__setattr__(self, "mean_filled", fitting)
        named = {
            name: tuple(names)
            for name, names in self.features.items()
            if name in self.views and (len(names),) == self.views[name].shape[1:]
        }
        object.__setattr__(self, "features", named)
        for name, dtype in (("labels", None), ("ids", str)):
            if getattr(self, name) is not None:
                column = np.asarray(getattr(self, name), dtype=dtype)
                object.__setattr__(self, name, self._one_each(column, f"The {name}"))
        covariates = {
            str(name): self._one_each(_covariate(values), f"The values of covariate {name}")
            for name, values in self.covariates.items()
        }
        object.__setattr__(self, "covariates", covariates)
        if self.ids is not None and len(set(self.ids.tolist())) < self.n_samples:
            raise InputError("The sample ids are not unique.")

    def _one_each(self, column: np.ndarray, called: str) -> np.ndarray:
        if column.shape != (self.n_samples,):
            raise InputError(
                f"{called} have shape {column.shape}; "
                f"expected one for each of {self.n_samples} samples."
            )
        return column

    @property
    def Xs(self) -> Views:
        """The views as a method takes them."""
        return list(self.views.values())

    @property
    def n_samples(self) -> int:
        return int(self.Xs[0].shape[0])

    @property
    def mask(self) -> np.ndarray:
        """(samples, views) booleans: which views each sample has."""
        return presence(self.Xs)

    @cached_property
    def classes(self) -> np.ndarray:
        """The labels as integers from 0, in sorted order, with -1 where none is known."""
        if self.labels is None:
            return np.full(self.n_samples, -1)
        if self.labels.dtype.kind in "iubU":  # none can be missing, so pandas need not be loaded
            return np.unique(self.labels, return_inverse=True)[1].astype(np.int64)
        import pandas as pd

        return pd.factorize(self.labels, sort=True)[0].astype(np.int64)

    @property
    def n_classes(self) -> int | None:
        return int(self.classes.max()) + 1 or None

    def having_any(self, views: Sequence[str]) -> np.ndarray:
        """Which samples have at least one of the named views."""
        return np.asarray(presence([self.views[name] for name in views]).any(axis=1))

    def hide(self, mask: np.ndarray) -> Self:
        """This dataset without the views where `mask`, (samples, views), is false."""
        views = {}
        for (name, X), keep in zip(self.views.items(), np.asarray(mask, bool).T, strict=True):
            views[name] = hidden(X, ~keep)
        require_a_view(list(views.values()))
        return self._with(views)

    def take(self, rows: np.ndarray) -> Self:
        """The samples that `rows` indexes, in that order."""
        rows = np.arange(self.n_samples)[rows]
        views = {name: take_rows(X, rows) for name, X in self.views.items()}
        others: dict[str, Any] = {
            "labels": None if self.labels is None else self.labels[rows],
            "ids": None if self.ids is None else self.ids[rows],
            "mean_filled": {name: cells[rows] for name, cells in self.mean_filled.items()},
            "covariates": {name: values[rows] for name, values in self.covariates.items()},
        }
        if rows.ndim != 1 or not rows.size or np.bincount(rows).max() > 1:
            return replace(self, views=views, **others)
        return self._with(views, **others)

    def select(self, views: int | Sequence[str]) -> Self:
        """The first so many views, or the named ones in order, of the samples that have any."""
        if isinstance(views, int):
            if not 1 <= views <= len(self.views):
                raise InputError(f"Cannot take {views} views: choose 1 to {len(self.views)}.")
            views = list(self.views)[:views]
        for name in views:
            if name not in self.views:
                raise unknown("view", name, self.views)
        if not len(views):
            raise InputError("Name at least one view.")
        if len(set(views)) < len(views):
            raise InputError(f"A view is named twice in {', '.join(views)}. Name each once.")
        kept = self.having_any(views)
        source = self if kept.all() else self.take(kept)
        filled = {name: cells for name, cells in source.mean_filled.items() if name in views}
        features = {name: names for name, names in self.features.items() if name in views}
        chosen = {name: source.views[name] for name in views}
        return source._with(chosen, mean_filled=filled, features=features)

    def _with(self, views: dict[str, np.ndarray], **others: Any) -> Self:
        """For rows that have been checked already: checking them again costs more than a draw."""
        views = {name: read_only(X) for name, X in views.items()}
        changed = copy(self)
        vars(changed).pop("classes", None)
        vars(changed).update(views=views, **others)
        return changed

    def __repr__(self) -> str:
        shapes = ", ".join(f"{name}: {X.shape[1:]}" for name, X in self.views.items())
        return f"Dataset({self.n_samples} samples; {shapes})"


def _covariate(values: Any) -> np.ndarray:
    import pandas as pd

    column = np.array(values, dtype=object)
    missing = pd.isna(column)
    if all(isinstance(value, Real) and not isinstance(value, bool) for value in column[~missing]):
        return np.where(missing, np.nan, column).astype(float)
    return np.where(missing, np.array(None), column.astype(str).astype(object))


def describe(dataset: Dataset) -> dict[str, Any]:
    """`patterns` counts the samples with each combination of views, the commonest first."""
    mask, names = dataset.mask, list(dataset.views)
    patterns, sizes = np.unique(mask, axis=0, return_counts=True)
    known = dataset.classes >= 0
    labels = [] if dataset.labels is None else dataset.labels[known].tolist()
    return {
        "n_samples": dataset.n_samples,
        "view_names": names,
        "view_dims": [n_features(X) for X in dataset.Xs],
        "view_shapes": [list(X.shape[1:]) for X in dataset.Xs],
        "n_classes": dataset.n_classes,
        "n_incomplete": int((~mask.all(axis=1)).sum()),
        "n_unlabelled": int((~known).sum()),
        "class_sizes": {str(label): size for label, size in Counter(labels).most_common()},
        "has_ids": dataset.ids is not None,
        "covariates": list(dataset.covariates),
        "overlap": (mask.T.astype(np.int64) @ mask).tolist(),
        "patterns": [
            {"views": np.array(names)[patterns[i]].tolist(), "n_samples": int(sizes[i])}
            for i in np.argsort(-sizes, kind="stable")
        ],
        "credit": dataset.credit,
        "notes": list(dataset.notes),
    }


_CHANCE = 1e-4  # that any feature of a view matches the classes by accident
_FEW = 0.1  # of the samples outside the largest class, in which a near copy may differ
_MOST_NEAR_COPIES = 3  # more in one view are measurements of classes that lie far apart
_ROWS_AT_ONCE = 1024
_ROWS_PER_CLASS = 21
_UNNAMED = re.compile(r"|x|v?\d+|value")  # headings that programs give to columns without a name


def without_label_copies(
    views: Mapping[str, np.ndarray],
    classes: np.ndarray,
    features: Mapping[str, Sequence[str]] | None = None,
    heading: str = "",
) -> tuple[dict[str, np.ndarray], dict[str, Sequence[str]], list[str]]:
    """The views that remain, their features' names, and a note on each that lost something.

    A feature that repeats the labels would give a method the answer. `classes` count from 0, with
    -1 where none is known. `features` names the views' columns, and `heading` the column that held
    the labels.
    """
    kept, notes = {}, []
    kept_names: dict[str, Sequence[str]] = {}
    by_value = _by_value({name: X for name, X in views.items() if X.ndim == 2}, classes)
    for name, X in views.items():
        names = (features or {}).get(name, ())
        copies = sorted({*by_value.get(name, ()), *_by_name(X, classes, names, heading)})
        if len(copies) < X.shape[1]:
            kept[name] = take_columns(X, np.delete(np.arange(X.shape[1]), copies)) if copies else X
            kept_names[name] = np.delete(np.array(names, object), copies).tolist() if names else ()
        if copies:
            called = [f"'{names[at]}'" if names else f"feature {at + 1}" for at in copies]
            what = abbreviate(called)
            what = f"{what} of view {name}" if name in kept else f"the whole view {name} ({what})"
            notes.append(f"Left out as a copy of the labels: {what}.")
    return kept, kept_names, notes


def near_label_copies(
    views: Mapping[str, np.ndarray],
    classes: np.ndarray,
    features: Mapping[str, Sequence[str]],
    heading: str = "",
) -> dict[str, int]:
    """The features that are the labels, in any coding, but for a few samples; and for how many.

    They may be the labels with slips, or a very good test: only their owner knows.
    """
    found: dict[str, int] = {}
    for view, X in views.items():
        names = features.get(view, ())
        near = _nearly_decided(X, classes) if X.ndim == 2 else {}
        left_out = _by_name(X, classes, names, heading) if near else []
        found |= {feature_name(view, names, at): n for at, n in near.items() if at not in left_out}
    return found


def feature_name(view: str, names: Sequence[str], at: int) -> str:
    """As a user would call it: its own name, or else as X1:4."""
    return (names[at] if names else "") or f"{view}:{at + 1}"


def near_copies_problem(near: Mapping[str, int]) -> str:
    listed = abbreviate(f"'{name}' (in all samples but {n})" for name, n in near.items())
    return f"The class can be read from {listed}. A copy of the labels gives methods the answer."


def _by_name(X: np.ndarray, classes: np.ndarray, names: Sequence[str], heading: str) -> list[int]:
    plain = _plain(heading)
    namesakes = [] if _UNNAMED.fullmatch(plain) else [_plain(name) == plain for name in names]
    found = np.flatnonzero(namesakes).tolist()
    return [at for at in found if _is_coded(dense(X[:, [at]]), classes.max() + 1)]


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
    rows, members, sizes = _labelled(X, classes)
    if len(sizes) < 2 or _log_partitions(sizes) < math.log(X.shape[1] / _CHANCE):
        return None
    columns, codes, _ = _following(X, rows, members, most_slips=0)
    return (columns.tolist(), codes) if columns.size else None


def _nearly_decided(X: np.ndarray, classes: np.ndarray) -> dict[int, int]:
    """The columns that give the class, and in how many samples they do not.

    Each does so by itself, or else all do together, as the dummy columns of the classes would.
    """
    rows, members, sizes = _labelled(X, classes)
    if len(sizes) < 2:
        return {}
    few = max(_FEW * (len(rows) - sizes.max()), 3)
    columns, codes, slips = _following(X, rows, members, most_slips=few)

    def n_wrong(code: np.ndarray, n_slips: int) -> int:
        """Zero for an exact copy, for too many slips, and for a match that may be chance."""
        # Of classes that share a code, it gives only the largest.
        same = np.unique(code, axis=0, return_inverse=True)[1].ravel()
        n = int(n_slips + len(rows) - sum(sizes[same == c].max() for c in range(same.max() + 1)))
        if n > few:
            return 0
        log_ways = math.log(math.comb(len(rows), n)) + n * math.log(len(sizes) - 1)
        return n if _log_partitions(sizes) - log_ways > math.log(X.shape[1] / _CHANCE) else 0

    alone = zip(columns.tolist(), map(n_wrong, codes.T, slips), strict=True)
    if near := {at: n for at, n in alone if n}:
        return near if len(near) <= _MOST_NEAR_COPIES else {}
    if not 1 < len(columns) <= len(sizes):
        return {}
    n_slips = (abs(dense(X[np.ix_(rows, columns)]) - codes[members]) > 0).any(axis=1).sum()
    return dict.fromkeys(columns.tolist(), n) if (n := n_wrong(codes, n_slips)) else {}


def _labelled(X: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows with a class and this view, their classes counted anew, and the classes' sizes."""
    rows = np.flatnonzero((classes >= 0) & ~absent_rows(X))
    _, members, sizes = np.unique(classes[rows], return_inverse=True, return_counts=True)
    return rows, members, sizes


def _following(
    X: np.ndarray, rows: np.ndarray, members: np.ndarray, most_slips: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The columns with one value in each class; those values; and how many cells differ."""
    by_class = np.split(rows[members.argsort(kind="stable")], np.bincount(members).cumsum()[:-1])
    codes = np.array([_middle(X[some[:: len(some) // _ROWS_PER_CLASS + 1]]) for some in by_class])
    columns = np.flatnonzero(np.ptp(codes, axis=0) > 0)
    n_known, slips = np.zeros((2, X.shape[1]), int)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        some = slice(start, start + _ROWS_AT_ONCE)
        values = dense(X[np.ix_(rows[some], columns)])
        is_known = ~np.isnan(values)
        n_known[columns] += is_known.sum(axis=0)
        slips[columns] += (is_known & (values != codes[np.ix_(members[some], columns)])).sum(axis=0)
        columns = columns[slips[columns] <= most_slips]
    columns = columns[2 * n_known[columns] > len(rows)]
    return columns, codes[:, columns], slips[columns]


def _middle(rows: np.ndarray) -> np.ndarray:
    """Each column's lower median, which is the value that most cells have if there is one."""
    ordered = np.sort(dense(rows), axis=0)  # NaN comes last
    middle = np.maximum((~np.isnan(ordered)).sum(axis=0) - 1, 0) // 2
    return np.take_along_axis(ordered, middle[None], axis=0)[0]


def _log_partitions(sizes: np.ndarray) -> float:
    """At least so many ways split the samples into groups of these sizes."""
    whole, *parts = (math.lgamma(n + 1) for n in (sizes.sum(), len(sizes), *sizes))
    return whole - sum(parts)
