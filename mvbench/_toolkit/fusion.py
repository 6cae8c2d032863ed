"""Networks that fuse the encodings of their views and cluster the result."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from mvbench._toolkit.encoders import Shape, dense, encoder

HEAD_WIDTH = 100
PRECISIONS = ("auto", "float32", "bfloat16")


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

    use_bfloat16 = False

    def forward(self, views: Sequence[Tensor]) -> Tensor:
        with torch.autocast(views[0].device.type, torch.bfloat16, enabled=self.use_bfloat16):
            encodings = [encode(X) for encode, X in zip(self, views, strict=True)]
        return torch.stack(encodings).to(views[0].dtype)


@contextmanager
def encoder_precision(network: nn.Module, precision: str) -> Iterator[None]:
    """Run the encoders' products, which are nearly all of the work, in one of `PRECISIONS`.

    Weights stay float32, as does the head: the loss's distances are differences of large sums.
    """
    if precision == "auto":
        fast = next(network.parameters()).is_cpu and _cpu_has_bfloat16()
        precision = "bfloat16" if fast else "float32"
    groups = [module for module in network.modules() if isinstance(module, Encoders)]
    for encoders in groups:
        encoders.use_bfloat16 = precision == "bfloat16"
    try:
        yield
    finally:
        for encoders in groups:
            encoders.use_bfloat16 = False


def _cpu_has_bfloat16() -> bool:
    """Without these instructions bfloat16 is emulated, and slower than float32."""
    if hasattr(torch.cpu, "get_capabilities"):
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.cpu._is_avx512_bf16_supported()  # older torch has no public way to ask


class Branch(nn.Module):
    """Encodes each of its views and fuses them into one vector per sample."""

    def __init__(self, shapes: Sequence[Shape], widths: Sequence[int], width: int) -> None:
        super().__init__()
        self.encoders = Encoders(encoder(shape, widths, width) for shape in shapes)
        self.fusion = Fusion(len(shapes))

    def forward(self, views: Sequence[Tensor]) -> Tensor:
        return self.fusion(self.encoders(views))


class Head(nn.Module):
    """From fused vectors to hidden features and soft assignments."""

    def __init__(self, width: int, n_clusters: int) -> None:
        super().__init__()
        self.hidden = nn.Sequential(dense(width, HEAD_WIDTH), nn.ReLU(), nn.BatchNorm1d(HEAD_WIDTH))
        self.output = dense(HEAD_WIDTH, n_clusters)

    def forward(self, fused: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.hidden(fused)
        return hidden, self.output(hidden).softmax(1)
