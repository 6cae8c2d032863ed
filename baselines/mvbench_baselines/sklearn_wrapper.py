"""Any clusterer of scikit-learn, on the mean-filled, concatenated views."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import sklearn
from sklearn import cluster, mixture
from sklearn.base import ClusterMixin

from mvbench import InputError, Method, Needs
from mvbench.toolkit import (
    Seed,
    check_choice,
    check_scaling,
    fill_absent,
    observed_means,
    presence,
    private_rng,
)
from mvbench_baselines.shared.wrapping import build, integer_labels

_CLUSTERERS = {
    name: member
    for name, member in vars(cluster).items()
    if isinstance(member, type)
    and issubclass(member, ClusterMixin)
    and member is not cluster.FeatureAgglomeration  # it clusters columns
}
_MIXTURES = {name: getattr(mixture, name) for name in mixture.__all__}
_ESTIMATORS = _CLUSTERERS | _MIXTURES

_LINEAR = ("KMeans", "MiniBatchKMeans", "BisectingKMeans")
_PAIRWISE_NEEDS = Needs(max_samples=10_000)  # the others can hold a number for every pair
_MIXTURE_NEEDS = Needs(max_features=3_000)  # full covariances hold one for every pair of features


class SklearnClusterer(Method):
    """Fill each absent view with its mean, put the views side by side, and run the estimator.

    Samples that the estimator calls noise form one more cluster.

    estimator: the name of a clusterer in `sklearn.cluster`, or of a class in `sklearn.mixture`.
    options: its parameters. The number of clusters and the seed are set for it, if it takes them.
    scaling: of each view; see `mvbench.Method`.
    """

    revision = 2

    def __init__(
        self,
        n_clusters: int = 8,
        random_state: Seed = None,
        *,
        estimator: str = "KMeans",
        options: Mapping[str, Any] | None = None,
        scaling: str = "auto",
    ) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.estimator = estimator
        self.options = options
        self.scaling = scaling

    def fingerprint(self) -> str:
        return f"scikit-learn {sklearn.__version__}"

    def check_params(self) -> None:
        check_choice(self, "estimator", sorted(_ESTIMATORS))
        check_scaling(self)
        model = self._build(None)
        try:
            model.fit(np.empty((0, 1)))
        except ValueError as error:
            # scikit-learn checks parameters before data, and only that error is also a TypeError.
            if isinstance(error, TypeError):
                raise InputError(f"Bad options: {error}") from None

    def fit(self, Xs: Sequence[Any], y: None = None) -> Self:
        views = self.prepare(Xs)
        if self.estimator not in _LINEAR:
            needs = _MIXTURE_NEEDS if self.estimator in _MIXTURES else _PAIRWISE_NEEDS
            needs.check(presence(views), sum(X.shape[1] for X in views), self.n_clusters)
        features = np.hstack(fill_absent(views, observed_means(views)), dtype=np.float64)
        self.estimator_ = self._build(private_rng(self.random_state))
        self.labels_ = integer_labels(self.estimator_.fit_predict(features))
        return self

    def _build(self, rng: np.random.RandomState | None) -> Any:
        size = "n_components" if self.estimator in _MIXTURES else "n_clusters"
        options = self.options if isinstance(self.options, Mapping) else {}
        # AgglomerativeClustering takes a threshold only in place of a number of clusters.
        by_threshold = options.get("distance_threshold") is not None
        given = {size: None if by_threshold else self.n_clusters, "random_state": rng}
        return build(_ESTIMATORS[self.estimator], self.options, given)
