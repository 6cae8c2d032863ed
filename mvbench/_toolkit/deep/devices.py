"""Where, and in what precision, a network computes."""

from collections.abc import Iterator
from contextlib import contextmanager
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
        yield
    finally:
        use_bfloat16.reset(token)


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
