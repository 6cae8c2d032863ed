"""What the late-fusion methods share: a relaxed partition per view, and how to align them."""

from typing import NamedTuple

import numpy as np

from mvbench._toolkit.algebra import fix_signs, polar
from mvbench._toolkit.common import shared_by_trials
from mvbench.toolkit import Seed, Views, fit_kmeans, presence, top_eigenpairs, unit_rows
from mvbench_baselines.shared.kernels import varying, view_kernel

MAX_ITERATIONS = 101
# The authors of the late-fusion methods search 2^-15 to 2^15, and find their best near 1.
PRIOR_WEIGHTS = tuple(2.0**power for power in (-15, -6, -3, -2, -1, 0, 1, 2, 3, 6, 15))
_LEAST_SHARE = 1e-9  # of a kernel's first eigenvalue; less is rounding


class Partitions(NamedTuple):
    bases: np.ndarray  # H_v, (views, samples, clusters), zero where the view is absent
    prior: np.ndarray  # H_0, (samples, clusters), from the sum of the zero-padded kernels
    absent: np.ndarray  # (views, samples) booleans


@shared_by_trials
def base_partitions(views: Views, n_clusters: int) -> Partitions:
    """The top eigenvectors of each view's kernel and of their sum. Holds two kernels at a time."""
    views = varying(views)
    present = presence(views).T
    n = present.shape[1]
    bases, total = np.zeros((len(views), n, n_clusters)), np.zeros((n, n))
    for X, rows, base in zip(views, present, bases, strict=True):
        base[rows] = _add_kernel(X[rows], np.flatnonzero(rows), total, n_clusters)
    return Partitions(bases, _partition(total, n_clusters), ~present)


def _add_kernel(X: np.ndarray, rows: np.ndarray, total: np.ndarray, k: int) -> np.ndarray:
    kernel = view_kernel(X)
    for row, values in zip(rows, kernel, strict=True):  # all at once would copy the kernel
        total[row][rows] += values
    return _partition(kernel, k)


def _partition(kernel: np.ndarray, k: int) -> np.ndarray:
    """The top k eigenvectors. Beyond the kernel's rank they would be arbitrary, and are zero."""
    values, vectors = top_eigenpairs(kernel, min(k, len(kernel)))
    vectors *= values > _LEAST_SHARE * values[0]
    return np.pad(vectors, ((0, 0), (0, k - len(values))))


def unaligned(bases: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The start: every rotation W_v the identity, and equal weights of unit length."""
    n_views, _, k = bases.shape
    return np.tile(np.eye(k), (n_views, 1, 1)), np.full(n_views, n_views**-0.5)


def fuse(bases: np.ndarray, rotations: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The sum of w_v H_v W_v."""
    return np.tensordot(weights, bases @ rotations, axes=1)


def best_weights(bases: np.ndarray, rotations: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The w >= 0 of unit length that maximises tr(target' fuse(...))."""
    agreements = np.tensordot(bases @ rotations, target).clip(min=0)
    return unit_rows(agreements[None])[0]


def first_directions(prior: np.ndarray, random_state: Seed, *, aligned: bool = False) -> np.ndarray:
    """The first orthogonal C, a row per cluster, from k-means on the prior partition.

    The released code takes the centres' left singular vectors, which do not point at the centres.
    """
    centres = fit_kmeans(unit_rows(prior), prior.shape[1], random_state, 30).cluster_centers_
    return polar(centres) if aligned else fix_signs(np.linalg.svd(centres)[0])


def cluster_sums(labels: np.ndarray, X: np.ndarray) -> np.ndarray:
    """Y'X for the one-hot Y of the labels, where X has a column per cluster."""
    k = X.shape[1]
    return np.column_stack([np.bincount(labels, column, minlength=k) for column in X.T])
