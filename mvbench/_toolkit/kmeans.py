"""The k-means that turns features or an embedding into labels."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from mvbench._toolkit.scaling import unit_rows
from mvbench._toolkit.seeds import Seed, private_rng


def fit_kmeans(X: np.ndarray, n_clusters: int, random_state: Seed, n_init: int = 10) -> KMeans:
    """The best of `n_init` k-means++ starts, by inertia."""
    return _fitted(KMeans(n_clusters, n_init=n_init, random_state=private_rng(random_state)), X)


def continue_kmeans(X: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Lloyd's steps from these clusters, numbered from 0, which keep their numbers."""
    used = np.unique(labels)
    centres = np.stack([X[labels == cluster].mean(axis=0) for cluster in used])
    return used[_fitted(KMeans(len(used), init=centres, n_init=1, random_state=0), X).labels_]


def _fitted(model: KMeans, X: np.ndarray) -> KMeans:
    with warnings.catch_warnings():
        # Filled rows coincide, which can leave fewer distinct points than clusters.
        warnings.simplefilter("ignore", ConvergenceWarning)
        return model.fit(X)


def cluster_embedding(
    H: np.ndarray, n_clusters: int, random_state: Seed, n_init: int = 10
) -> np.ndarray:
    """The usual read-out of a spectral embedding: k-means on its rows at unit length."""
    return fit_kmeans(unit_rows(H), n_clusters, random_state, n_init).labels_
