"""The small datasets that the checks use, shaped to meet a method's needs."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import linear_sum_assignment

from mvbench.data.views import Views
from mvbench.methods.needs import Needs

_N_SAMPLES = 180
_WIDTHS = (24, 18, 30)
_IMAGE: tuple[int, ...] = (1, 28, 28)


@dataclass(frozen=True, eq=False)
class Case:
    """`description` completes the sentence "The method failed on ..."."""

    description: str
    Xs: Views
    classes: np.ndarray

    @property
    def n_clusters(self) -> int:
        return int(self.classes.max()) + 1

    def take(self, rows: np.ndarray, description: str) -> Self:
        return type(self)(description, [X[rows] for X in self.Xs], self.classes[rows])

    def hide(self, n_complete: int, description: str) -> Self:
        """Each sample after the first `n_complete` loses one view, and the rows are shuffled."""
        Xs = [X.copy() for X in self.Xs]
        for number, X in enumerate(Xs):
            X[n_complete + number :: len(Xs)] = np.nan
        order = np.random.RandomState(1).permutation(len(self.classes))
        return type(self)(description, Xs, self.classes).take(order, description)

    def correct(self, labels: np.ndarray) -> np.ndarray:
        """Which samples are right under the best one-to-one matching of clusters to classes."""
        clusters = np.unique(labels, return_inverse=True)[1]
        counts = np.zeros((clusters.max() + 1, self.n_clusters))
        np.add.at(counts, (clusters, self.classes), 1)
        matched, classes = linear_sum_assignment(counts, maximize=True)
        class_of = np.full(len(counts), -1)
        class_of[matched] = classes
        return class_of[clusters] == self.classes


def blobs(needs: Needs, images: bool, n_views: int | None = None) -> Case:
    """Three clusters in random order, far apart in every view. Each is high in its own features."""
    rng = np.random.RandomState(0)
    n_samples, shapes = _sizes(needs, images, n_views)
    classes = rng.permutation(np.arange(n_samples) % 3)
    Xs = []
    for shape in shapes:
        width = int(np.prod(shape))
        centres = rng.permutation(np.arange(width) % 3) == np.arange(3)[:, None]
        if width < 3:
            centres = np.linspace(np.zeros(width), 1, 3)
        X = 0.2 + 0.6 * centres[classes] + 0.04 * rng.standard_normal((n_samples, width))
        Xs.append(X.reshape(n_samples, *shape).astype(np.float32))
    views = "1 view" if len(Xs) == 1 else f"{len(Xs)} views"
    return Case(f"three well-separated clusters in {views}", Xs, classes)


def noise(needs: Needs, images: bool) -> Case:
    """No clusters, so that the labels show every random choice that a method makes."""
    rng = np.random.RandomState(2)
    n_samples, shapes = _sizes(needs, images, None)
    Xs = [rng.random_sample((n_samples, *shape)).astype(np.float32) for shape in shapes]
    return Case("data without clusters", Xs, np.arange(n_samples) % 5)


def _sizes(needs: Needs, images: bool, n_views: int | None) -> tuple[int, list[tuple[int, ...]]]:
    n_views = n_views or min(max(2, needs.min_views), needs.max_views or np.iinfo(int).max)
    n_samples = max(_N_SAMPLES, 2 * needs.min_complete)
    widths = (_WIDTHS[number % len(_WIDTHS)] for number in range(n_views))
    shapes = [_IMAGE if images else (min(width, needs.max_features or width),) for width in widths]
    return min(n_samples, needs.max_samples or n_samples), shapes
