"""What sets the clusters apart: views, features, and the samples between them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from mvbench.clustering.geometry import Geometry
from mvbench.data.dataset import Dataset
from mvbench.data.views import flatten

N_MARKERS = 4
FEATURES_AT_ONCE = 2000


class Marker(NamedTuple):
    feature: str
    effect: float  # the cluster's mean less the others', in standard deviations of the feature


class ViewProfile(NamedTuple):
    name: str
    n_samples: int
    explained: float  # the mean share of a feature's variance that lies between clusters
    agreement: float  # the share of samples that this view alone puts nearest to their cluster
    markers: list[list[Marker]]  # for each cluster


def view_profiles(
    dataset: Dataset, members: np.ndarray, geometry: Geometry
) -> Iterator[ViewProfile]:
    """`members` numbers the clusters from 0."""
    for number, (name, X) in enumerate(zip(dataset.views, flatten(dataset.Xs), strict=True)):
        rows = geometry.mask[:, number]
        own = (members[rows] == np.arange(members.max() + 1)[:, None]).astype(float)
        starts = range(0, X.shape[1], FEATURES_AT_ONCE)
        means = np.hstack([_standard_means(X[rows, s : s + FEATURES_AT_ONCE], own) for s in starts])
        shares = own.mean(axis=1, keepdims=True)
        effects = np.divide(means, 1 - shares, out=np.zeros_like(means), where=shares < 1)
        names = dataset.features.get(name) or [f"feature {at + 1}" for at in range(X.shape[1])]
        markers = [
            [
                Marker(names[at], float(each[at]))
                for at in np.argsort(-abs(each))[:N_MARKERS]
                if each[at]
            ]
            for each in effects
        ]
        distances = _to_centres(geometry.scores[np.ix_(rows, geometry.view_of == number)], own)
        agreement = float((distances.argmin(axis=1) == members[rows]).mean())
        explained = float((shares * means**2).sum(axis=0).mean())
        yield ViewProfile(name, int(rows.sum()), explained, agreement, markers)


def margins(points: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From -1 to 1, how much nearer each sample is to its cluster's centre than to the next.

    And which cluster that next one is.
    """
    distances = _to_centres(
        points, (members == np.arange(members.max() + 1)[:, None]).astype(float)
    )
    rows = np.arange(len(points))
    own = distances[rows, members]
    distances[rows, members] = np.inf
    other = distances.min(axis=1)
    return (other - own) / np.maximum(np.maximum(own, other), 1e-300), distances.argmin(axis=1)


def _standard_means(X: np.ndarray, own: np.ndarray) -> np.ndarray:
    centred = X - X.mean(axis=0, dtype=np.float64)
    spread = centred.std(axis=0)
    return (
        own @ centred / np.maximum(own.sum(axis=1, keepdims=True), 1) / np.where(spread, spread, 1)
    )


def _to_centres(points: np.ndarray, own: np.ndarray) -> np.ndarray:
    sizes = own.sum(axis=1)
    distances = cdist(points, own @ points / np.maximum(sizes, 1)[:, None])
    return np.where(sizes > 0, distances, np.inf)
