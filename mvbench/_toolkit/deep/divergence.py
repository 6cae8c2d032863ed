"""The divergence-based clustering loss (Eq. 14 of DSMVC's appendix), on one batch."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

RELATIVE_BANDWIDTH = 0.15
EPSILON = 1e-9


class Terms(NamedTuple):
    """The three terms, each in [0, 1]. The loss is their sum."""

    separation: Tensor  # L1: clusters are compact, and far from one another
    overlap: Tensor  # L2: different samples have different assignments
    corners: Tensor  # L3: assignments lie near corners of the simplex

    @property
    def total(self) -> Tensor:
        return self.separation + self.overlap + self.corners


def divergence(hidden: Tensor, assignments: Tensor) -> Terms:
    """The terms for features (batch, width) and soft assignments (batch, clusters)."""
    size = len(assignments)
    separation, corners = cauchy_schwarz_terms(hidden, assignments)
    pairs = assignments.sum(0).square().sum() - assignments.square().sum()  # a_i . a_j, i != j
    return Terms(separation, pairs / (size * (size - 1)), corners)


def cauchy_schwarz_terms(hidden: Tensor, assignments: Tensor) -> Tensor:
    """L1 and L3, which share a kernel."""
    squares = assignments.square().sum(1, keepdim=True)
    nearness = (2 * assignments - (squares + 1)).exp()  # exp(-|a_i - e_k|^2), multiplied out
    return _cauchy_schwarz(torch.stack([assignments, nearness]), kernel(hidden))


def kernel(points: Tensor) -> Tensor:
    """A Gaussian kernel whose variance follows the median squared distance, as a constant."""
    squares = points.square().sum(1)
    distances = torch.addmm(squares[:, None] + squares, points, points.T, alpha=-2).relu()
    variance = (RELATIVE_BANDWIDTH * _lower_median(distances.detach())).clamp(min=EPSILON)
    return (distances * (-0.5 / variance)).exp()


def _lower_median(values: Tensor) -> Tensor:
    if values.device.type != "cpu":
        return values.median()
    middle = (values.numel() - 1) // 2  # NumPy selects several times faster than torch
    return torch.as_tensor(np.partition(values.numpy(), middle, axis=None)[middle])


def _cauchy_schwarz(memberships: Tensor, gram: Tensor) -> Tensor:
    """The mean cosine between two clusters under `gram`, per (batch, clusters) matrix."""
    n_clusters = memberships.shape[-1]
    products = memberships.mT @ gram @ memberships
    own = products.diagonal(dim1=1, dim2=2)
    scale = (own[:, :, None] * own[:, None, :]).clamp(min=EPSILON**2).rsqrt()
    cosines = products.clamp(min=EPSILON) * scale
    return cosines.triu(1).sum((1, 2)) * (2 / (n_clusters * (n_clusters - 1)))
