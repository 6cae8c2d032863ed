"""Which views have anything to do with the others."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import sparse

_NOISE_BELOW = 0.15  # of the relation between the closest two views


def related_views(
    graphs: Sequence[sparse.csr_array], points: Sequence[np.ndarray], mask: np.ndarray
) -> np.ndarray:
    """For each view, False if it is clearly unrelated to all others while two of those are related.

    Two views are related as far as the neighbours in each lie close in the other.
    """
    products, links = np.zeros((2, len(graphs), len(graphs)))
    for view, (own, rows) in enumerate(zip(points, mask.T, strict=True)):
        centred = np.zeros((len(mask), own.shape[1]))
        centred[rows] = (own - own.mean(axis=0)) / math.sqrt(own.var(axis=0).sum())
        for other, graph in enumerate(graphs):
            if other != view:
                products[view, other] = np.vdot(centred, graph @ centred)
                links[view, other] = rows @ (graph @ rows)
    products, links = products + products.T, links + links.T
    measured = links > 0
    links[~measured] = np.inf
    relation, error = products / links, links**-0.5  # Moran's I, and about its standard error
    closest = (relation + error).max(axis=1)
    return ~measured.any(axis=1) | (closest >= _NOISE_BELOW * (relation - error).max())
