"""Layers that can multiply in bfloat16, which some processors do several times faster."""

import torch
from torch import Tensor, nn

PRECISIONS = ("float32", "bfloat16")


class Layers(nn.Sequential):
    """A sequence that computes at `precision`. Its weights and its output stay float32."""

    def __init__(self, *layers: nn.Module, precision: str = "float32") -> None:
        super().__init__(*layers)
        self.precision = precision

    def forward(self, X: Tensor) -> Tensor:
        if self.precision == "float32":
            return super().forward(X)
        with torch.autocast(X.device.type, torch.bfloat16):
            return super().forward(X).float()
