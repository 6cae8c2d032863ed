"""Networks that fuse the encodings of their views and cluster the result."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mvbench._toolkit.deep.encoders import Shape, dense, encoder

HEAD_WIDTH = 100


def weighted_sum(weights: Tensor, encodings: Tensor) -> Tensor:
    """(parts,) and (parts, batch, width) give (batch, width)."""
    return (weights @ encodings.flatten(1)).view(encodings.shape[1:])


class Fusion(nn.Module):
    """A mean weighted by the softmax of learned scalars that start equal."""

    def __init__(self, n_parts: int) -> None:
        super().__init__()
        self.logits = nn.Parameter(torch.zeros(n_parts))

    @property
    def weights(self) -> Tensor:
        return self.logits.softmax(0)

    def forward(self, encodings: Tensor) -> Tensor:
        return weighted_sum(self.weights, encodings)


class Encoders(nn.ModuleList):
    """One encoder per view. Their outputs are stacked as (views, batch, width)."""

    def forward(self, views: Sequence[Tensor]) -> Tensor:
        return torch.stack([encode(X) for encode, X in zip(self, views, strict=True)])


class Branch(nn.Module):
    """Encodes each of its views and fuses them into one vector per sample."""

    def __init__(self, shapes: Sequence[Shape], widths: Sequence[int], width: int) -> None:
        super().__init__()
        self.encoders = Encoders(encoder(shape, widths, width) for shape in shapes)
        self.fusion = Fusion(len(shapes))

    def forward(self, views: Sequence[Tensor]) -> Tensor:
        return self.fusion(self.encoders(views))


class Head(nn.Module):
    """From fused vectors to hidden features and soft assignments.

    It is float32 at any precision: the loss's distances are differences of large sums.
    """

    def __init__(self, width: int, n_clusters: int) -> None:
        super().__init__()
        self.hidden = nn.Sequential(dense(width, HEAD_WIDTH), nn.ReLU(), nn.BatchNorm1d(HEAD_WIDTH))
        self.output = dense(HEAD_WIDTH, n_clusters)

    def forward(self, fused: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.hidden(fused)
        return hidden, self.output(hidden).softmax(1)
