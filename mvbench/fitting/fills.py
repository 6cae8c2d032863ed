"""The fills through which a method for complete data can meet incomplete data."""

import numpy as np

from mvbench.data.views import Views, fill_absent, observed_means


def filled(Xs: Views, fill: str | None, training: np.ndarray) -> Views:
    """The views with absent rows filled. Means are taken over the `training` rows alone."""
    if fill is None:
        return Xs
    if fill == "mean":
        return fill_absent(Xs, observed_means([X[training] for X in Xs]))
    return fill_absent(Xs, [np.zeros(1, np.float32)] * len(Xs))
