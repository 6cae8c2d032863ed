"""The learner f and the weighting function g."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mvbench._toolkit.deep.layers import mlp

MAX_NORM = math.sqrt(3)
_ROWS_AT_ONCE = 1024


class Learner(nn.Module):
    """An encoder per view, and two heads that all views share: features z, probabilities q."""

    def __init__(
        self, view_dims: Sequence[int], widths: Sequence[int], feature_dim: int, n_clusters: int
    ) -> None:
        super().__init__()
        self.feature_dim = feature_dim
        self.n_clusters = n_clusters
        self.encoders = nn.ModuleList(mlp(dim, *widths) for dim in view_dims)
        self.feature_head = mlp(widths[-1], widths[-1], feature_dim)
        self.cluster_head = mlp(widths[-1], widths[-1], n_clusters)

    def forward(self, batch: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """z as (views, samples, features) and q as (views, samples, clusters)."""
        codes = self.encode(batch)
        return self.features(codes), self.probabilities(codes)

    def encode(self, batch: Sequence[Tensor]) -> Tensor:
        return torch.stack([encoder(X) for encoder, X in zip(self.encoders, batch, strict=True)])

    def features(self, codes: Tensor) -> Tensor:
        z = self.feature_head(codes)
        return z * (MAX_NORM / z.norm(dim=-1, keepdim=True).clamp(min=MAX_NORM))

    def probabilities(self, codes: Tensor) -> Tensor:
        return self.cluster_head(codes).softmax(dim=-1)

    @torch.no_grad()
    def embed(self, views: Sequence[Tensor], mask: Tensor) -> tuple[Tensor, Tensor]:
        """Each sample's unit-length z and its q, both averaged over the views that it has."""
        zs, qs = [], []
        for rows in torch.arange(len(mask)).split(_ROWS_AT_ONCE):
            z = views[0].new_zeros(len(rows), self.feature_dim)
            q = views[0].new_zeros(len(rows), self.n_clusters)
            for encoder, X, observed in zip(self.encoders, views, mask[rows].T, strict=True):
                codes = encoder(X[rows[observed]])
                z[observed] += self.features(codes)
                q[observed] += self.probabilities(codes)
            zs.append(nn.functional.normalize(z))
            qs.append(q / q.sum(dim=1, keepdim=True))
        return torch.cat(zs), torch.cat(qs)

    @torch.no_grad()
    def view_features(self, view: int, X: Tensor, rows: Tensor) -> Tensor:
        """z for the given rows of one view."""
        encoder = self.encoders[view]
        return torch.cat([self.features(encoder(X[part])) for part in rows.split(_ROWS_AT_ONCE)])


class Weighting(nn.Module):
    """g: a weight from 0 to 1 for each imputed sample."""

    def __init__(self, n_clusters: int) -> None:
        super().__init__()
        self.layers = mlp(n_clusters, 100, 1)

    def forward(self, q: Tensor) -> Tensor:
        # Detached, or the learner could lower its loss by moving q to where g is small.
        return self.layers(q.detach().mean(dim=0)).sigmoid().squeeze(-1)
