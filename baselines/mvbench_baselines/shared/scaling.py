"""Scaling beyond `Method.prepare`, for the methods that compare rows by direction."""

from mvbench._toolkit.common import dense_views, fit_scaling, is_sparse
from mvbench.toolkit import Views, presence


def scaled(views: Views, scaling: str, n_clusters: int) -> Views:
    """Each view under a scaling that is fitted on its observed rows."""
    pairs = zip(dense_views(views), presence(views).T, strict=True)
    return [fit_scaling(X[rows], scaling, n_clusters)(X) for X, rows in pairs]


def centre_dense(views: Views) -> Views:
    """Each dense view less its mean, without which rows in [0, 1] all point much the same way.

    Sparse rows already point apart, and stay as they are.
    """
    return [
        X - X[rows].mean(axis=0, dtype=float) if rows.any() and not is_sparse(X[rows]) else X
        for X, rows in zip(views, presence(views).T, strict=True)
    ]
