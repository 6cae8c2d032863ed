"""Dense layers whose float32 products go through oneDNN on an AMD CPU with AVX-512.

torch's default library, MKL, reaches half of oneDNN's rate there, and the products are most of a
wide network's cost. On an Intel Xeon, MKL is the faster by about a quarter. Any other device, CPU
or precision takes torch's usual route.
"""

from typing import Any

import torch
from torch import Tensor, nn

_CPU = torch.cpu.get_capabilities() if hasattr(torch.cpu, "get_capabilities") else {}
HAS_ONEDNN = (
    torch.backends.mkldnn.is_available()
    and torch.backends.cpu.get_cpu_capability() == "AVX512"
    and hasattr(torch.ops.mkldnn, "_linear_pointwise")
)
USES_ONEDNN = HAS_ONEDNN and "Intel" not in str(_CPU.get("cpu_name", "Intel"))
_LEAST_WORK = 2**21  # multiplications; below this, the call costs more than it saves


class Dense(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        float32 = input.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
        large = input.numel() * self.out_features >= _LEAST_WORK
        if not (USES_ONEDNN and input.is_cpu and float32 and large):
            return super().forward(input)
        rows = _Affine.apply(input.flatten(0, -2), self.weight, self.bias)
        return rows.unflatten(0, input.shape[:-1])


def _product(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    """a b' + bias."""
    return torch.ops.mkldnn._linear_pointwise(a, b, bias, "none", [], "")


class _Affine(torch.autograd.Function):
    """x W' + b, with first derivatives in reverse and in forward mode."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.set_materialize_grads(False)  # the data has no tangent, which saves a product
        ctx.save_for_backward(x, weight)
        ctx.save_for_forward(x, weight)
        return _product(x, weight, bias)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, Tensor | None]:
        x, weight = ctx.saved_tensors
        for_x = _product(gradient, weight.T) if ctx.needs_input_grad[0] else None
        for_bias = gradient.sum(dim=0) if ctx.needs_input_grad[2] else None
        return for_x, _product(gradient.T, x.T), for_bias

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Tensor:
        x, weight = ctx.saved_tensors
        of_x, of_weight, of_bias = tangents
        tangent = _product(x, of_weight, of_bias)
        return tangent if of_x is None else tangent.add_(_product(of_x, weight))
