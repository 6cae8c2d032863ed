"""What a method's author needs: masks and fills, parameter checks, seeds, components and k-means.

It imports neither torch nor faiss, and scikit-learn only where it is used, as datasets and
protocols need none of it. As with a method's own code, an edit here refits its cells.
"""

import math
import warnings
from collections.abc import Collection
from numbers import Integral, Real
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse.csgraph import connected_components

from mvbench._toolkit.algebra import (
    Components,
    directions,
    pairwise_covariance,
    top_eigenpairs,
    unit_rows,
)
from mvbench.data.views import Views, fill_absent, observed_means, presence
from mvbench.errors import InputError

if TYPE_CHECKING:
    from sklearn.cluster import KMeans

__all__ = [
    "Components",
    "Seed",
    "Views",
    "check_between",
    "check_choice",
    "check_integers",
    "check_positive",
    "check_scaling",
    "directions",
    "draw_seeds",
    "fill_absent",
    "fit_kmeans",
    "linked",
    "observed_means",
    "pairwise_covariance",
    "presence",
    "private_rng",
    "top_eigenpairs",
    "unit_rows",
]

Seed = int | np.random.RandomState | None


def linked(mask: np.ndarray) -> bool:
    """Return whether all views are connected through samples that they share.

    Two views are connected if a sample has both, or if a chain of such views joins them. Without a
    connection, nothing shows which cluster in one view matches which cluster in the other. A view
    that no sample has is ignored.

    mask: a boolean array of shape (samples, views), as `presence` returns it.
    """
    seen = mask[:, mask.any(axis=0)]
    return bool(connected_components(seen.T @ seen, directed=False)[0] <= 1)


def check_integers(method: object, **minimums: int) -> None:
    """Raise InputError unless each named parameter of `method` is a large enough whole number.

    Give each parameter's minimum as a keyword, as in `check_integers(self, n_init=1)`.
    """
    for name, least in minimums.items():
        value = getattr(method, name)
        if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
            raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}.")


def check_positive(method: object, *names: str) -> None:
    """Raise InputError unless each named parameter of `method` is a finite number above 0.

    For example, `check_positive(self, "ridge")` checks `self.ridge`.
    """
    for name in names:
        value = getattr(method, name)
        if not isinstance(value, Real) or not 0 < float(value) < math.inf:
            raise InputError(f"{name} must be a number above 0, not {value!r}.")


def check_between(method: object, name: str, low: float, high: float = math.inf) -> None:
    """Raise InputError unless the parameter `name` of `method` is a finite number in a range.

    The range runs from `low` to `high`, and includes both ends.
    """
    value = getattr(method, name)
    if not (isinstance(value, Real) and math.isfinite(value) and low <= float(value) <= high):
        bounds = f"{low} or more" if high == math.inf else f"from {low} to {high}"
        raise InputError(f"{name} must be a number, {bounds}, not {value!r}.")


def check_choice(method: object, name: str, choices: Collection[object]) -> None:
    """Raise InputError unless the parameter `name` of `method` is one of `choices`."""
    value = getattr(method, name)
    if value not in tuple(choices):
        listing = ", ".join(map(repr, choices))
        raise InputError(f"{name} must be one of {listing}, not {value!r}.")


def check_scaling(method: object, name: str = "scaling") -> None:
    """Raise InputError unless the parameter `name` of `method` is a known scaling.

    The known scalings are those that `Method.prepare` can apply, such as "minmax".
    """
    from mvbench.methods.base import SCALINGS

    check_choice(method, name, SCALINGS)


def private_rng(random_state: Seed) -> np.random.RandomState:
    """Return a NumPy RandomState, without falling back on NumPy's global generator.

    random_state: a whole number to use as the seed, a RandomState to return as it is, or None for a
        new, unseeded generator.
    """
    from sklearn.utils import check_random_state

    return np.random.RandomState() if random_state is None else check_random_state(random_state)


def draw_seeds(random_state: Seed, count: int) -> list[int]:
    """Return a list of `count` independent seeds, derived from `random_state`.

    The seeds are below 2**31 - 1, so that any library accepts them, including R. Asking for more
    seeds does not change the first ones.
    """
    return private_rng(random_state).randint(2**31 - 1, size=count).tolist()


def fit_kmeans(
    X: np.ndarray,
    n_clusters: int,
    random_state: Seed,
    n_init: int = 10,
    *,
    init: str | np.ndarray = "k-means++",
) -> "KMeans":
    """Fit scikit-learn's KMeans to the rows of `X`, and return the fitted model.

    n_init: the number of starts. The start with the lowest inertia is kept.
    init: how the centres start. To start from your own centres, pass them here, with `n_init=1`.
    """
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    model = KMeans(n_clusters, init=init, n_init=n_init, random_state=private_rng(random_state))
    # Filled rows coincide, which can leave fewer distinct points than clusters.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return model.fit(X)
