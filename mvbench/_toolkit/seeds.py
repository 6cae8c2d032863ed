"""Random numbers that leave the global generators alone."""

import numpy as np
from sklearn.utils import check_random_state

Seed = int | np.random.RandomState | None


def private_rng(random_state: Seed) -> np.random.RandomState:
    """The generator for a seed. For None, scikit-learn would draw from NumPy's global one."""
    return np.random.RandomState() if random_state is None else check_random_state(random_state)


def draw_seeds(random_state: Seed, count: int) -> list[int]:
    """Independent seeds that any library takes, R too. The first ones do not depend on `count`."""
    return private_rng(random_state).randint(2**31 - 1, size=count).tolist()
