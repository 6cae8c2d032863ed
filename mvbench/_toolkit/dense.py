"""Dense layers whose float32 products go through oneDNN on a CPU with AVX-512.

torch's default library, MKL, reaches half of oneDNN's rate on an AMD EPYC, and the products are
most of a wide network's cost. Any other device, CPU or precision takes torch's usual route.
"""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

HAS_ONEDNN = (
    torch.backends.mkldnn.is_available()
    and torch.backends.cpu.get_cpu_capability() == "AVX512"
    and hasattr(torch.ops.mkldnn, "_linear_pointwise")
)
_LEAST_WORK = 2**21  # multiplications; below this, the call costs more than it saves


def mlp(*widths: int) -> nn.Sequential:
    """Dense layers with a ReLU between each two, and none after the last."""
    layers = [layer for pair in pairwise(widths) for layer in (Dense(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


class Dense(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        float32 = input.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
        large = input.numel() * self.out_features >= _LEAST_WORK
        if not (HAS_ONEDNN and input.is_cpu and float32 and large):
            return super().forward(input)
        rows = _Affine.apply(input.flatten(0, -2), self.weight, self.bias)
        return rows.unflatten(0, input.shape[:-1])


def _product(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    """a b' + bias."""
    return torch.ops.mkldnn._linear_pointwise(a, b, bias, "none", [], "")


class _Affine(torch.autograd.Function):
    """x W' + b, with first derivatives in reverse and in forward mode."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.set_materialize_grads(False)  # the data has no tangent, which saves a product
        ctx.save_for_backward(x, weight)
        ctx.save_for_forward(x, weight)
        return _product(x, weight, bias)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, Tensor]:
        x, weight = ctx.saved_tensors
        for_x = _product(gradient, weight.T) if ctx.needs_input_grad[0] else None
        return for_x, _product(gradient.T, x.T), gradient.sum(dim=0)

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Tensor:
        x, weight = ctx.saved_tensors
        of_x, of_weight, of_bias = tangents
        tangent = _product(x, of_weight, of_bias)
        return tangent if of_x is None else tangent.add_(_product(of_x, weight))
