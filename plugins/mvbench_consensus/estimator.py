"""The method: candidate partitions, the one that the views agree on most, and its classifier."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from mvbench import Method, Unsuitable
from mvbench._toolkit.overlap import linked
from mvbench._toolkit.params import SCALINGS, check_choice, check_integers
from mvbench._toolkit.seeds import Seed, private_rng
from mvbench._toolkit.views import Views, presence
from mvbench_consensus.embeddings import fusions
from mvbench_consensus.evidence import KERNEL_RIDGE, LINEAR_RIDGE, judge, probabilities
from mvbench_consensus.features import kernel_basis, linear_basis
from mvbench_consensus.partition import partition
from mvbench_consensus.sampling import Training

_ROWS_AT_ONCE = 10_000


class Consensus(Method):
    """Fuse the views in several ways, and keep the partition that they agree on most.

    scaling: "robust", the method's own rule, or any scaling that all methods share.
    max_samples: the clusters are learnt from at most so many samples, and the rest are assigned.
    """

    revision = 1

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
        self.check_params()
        robust = self.scaling == "robust"
        # `prepare` knows only the shared scalings, so a twin without ours runs it.
        self._twin = clone(self).set_params(scaling="none" if robust else self.scaling)
        views = self._twin.prepare(Xs)
        n_clusters, rng = int(self.n_clusters), private_rng(self.random_state)
        training = Training.draw(views, self.max_samples, robust, rng)
        rows, mask, points = training.rows, training.mask, training.points
        self._spheres = dict(zip(training.views, training.spheres, strict=True))
        if not linked(mask):
            raise Unsuitable("Some views share no sample with the rest.")
        linear = [linear_basis(own) for own in points]
        self._bases = [kernel_basis(own, n_clusters, rng) for own in points]
        embeddings = fusions(points, linear, mask, n_clusters)
        embeddings["all"] = np.hstack(list(embeddings.values()))
        order = rng.permutation(len(rows))
        candidates = [partition(each, n_clusters, order) for each in embeddings.values()]
        labels = max(
            candidates,
            key=lambda labels: (
                judge(linear, mask, labels, LINEAR_RIDGE).agreement
                + judge(self._bases, mask, labels, KERNEL_RIDGE).agreement
            ),
        )
        labels = judge(self._bases, mask, labels, KERNEL_RIDGE).joint.argmax(axis=1)
        self._verdict = judge(self._bases, mask, labels, KERNEL_RIDGE)
        chances = self._probabilities(views)
        self.labels_, self.confidence_ = chances.argmax(axis=1), chances.max(axis=1)
        return self

    def predict(self, Xs: Sequence[Any]) -> np.ndarray:
        check_is_fitted(self, "labels_")
        return self._probabilities(self._twin.prepare(Xs, reset=False)).argmax(axis=1)

    def _probabilities(self, views: Views) -> np.ndarray:
        mask = presence(views)
        joint = np.tile(self._verdict.log_shares, (len(mask), 1))
        parts = zip(self._spheres.items(), self._bases, self._verdict.classifiers, strict=True)
        for (view, sphere), basis, classifier in parts:
            present = np.flatnonzero(mask[:, view])
            for start in range(0, len(present), _ROWS_AT_ONCE):
                rows = present[start : start + _ROWS_AT_ONCE]
                joint[rows] += classifier(basis(sphere(views[view][rows])))
        return probabilities(joint)
