"""Where, and in what precision, a network computes."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

import torch

from mvbench import InputError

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
    if hasattr(torch.cpu, "get_capabilities"):
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.cpu._is_avx512_bf16_supported()  # older torch has no public way to ask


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
