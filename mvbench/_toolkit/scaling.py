"""Scaling beyond `Method.prepare`, for the methods that compare rows by direction."""

import numpy as np

from mvbench._toolkit.views import Views, presence
from mvbench.methods.scaling import fit_scaling, is_sparse


def scaled(views: Views, scaling: str, n_clusters: int) -> Views:
    """Each view under a scaling that is fitted on its observed rows."""
    pairs = zip(views, presence(views).T, strict=True)
    return [fit_scaling(X[rows], scaling, n_clusters)(X) for X, rows in pairs]


def centre_dense(views: Views) -> Views:
    """Each dense view less its mean, without which rows in [0, 1] all point much the same way.

    Sparse rows already point apart, and stay as they are.
    """
    return [
        X - X[rows].mean(axis=0, dtype=float) if rows.any() and not is_sparse(X[rows]) else X
        for X, rows in zip(views, presence(views).T, strict=True)
    ]


def unit_rows(X: np.ndarray) -> np.ndarray:
    """Each row scaled to length one; a row of zeros stays as it is."""
    lengths = np.linalg.norm(X, axis=1, keepdims=True)
    return X / np.where(lengths > 0, lengths, 1)
