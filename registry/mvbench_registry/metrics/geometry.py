"""Scores of a clustering from the data alone.

Distances use only the views that both ends have. Filling absent views instead would make samples
that lack the same view look alike, and reward a clustering of the missingness pattern.
"""

import math

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances

from mvbench._toolkit.common import flatten
from mvbench.toolkit import Views, presence

# The silhouette needs every pairwise distance, so larger data is subsampled.
MAX_SAMPLES = 2000


def silhouette(Xs: Views, predicted: np.ndarray) -> float:
    """Rousseeuw's mean silhouette, from -1 to 1; NaN for a single cluster."""
    rows = np.random.RandomState(0).permutation(len(predicted))[:MAX_SAMPLES]
    members = _members(np.asarray(predicted)[rows])
    if members.shape[1] < 2:
        return math.nan
    views = _standardised([X[rows] for X in Xs])
    distances = _distances(views, views)
    np.fill_diagonal(distances, np.nan)
    to_cluster = _cluster_means(distances, members).T
    own = to_cluster[members]
    nearest = np.fmin.reduce(np.where(members, np.nan, to_cluster), axis=1)
    with np.errstate(invalid="ignore"):
        widths = (nearest - own) / np.maximum(own, nearest)
    # A sample with nothing to be compared with, such as one alone in its cluster, scores 0.
    return float(np.nan_to_num(widths).mean())


def davies_bouldin(Xs: Views, predicted: np.ndarray) -> float:
    """The Davies-Bouldin index, 0 or more; NaN for a single cluster or coinciding centres."""
    members = _members(predicted)
    views = _standardised(Xs)
    centres = [_cluster_means(X, members) for X in views]
    spread = _distances(views, centres).mean(axis=0, where=members)
    separation = _distances(centres, centres)
    np.fill_diagonal(separation, np.nan)
    if (separation == 0).any():
        return math.nan
    return float(np.fmax.reduce((spread[:, None] + spread) / separation, axis=1).mean())


def _members(predicted: np.ndarray) -> np.ndarray:
    """(samples, clusters) booleans."""
    return np.asarray(predicted)[:, None] == np.unique(predicted)


def _cluster_means(values: np.ndarray, members: np.ndarray) -> np.ndarray:
    """(clusters, columns): the mean over each cluster's rows, leaving out NaN."""
    weights = members.T.astype(np.float64)
    with np.errstate(invalid="ignore"):
        return (weights @ np.nan_to_num(values)) / (weights @ ~np.isnan(values))


def _standardised(Xs: Views) -> Views:
    """Vectors in which a view's features count equally, and each view has total variance 1."""
    views = []
    for X, rows, original in zip(flatten(Xs), presence(Xs).T, Xs, strict=True):
        X = X.astype(np.float64)
        if rows.any():
            X -= X[rows].mean(axis=0)
            if original.ndim == 2:  # the pixels of an image already share a scale
                spread = X[rows].std(axis=0)
                X /= np.where(spread > 0, spread, 1)
            X /= math.sqrt(X[rows].var(axis=0).sum()) or 1
        views.append(X)
    return views


def _distances(these: Views, those: Views) -> np.ndarray:
    """Root mean square of the distances in the views that a pair shares; NaN if it shares none."""
    here, there = presence(these), presence(those)
    total = np.zeros((len(here), len(there)))
    for A, B, in_a, in_b in zip(these, those, here.T, there.T, strict=True):
        squared = euclidean_distances(np.nan_to_num(A), np.nan_to_num(B), squared=True)
        np.add(total, squared, out=total, where=np.outer(in_a, in_b))
    with np.errstate(invalid="ignore"):
        return np.sqrt(total / (here.astype(np.float64) @ there.T))
