"""The clustering loss. z is (views, samples, features) and q is (views, samples, clusters).

Every term is summed over the pairs of views, the earlier view first. A lone view is paired
with itself.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import normalize

_TINY = 1e-12  # keeps the logarithm and its gradient finite when a cluster empties


def sample_losses(z: Tensor, q: Tensor) -> Tensor:
    """c_i = l_i + L_C + L_R for each sample. Their mean is the clustering loss L."""
    return feature_losses(z) + cluster_loss(q) + balance_loss(q)


def feature_losses(z: Tensor) -> Tensor:
    """l_i, the spectral contrastive loss of each sample. Their mean is L_F."""
    z = _paired(z)
    n_views, n_samples, _ = z.shape
    first, second = torch.triu_indices(n_views, n_views, 1, device=z.device)
    own = torch.einsum("pid,qid->pqi", z, z)[first, second]
    # sum_j (a . b_j)^2 = a' (B'B) a, so one product per view serves all the views after it.
    later_grams = (z[1:].mT @ z[1:]).flip(0).cumsum(0).flip(0)
    squares = ((z[:-1] @ later_grams) * z[:-1]).sum(dim=(0, 2))
    return -2 * own.sum(0) + (squares - own.square().sum(0)) / max(n_samples - 1, 1)


def cluster_loss(q: Tensor) -> Tensor:
    """L_C: a cluster's column should match itself in another view, not its own view's others."""
    q = _paired(q)
    n_views, _, n_clusters = q.shape
    columns = normalize(q, dim=1)
    positive = torch.einsum("pik,qik->pqk", columns, columns)
    other_clusters = 1 - torch.eye(n_clusters, device=q.device)
    negatives = ((columns.mT @ columns).exp() * other_clusters).sum(dim=2)
    entropies = (positive.exp() + negatives[:, None]).log() - positive
    other_views = 1 - torch.eye(n_views, device=q.device)
    return (entropies.mean(dim=2) * other_views).sum() / 2


def balance_loss(q: Tensor) -> Tensor:
    """L_R: how far each view's cluster sizes are from equal, once for each pair it is in."""
    q = _paired(q)
    n_views, _, n_clusters = q.shape
    shares = q.mean(dim=1)
    divergences = math.log(n_clusters) + (shares * shares.clamp(min=_TINY).log()).sum(dim=1)
    return (n_views - 1) * divergences.sum()


def _paired(outputs: Tensor) -> Tensor:
    return outputs.expand(2, -1, -1) if len(outputs) == 1 else outputs
