"""The optional base class of a method."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted

from mvbench.data.views import Views, check_views, flatten, presence
from mvbench.errors import InputError
from mvbench.methods.needs import Needs
from mvbench.methods.scaling import Reduction, Scaler, fit_scaling


class Method(ClusterMixin, BaseEstimator):
    """A scikit-learn clusterer of a list of views, with its scaling and needs on the class.

    A subclass stores `n_clusters`, `random_state` and its own parameters in `__init__`, starts
    `fit(Xs)` with `Xs = self.prepare(Xs)`, and sets `labels_`. It may also offer:

    scaling: on the class or as a parameter; `prepare` fits it on each view's observed rows.
        "minmax" and "standard" scale each feature. "auto" is "minmax" for a dense view, and
        brings the rows of a sparse one, such as word counts, to unit length. "reduced" turns a
        view of over 100 features into a few principal components, after tf-idf weights if it holds
        counts, and is "minmax" for a narrower view; "reduced-standard" is "standard" there.
        "reduced-widest" reduces only counts of over 500 features, and other views of over 5,000.
    revision: a whole number on the class, raised whenever its labels are meant to change.
    search_space: on the class, for `--tune`: each parameter's list of values, or its range, as
        {"low": 0.01, "high": 10, "log": True}.
    predict(Xs), transform(Xs): labels and features of new samples.
    risk(Xs): its own objective on complete samples, in fixed batches; lower is better.
    curves_: name to one number per step. A NaN in one whose name holds "loss" fails the cell.
    alternatives_: name to another labeling, from which an oracle picks by the true labels.
    """

    needs: Needs = Needs()
    scaling: str = "none"
    takes_images: bool = False  # otherwise images arrive flattened
    oracle: bool = False  # true for a method that is defined by a choice made with labels
    risk_margin: float = 0.01  # a rise in risk that does not matter
    risk_across_views: bool = False  # whether risks on different sets of views can be compared

    search_space: Mapping[str, Any]
    n_clusters: int
    labels_: np.ndarray
    view_shapes_: list[tuple[int, ...]]
    _scalers: list[Scaler | Reduction]

    def check_params(self) -> None:
        """Raise InputError for a parameter out of range. Called before any work starts."""

    def prepare(self, Xs: Sequence[Any], *, reset: bool = True) -> Views:
        """Validated, scaled copies of the views.

        In `fit`, this also checks parameters and needs and fits the scaling. In `predict` and
        its like, pass `reset=False` to apply the scaling that was fitted.
        """
        views = check_views(Xs)
        views = views if self.takes_images else flatten(views)
        shapes = [X.shape[1:] for X in views]
        if reset:
            if not isinstance(self.n_clusters, Integral) or self.n_clusters < 2:
                raise InputError(f"n_clusters must be 2 or more, not {self.n_clusters!r}.")
            self.check_params()
            mask = presence(views)
            self.needs.check(mask, max(X[0].size for X in views), self.n_clusters)
            self._scalers = [
                fit_scaling(X[rows], self.scaling, self.n_clusters)
                for X, rows in zip(views, mask.T, strict=True)
            ]
            self.view_shapes_ = shapes
        check_is_fitted(self, "view_shapes_")
        if shapes != self.view_shapes_:
            raise InputError(
                f"The views have shapes {shapes}, but were {self.view_shapes_} in fit."
            )
        return [scale(X) for scale, X in zip(self._scalers, views, strict=True)]

    def fit_predict(self, Xs: Sequence[Any], y: None = None) -> np.ndarray:
        return self.fit(Xs).labels_
