"""Gaussian clusters of any size."""

from collections.abc import Sequence
from types import SimpleNamespace

import numpy as np

from mvbench import Dataset, InputError
from mvbench.readers import check_given_limit
from mvbench.toolkit import check_between, check_integers


def generate(
    n_samples: int = 300,
    n_clusters: int = 3,
    dims: Sequence[int] = (12, 10, 8),
    noise: float = 0.3,
    seed: int = 0,
) -> Dataset:
    """Equal clusters in random order, with a view for each number of features in `dims`.

    In every view the centres are standard normal, and each sample lies round its centre with
    the standard deviation `noise`, independently of its other views.
    """
    given = SimpleNamespace(n_samples=n_samples, n_clusters=n_clusters, noise=noise, seed=seed)
    check_integers(given, n_clusters=1, seed=0)
    check_integers(given, n_samples=n_clusters)
    check_between(given, "seed", 0, 2**32 - 1)
    check_between(given, "noise", 0, 1_000_000)
    if not (isinstance(dims, list | tuple) and dims and all(map(_is_size, dims))):
        raise InputError(f"dims must list each view's size, such as [20, 10], not {dims!r}.")

    check_given_limit(4 * int(n_samples) * int(sum(dims)), "The dataset 'synthetic'")
    rng = np.random.RandomState(seed)
    views = {}
    try:
        labels = rng.permutation(np.arange(n_samples) % n_clusters)
        for number, dim in enumerate(dims, 1):
            centres = rng.standard_normal((n_clusters, dim)).astype(np.float32)
            scatter = rng.normal(0, noise, (n_samples, dim)).astype(np.float32)
            views[f"view{number}"] = centres[labels] + scatter
    except MemoryError:
        raise InputError(
            f"{n_samples:,} samples of {sum(dims):,} features do not fit in memory. "
            "Lower n_samples or dims."
        ) from None
    return Dataset(views, labels)


def _is_size(value: object) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool) and int(value) > 0
