"""The optional base class of a method, and the scalings that its `prepare` applies.

A scaling, like the reduction of a wide view, is fitted on the view's observed rows only.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.decomposition import PCA
from sklearn.utils.extmath import randomized_svd
from sklearn.utils.validation import check_is_fitted

from mvbench.data.views import Views, as_csr, check_views, dense, flatten, n_features, presence
from mvbench.errors import InputError, unknown
from mvbench.methods.needs import Needs, dense_views, method_views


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
        With any of these three, a view too large to be made dense reaches `fit` as a sparse array.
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
    _scalers: "list[Scaler | Reduction]"

    @property
    def takes_sparse(self) -> bool:
        return self.scaling in tuple(_REDUCING)

    def check_params(self) -> None:
        """Raise InputError for a parameter out of range. Called before any work starts."""

    def prepare(self, Xs: Sequence[Any], *, reset: bool = True) -> Views:
        """Validated, scaled copies of the views.

        In `fit`, this also checks parameters and needs and fits the scaling. In `predict` and
        its like, pass `reset=False` to apply the scaling that was fitted.
        """
        views = method_views(self, check_views(Xs))
        views = views if self.takes_images else flatten(views)
        shapes = [X.shape[1:] for X in views]
        if reset:
            if not isinstance(self.n_clusters, Integral) or self.n_clusters < 2:
                raise InputError(f"n_clusters must be 2 or more, not {self.n_clusters!r}.")
            self.check_params()
            mask = presence(views)
            self.needs.check(mask, max(map(n_features, views)), self.n_clusters)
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
        return [
            scale(X) if isinstance(scale, Reduction) else scale(*dense_views([X]))
            for scale, X in zip(self._scalers, views, strict=True)
        ]

    def fit_predict(self, Xs: Sequence[Any], y: None = None) -> np.ndarray:
        return self.fit(Xs).labels_


_SPARSE_BELOW = 0.25  # the share of a typical row's entries that are not zero
_COUNTS_BELOW = 0.1  # the same share, but low enough to leave out the pixels of handwriting
_MEASURED_ABOVE = 0.9  # the share of a column's entries that are not zero
_WILD_ABOVE = 30  # times a typical row's distance from the middle of the view
_LEAST_SPREAD = 1e-3  # as a share of the first component's; less is float32 rounding
_ROWS_AT_ONCE = 256


class _Rule(NamedTuple):
    """The widths above which a view is reduced, and how a narrower one is scaled."""

    counts: int
    measurements: int
    otherwise: str


_REDUCING = {
    "reduced": _Rule(100, 100, "minmax"),
    "reduced-standard": _Rule(100, 100, "standard"),
    # Leaves every dataset of the DSIMVC and DSMVC papers as their authors feed it.
    "reduced-widest": _Rule(500, 5000, "minmax"),
}
SCALINGS = ("auto", "none", "minmax", "standard", *_REDUCING)


def fit_scaling(observed: np.ndarray, scaling: str, n_clusters: int) -> "Scaler | Reduction":
    if scaling not in SCALINGS:
        raise unknown("scaling", scaling, SCALINGS)
    if (rule := _REDUCING.get(scaling)) is None:
        return Scaler.fit(observed, scaling)
    if sparse.issparse(observed):
        return Reduction.fit_sparse(observed, n_components(observed.shape[0], n_clusters))
    if observed.ndim == 2 and len(observed):
        counts = is_sparse(observed, _COUNTS_BELOW)
        if observed.shape[1] > (rule.counts if counts else rule.measurements):
            observed = observed if counts else _without_wild_rows(observed)
            weigh = TfIdf.fit(observed) if counts else Scaler.fit(observed, "minmax")
            return Reduction.fit(observed, weigh, n_components(len(observed), n_clusters))
    return Scaler.fit(observed, rule.otherwise)


def n_components(n_rows: int, n_clusters: int) -> int:
    """Enough to hold the clusters, but few beside the rows.

    Given more, a network pairs the views of each sample by their noise, and learns no clusters.
    """
    return max(2 * n_clusters, min(max(n_rows // 40, 10), 50))


def _without_wild_rows(observed: np.ndarray) -> np.ndarray:
    """One row of 9999s would take the whole of each feature's range, and the first component."""
    X = Scaler.fit(observed, "minmax")(observed)
    X -= np.median(X, axis=0)
    distances = np.abs(X, out=X).mean(axis=1)
    # The upper quartile, since over half of the rows may be one fill.
    typical = np.quantile(distances, 0.75)
    return observed[distances <= _WILD_ABOVE * typical] if typical else observed


@dataclass(frozen=True)
class Scaler:
    """One view's affine map, after which a sparse view's rows may be brought to unit length.

    Absent rows stay NaN, and a constant feature becomes zero.
    """

    offset: np.ndarray
    spread: np.ndarray
    unit_rows: bool = False

    @classmethod
    def fit(cls, observed: np.ndarray, scaling: str) -> "Scaler":
        if scaling == "none" or not len(observed):
            return cls(np.zeros(1, np.float32), np.ones(1, np.float32))
        # The pixels of an image share one scale, or a convolution would see them distorted.
        axis = 0 if observed.ndim == 2 else None
        if scaling == "standard":
            offset, spread = observed.mean(axis, np.float64), observed.std(axis, np.float64)
        else:
            offset, spread = observed.min(axis), np.ptp(observed, axis)
        spread = np.where(spread > 0, spread, 1)
        sparse = scaling == "auto" and observed.ndim == 2 and is_sparse(observed)
        if sparse:
            # Counts share a unit, and scaling each would make a rare word as loud as a common
            # one. A column that is hardly ever zero, such as an age among indicators, is no count.
            measured = np.count_nonzero(observed, axis=0) > _MEASURED_ABOVE * len(observed)
            offset, spread = np.where(measured, offset, 0), np.where(measured, spread, 1)
        return cls(np.asarray(offset, np.float32), spread.astype(np.float32), sparse)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        X = (X - self.offset) / self.spread
        return _to_unit_rows(X) if self.unit_rows else X


@dataclass(frozen=True)
class TfIdf:
    """Square roots of counts, times weights that favour rare words, in rows of unit length."""

    measurements: Scaler  # brings a column that is no count to [0, 1]
    weights: np.ndarray

    @classmethod
    def fit(cls, observed: np.ndarray) -> "TfIdf":
        measurements = replace(Scaler.fit(observed, "auto"), unit_rows=False)
        return cls(measurements, _idf(np.count_nonzero(observed, axis=0), len(observed)))

    def __call__(self, X: np.ndarray) -> np.ndarray:
        X = self.measurements(X)
        np.copysign(np.sqrt(np.abs(X)), X, out=X)
        X *= self.weights
        return _to_unit_rows(X)


@dataclass(frozen=True)
class SparseTfIdf:
    """The same for a sparse array, where a column that is no count is scaled but not shifted."""

    weights: np.ndarray

    @classmethod
    def fit(cls, observed: Any) -> "SparseTfIdf":
        counts = observed.count_nonzero(axis=0)
        weights = _idf(counts, observed.shape[0])
        measured = np.flatnonzero(counts > _MEASURED_ABOVE * observed.shape[0])
        weights[measured] /= np.sqrt(abs(observed[:, measured]).max(axis=0).toarray())
        return cls(weights)

    def __call__(self, X: Any) -> Any:
        X = as_csr(X).copy()
        X.data = np.copysign(np.sqrt(np.abs(X.data)), X.data) * self.weights[X.indices]
        lengths = np.sqrt(X.power(2, np.float64).sum(axis=1))
        X.data /= np.where(lengths > 0, lengths, 1).astype(np.float32).repeat(np.diff(X.indptr))
        return X


def _idf(counts: np.ndarray, n_rows: int) -> np.ndarray:
    """`counts` are each column's entries that are not zero."""
    return np.where(counts > 0, np.log1p(n_rows / counts.clip(min=1)), 0).astype(np.float32)


@dataclass(frozen=True)
class Reduction:
    """The direction of each weighted row in the leading principal components.

    Its entries have a mean square of one, which is what a network's first layer is drawn for.
    Absent rows stay NaN, and a constant view becomes one column of zeros.
    """

    weigh: Scaler | TfIdf | SparseTfIdf
    mean: np.ndarray
    axes: np.ndarray  # (features, components)
    least_length: float = 0  # a row at the mean, such as a filled one, has no direction

    @classmethod
    def fit(cls, observed: np.ndarray, weigh: Scaler | TfIdf, most: int) -> "Reduction":
        X = weigh(observed)
        mean = X.mean(axis=0, dtype=np.float64).astype(np.float32)
        X -= mean
        if not X.any():
            return cls(weigh, mean, np.zeros((len(mean), 1), np.float32))
        # One seed for all, so that every method and repeat is given the same view of the same rows.
        _, spreads, axes = randomized_svd(X, min(most, *X.shape), random_state=0)
        least = _LEAST_SPREAD * float(spreads[0])
        return cls(weigh, mean, axes[spreads > least].T, least / len(X) ** 0.5)

    @classmethod
    def fit_sparse(cls, observed: Any, most: int) -> "Reduction":
        """The view is taken for counts. It is centred implicitly, so that it stays sparse."""
        n_rows, width = observed.shape
        weigh = SparseTfIdf.fit(observed)
        X = weigh(observed)
        if n_rows < 2 or not (X[1:] != X[:-1]).nnz:
            return cls(weigh, np.zeros(width, np.float32), np.zeros((width, 1), np.float32))
        # The last axes lie in noise, where full precision would take many times as long.
        pca = PCA(min(most, n_rows - 1, width - 1), tol=0.1, random_state=0, svd_solver="arpack")
        spreads = pca.fit(X).singular_values_
        least = _LEAST_SPREAD * float(spreads[0])
        return cls(weigh, pca.mean_, pca.components_[spreads > least].T, least / n_rows**0.5)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        directions = _to_unit_rows(self._scores(X), self.least_length)
        return directions * np.float32(np.sqrt(self.axes.shape[1]))

    def _scores(self, X: np.ndarray) -> np.ndarray:
        if isinstance(self.weigh, SparseTfIdf):
            return np.asarray(self.weigh(X) @ self.axes - self.mean @ self.axes)
        if sparse.issparse(X):  # the fit was to a part of it, small enough to be dense
            starts = range(0, X.shape[0], _ROWS_AT_ONCE)
            return np.vstack([self._scores(dense(X[at : at + _ROWS_AT_ONCE])) for at in starts])
        X = self.weigh(X)
        X -= self.mean
        return np.asarray(X @ self.axes)


def _to_unit_rows(X: np.ndarray, least_length: float = 0) -> np.ndarray:
    """In place. A row that is no longer than `least_length` stays as it is."""
    lengths = np.sqrt(np.einsum("ij,ij->i", X, X, dtype=np.float64))
    X /= np.where(lengths > least_length, lengths, 1)[:, None]
    return X


def is_sparse(observed: np.ndarray, below: float = _SPARSE_BELOW) -> bool:
    """Whether the median row, empty ones apart, is mostly zeros.

    A share of all entries would be misled by filled rows: means are dense, and zeros are empty.
    """
    counts = np.count_nonzero(observed, axis=1)
    counts = counts[counts > 0]
    return bool(counts.size and np.median(counts) < below * observed.shape[1])
