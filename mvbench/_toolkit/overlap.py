"""Whether the samples tie the views together."""

import numpy as np
from scipy.sparse.csgraph import connected_components


def linked(mask: np.ndarray) -> bool:
    """Whether shared samples lead from any view to any other, for a (samples, views) mask.

    If not, nothing says which cluster of one group of views is which cluster of another.
    """
    seen = mask[:, mask.any(axis=0)]
    return bool(connected_components(seen.T @ seen, directed=False)[0] <= 1)
