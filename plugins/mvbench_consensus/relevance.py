"""Which views are more than noise: those related to others, and those with clusters."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from mvbench._toolkit.common import shared_by_trials
from mvbench.toolkit import unit_rows
from mvbench_consensus.graphs import LEAST_CUT, NEIGHBOURS, diffusion, normalised_cut, ranked_graph
from mvbench_consensus.partition import partition

_CLUSTERED_BELOW = 0.65  # of the cut through a Gaussian cloud
_ROWS_TO_CUT = 500  # among many more, any cloud in few dimensions has a clean cut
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


@shared_by_trials
def has_clusters(points: np.ndarray) -> bool:
    """Whether a view comes apart in two far more cleanly than a Gaussian cloud of its shape.

    Such a view may be the only one to tell some classes apart, and so be related to no other.
    """
    if len(points) <= 2 * NEIGHBOURS:
        return False
    rng = np.random.RandomState(0)
    points = points[rng.permutation(len(points))[:_ROWS_TO_CUT]]
    mean = points.mean(axis=0)
    mixing = rng.standard_normal((len(points), len(points))) / math.sqrt(len(points))
    cloud = unit_rows(mean + mixing @ (points - mean))
    return _cut_in_two(points) < _CLUSTERED_BELOW * _cut_in_two(cloud)


def _cut_in_two(points: np.ndarray) -> float:
    graph = ranked_graph(points, NEIGHBOURS, 2)
    halves = partition(diffusion(graph, 2), 2, np.arange(len(points)))
    return normalised_cut(graph, halves, 2) + LEAST_CUT
