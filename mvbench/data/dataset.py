"""A multi-view dataset.

How a dataset was understood, in figures.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from mvbench.data.views import Views, check_views, presence, require_a_view
from mvbench.errors import InputError, unknown


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Named views of the same samples. Change one with `dataclasses.replace`.

    views: name to array, samples in rows: (n, features), or (n, channels, height, width) for
        images. An absent view is a row of NaN. Stored as read-only float32.
    labels: one class per sample, numbers or text; None or NaN where it is not known.
    ids: one unique text per sample.
    credit: who made the data.
    notes: what a reader guessed, as sentences for the user.
    mean_filled: by view, which cells a reader filled with their feature's mean. A draw fills them
        again, from the samples that it leaves visible.
    features: by view, a name for each feature, where they are known.
    """

    views: Mapping[str, np.ndarray]
    labels: np.ndarray | None = None
    _: KW_ONLY
    ids: np.ndarray | None = None
    credit: str = ""
    notes: tuple[str, ...] = ()
    mean_filled: Mapping[str, np.ndarray] = field(default_factory=dict)
    features: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.views, Mapping):
            raise InputError("Give a dataset's views as a dictionary from name to array.")
        names = [str(name) for name in self.views]
        arrays = [X.view() for X in check_views(list(self.views.values()), names)]
        for X in arrays:
            X.flags.writeable = False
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
                if column.shape != (self.n_samples,):
                    raise InputError(
                        f"The {name} have shape {column.shape}; "
                        f"expected one for each of {self.n_samples} samples."
                    )
                object.__setattr__(self, name, column)
        if self.ids is not None and len(set(self.ids.tolist())) < self.n_samples:
            raise InputError("The sample ids are not unique.")

    @property
    def Xs(self) -> Views:
        """The views as a method takes them."""
        return list(self.views.values())

    @property
    def n_samples(self) -> int:
        return len(self.Xs[0])

    @property
    def mask(self) -> np.ndarray:
        """(samples, views) booleans: which views each sample has."""
        return presence(self.Xs)

    @cached_property
    def classes(self) -> np.ndarray:
        """The labels as integers from 0, in sorted order, with -1 where none is known."""
        if self.labels is None:
            return np.full(self.n_samples, -1)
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
            views[name] = X.copy()
            views[name][~keep] = np.nan
        require_a_view(list(views.values()))
        return self._with(views)

    def take(self, rows: np.ndarray) -> Self:
        """The samples that `rows` indexes, in that order."""
        rows = np.arange(self.n_samples)[rows]
        views = {name: X.take(rows, axis=0) for name, X in self.views.items()}
        labels = None if self.labels is None else self.labels[rows]
        ids = None if self.ids is None else self.ids[rows]
        filled = {name: cells[rows] for name, cells in self.mean_filled.items()}
        if rows.ndim != 1 or not rows.size or np.bincount(rows).max() > 1:
            return replace(self, views=views, labels=labels, ids=ids, mean_filled=filled)
        return self._with(views, labels=labels, ids=ids, mean_filled=filled)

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
        for X in views.values():
            X.flags.writeable = False
        changed = copy(self)
        vars(changed).pop("classes", None)
        vars(changed).update(views=views, **others)
        return changed

    def __repr__(self) -> str:
        shapes = ", ".join(f"{name}: {X.shape[1:]}" for name, X in self.views.items())
        return f"Dataset({self.n_samples} samples; {shapes})"


def describe(dataset: Dataset) -> dict[str, Any]:
    """`patterns` counts the samples with each combination of views, the commonest first."""
    mask, names = dataset.mask, list(dataset.views)
    patterns, sizes = np.unique(mask, axis=0, return_counts=True)
    known = dataset.classes >= 0
    labels = [] if dataset.labels is None else dataset.labels[known].tolist()
    return {
        "n_samples": dataset.n_samples,
        "view_names": names,
        "view_dims": [X[0].size for X in dataset.Xs],
        "view_shapes": [list(X.shape[1:]) for X in dataset.Xs],
        "n_classes": dataset.n_classes,
        "n_incomplete": int((~mask.all(axis=1)).sum()),
        "n_unlabelled": int((~known).sum()),
        "class_sizes": {str(label): size for label, size in Counter(labels).most_common()},
        "has_ids": dataset.ids is not None,
        "overlap": (mask.T.astype(np.int64) @ mask).tolist(),
        "patterns": [
            {"views": np.array(names)[patterns[i]].tolist(), "n_samples": int(sizes[i])}
            for i in np.argsort(-sizes, kind="stable")
        ],
        "credit": dataset.credit,
        "notes": list(dataset.notes),
    }
