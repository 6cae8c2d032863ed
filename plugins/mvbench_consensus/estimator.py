"""The method: six partitions, their vote, and the classifiers of its result."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from mvbench import InputError, Method, Unsuitable
from mvbench._toolkit.common import SCALINGS, shared_by_trials
from mvbench.toolkit import Seed, Views, check_choice, check_integers, linked, presence, private_rng
from mvbench_consensus.candidates import candidates
from mvbench_consensus.evidence import KERNEL_RIDGE, judge
from mvbench_consensus.graphs import NEIGHBOURS, Fused, view_graphs
from mvbench_consensus.relevance import has_clusters, related_views
from mvbench_consensus.training import Training
from mvbench_consensus.vote import combine

_ROWS_AT_ONCE = 10_000


class Consensus(Method):
    """Fuse the views in six ways, and let the partitions vote, each by how well it holds up.

    scaling: "robust", the method's own rule, or one of the scalings that all methods share.
    max_samples: the clusters are learnt from at most so many samples, and the rest are assigned.

    After `fit`, `confidence_` is the probability that a sample's views give to its label,
    `views_` numbers the views that were used, and `merits_` has each candidate's score by name.
    """

    revision = 2

    def __init__(
        self,
        n_clusters: int = 8,
        random_state: Seed = None,
        *,
        scaling: str = "robust",
        max_samples: int = 10_000,
    ) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.scaling = scaling
        self.max_samples = max_samples

    def check_params(self) -> None:
        check_choice(self, "scaling", ("robust", *SCALINGS))
        check_integers(self, max_samples=100)

    def fit(self, Xs: Sequence[Any], y: None = None) -> Self:
        robust = self.scaling == "robust"
        # `prepare` knows only the shared scalings, so a twin without ours runs it.
        self._twin = clone(self).set_params(scaling="none" if robust else self.scaling)
        views = self._twin.prepare(Xs)
        n_clusters, rng = int(self.n_clusters), private_rng(self.random_state)
        if n_clusters > self.max_samples:
            raise InputError(f"max_samples must be at least the {n_clusters} clusters.")
        drawn = shared_by_trials(Training.draw)(views, self.max_samples, robust, rng)
        training, graphs = _without_noise(drawn, n_clusters)
        mask = training.mask
        _check_enough(mask, n_clusters)
        fused = Fused.of(graphs, training.points, mask, n_clusters)

        linear, kernel = training.linear_bases(), training.kernel_bases(n_clusters, rng)
        found = candidates(fused, linear, mask, n_clusters, rng)
        labels, self.merits_ = combine(found, kernel, linear, fused, mask, n_clusters)
        final = judge(kernel, mask, labels, KERNEL_RIDGE, to_assign=True)

        self.views_ = training.views
        self._log_shares = final.log_shares
        self._readers = list(
            zip(training.views, training.spheres, kernel, final.classifiers, strict=True)
        )
        chances = self._probabilities(views)
        self.labels_ = chances.argmax(axis=1)
        # A classifier is too sure of the samples that it learnt from.
        chances[training.rows] = softmax(final.joint, axis=1)
        self.confidence_ = chances[np.arange(len(chances)), self.labels_]
        return self

    def predict(self, Xs: Sequence[Any]) -> np.ndarray:
        """The likeliest cluster, from whichever views a sample has."""
        return self.predict_proba(Xs).argmax(axis=1)

    def predict_proba(self, Xs: Sequence[Any]) -> np.ndarray:
        """(samples, clusters) probabilities. A row's largest is a new sample's confidence."""
        check_is_fitted(self, "labels_")
        return self._probabilities(self._twin.prepare(Xs, reset=False))

    def _probabilities(self, views: Views) -> np.ndarray:
        mask = presence(views)
        joint = np.tile(self._log_shares, (len(mask), 1))
        for view, sphere, basis, classifier in self._readers:
            present = np.flatnonzero(mask[:, view])
            for start in range(0, len(present), _ROWS_AT_ONCE):
                rows = present[start : start + _ROWS_AT_ONCE]
                joint[rows] += classifier(basis(sphere(views[view][rows])))
        return softmax(joint, axis=1)


def _without_noise(training: Training, n_clusters: int) -> tuple[Training, list[sparse.csr_array]]:
    """The views that are related to others or have clusters of their own, and their graphs."""
    graphs = view_graphs(training.points, training.mask, NEIGHBOURS, n_clusters)
    related = related_views(graphs, training.points, training.mask)
    wanted = [
        bool(is_related) or has_clusters(points)
        for is_related, points in zip(related, training.points, strict=True)
    ]
    if not all(wanted):
        training = training.keep(wanted)
        graphs = view_graphs(training.points, training.mask, NEIGHBOURS, n_clusters)
    return training, graphs


def _check_enough(mask: np.ndarray, n_clusters: int) -> None:
    if not linked(mask):
        raise Unsuitable(
            "Some views share no sample with the rest, so their clusters cannot be matched. "
            "Leave them out, or check that the sample ids agree between the views."
        )
    if len(mask) < n_clusters:
        raise Unsuitable(
            f"Only {len(mask)} samples have a view that tells samples apart, which is too few "
            f"for {n_clusters} clusters."
        )
