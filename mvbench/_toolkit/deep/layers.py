"""The layers that the networks are made of, and where and in what precision they compute."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from mvbench import InputError

_CPU = torch.cpu.get_capabilities()

PRECISIONS = ("auto", "float32", "bfloat16")

use_bfloat16 = ContextVar("use_bfloat16", default=False)


def choose_device(name: str) -> torch.device:
    """The named torch device; "auto" is a CUDA GPU if there is one that works."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() and not _fault("cuda") else "cpu"
    if fault := _fault(name):
        raise InputError(f"device {name!r} is not available here ({fault}). Use 'cpu' or 'auto'.")
    return torch.device(name)


def _fault(name: str) -> str:
    """Why the device cannot compute. A card that torch no longer supports can still allocate."""
    if str(name).startswith("cuda"):  # cuBLAS reads this before its first product, which is below
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    try:
        X = torch.ones(2, 2, device=torch.device(name))
        (X @ X).sum().item()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        return str(error).partition("\n")[0].partition(". ")[0][:100] or type(error).__name__
    return ""


def cpu_has_bfloat16() -> bool:
    """Without these instructions bfloat16 is emulated, and slower than float32."""
    return bool(_CPU.get("avx512_bf16"))


@contextmanager
def computing_in(precision: str, device: torch.device) -> Iterator[None]:
    """Within it, all `Layers` multiply in one of `PRECISIONS`."""
    if precision == "auto":
        precision = "bfloat16" if device.type == "cpu" and cpu_has_bfloat16() else "float32"
    token = use_bfloat16.set(precision == "bfloat16")
    try:
        with repeatable(device):
            yield
    finally:
        use_bfloat16.reset(token)


@contextmanager
def repeatable(device: torch.device) -> Iterator[None]:
    """Within it, a CUDA GPU adds in a fixed order and in full float32, as a CPU does anyway.

    Otherwise `index_add`, `gather` and convolutions round differently in each run, and the last
    may use TF32. The caller's settings are put back afterwards.
    """
    with ExitStack() as undo:
        if device.type == "cuda":
            mode, matmul = torch.get_deterministic_debug_mode(), torch.backends.cuda.matmul
            undo.callback(torch.set_deterministic_debug_mode, mode)
            undo.callback(setattr, matmul, "allow_tf32", matmul.allow_tf32)
            # Not "error": torch has no fixed order for a few steps, such as DSIMVC's cumsum.
            torch.set_deterministic_debug_mode(mode or "warn")
            matmul.allow_tf32 = False
            cudnn = torch.backends.cudnn
            undo.enter_context(cudnn.flags(cudnn.enabled, deterministic=True, allow_tf32=False))
        yield


@contextmanager
def flushed_denormals() -> Iterator[None]:
    """Round denormals to zero on this thread, and put the setting back afterwards.

    A CPU handles them many times slower. They arise from a saturated softmax, and as the momentum
    of a dead ReLU's weights decays.
    """
    # torch can set the mode but not read it.
    was_flushing = (torch.tensor(torch.finfo(torch.float32).tiny) / 2).item() == 0
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(was_flushing)


HAS_ONEDNN = (
    torch.backends.mkldnn.is_available()
    and torch.backends.cpu.get_cpu_capability() == "AVX512"
    and hasattr(torch.ops.mkldnn, "_linear_pointwise")
)
USES_ONEDNN = HAS_ONEDNN and "Intel" not in str(_CPU.get("cpu_name", "Intel"))
_LEAST_WORK = 2**21  # multiplications; below this, the call costs more than it saves


class Dense(nn.Linear):
    """Its float32 products go through oneDNN on an AMD CPU with AVX-512.

    torch's default library, MKL, reaches half of oneDNN's rate there, and the products are most of
    a wide network's cost. On an Intel Xeon, MKL is the faster by about a quarter. Any other device,
    CPU or precision takes torch's usual route.
    """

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


class Layers(nn.Sequential):
    """A sequence that multiplies at the method's precision. Weights and output stay float32."""

    def forward(self, X: Tensor) -> Tensor:
        if not use_bfloat16.get():
            return super().forward(X)
        with torch.autocast(X.device.type, torch.bfloat16):
            return super().forward(X).to(X.dtype)


def mlp(*widths: int) -> Layers:
    """Dense layers with a ReLU between each two, and none after the last."""
    layers = [layer for pair in pairwise(widths) for layer in (Dense(*pair), nn.ReLU(inplace=True))]
    return Layers(*layers[:-1])
