import numpy as np
from scipy.optimize import linear_sum_assignment


def blobs(n_samples=150, dims=(8, 6), n_clusters=3, missing=0.0, noise=0.3, seed=0):
    """Easy clusters in random order, as (Xs, labels). A share `missing` lacks one view."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(n_samples) % n_clusters)
    Xs = []
    for dim in dims:
        centres = 2 * rng.normal(size=(n_clusters, dim))
        Xs.append((centres[labels] + noise * rng.normal(size=(n_samples, dim))).astype("float32"))
    for row in rng.permutation(n_samples)[: int(missing * n_samples)]:
        Xs[rng.integers(len(dims))][row] = np.nan
    return Xs, labels


def accuracy(truth, predicted):
    counts = np.zeros((truth.max() + 1, predicted.max() + 1))
    np.add.at(counts, (truth, predicted), 1)
    return counts[linear_sum_assignment(-counts)].sum() / len(truth)
