"""From an embedding to labels."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from mvbench.toolkit import fit_kmeans

_WARD_ROWS = 1000  # Ward's method is quadratic
_WARD_ROWS_PER_CLUSTER = 20


def partition(embedding: np.ndarray, n_clusters: int, rows: np.ndarray) -> np.ndarray:
    """Every row's label, from k-means on `rows`, started from Ward's clusters of the first ones.

    Random starts tend to split one class and join two others, the more so with many classes.
    """
    first = embedding[rows[: max(_WARD_ROWS, _WARD_ROWS_PER_CLUSTER * n_clusters)]]
    start = fcluster(linkage(first, "ward"), n_clusters, "maxclust")
    centres = np.array([first[start == cluster].mean(axis=0) for cluster in np.unique(start)])
    kmeans = fit_kmeans(embedding[rows], len(centres), 0, n_init=1, init=centres)
    return kmeans.predict(embedding)
