"""What a cell ran on, since its time, and the rounding behind a few labels, depend on that."""

import platform
import re
import sys
from contextlib import suppress
from functools import cache
from importlib.metadata import distributions
from pathlib import Path

NUMERICAL_LIBRARIES = ("numpy", "scipy", "scikit-learn", "torch", "faiss-cpu")
_PACKAGES = ("mvbench", *NUMERICAL_LIBRARIES, "mlflow")
_INSTRUCTIONS = {"avx2": "AVX2", "avx512f": "AVX-512", "avx512_bf16": "BF16", "amx_tile": "AMX"}


def environment() -> dict[str, str]:
    return {"hardware": _hardware(), **_software()}


@cache
def _software() -> dict[str, str]:
    found = {f"version.{name}": d.version for name in _PACKAGES for d in distributions(name=name)}
    return found | {"version.python": platform.python_version(), "platform": platform.platform()}


def _hardware() -> str:
    """The processor, and the GPU if this process has used one."""
    torch = sys.modules.get("torch")
    if torch is not None and torch.cuda.is_initialized():
        return f"{_processor()}; {torch.cuda.get_device_name()}"
    return _processor()


@cache
def _processor() -> str:
    """Virtual machines give one name to several generations; the instructions tell them apart."""
    with suppress(OSError):
        info = Path("/proc/cpuinfo").read_text()
        if name := re.search(r"^model name\s*:(.+)", info, re.MULTILINE):
            words = set(info.split())
            found = ", ".join(title for flag, title in _INSTRUCTIONS.items() if flag in words)
            return f"{name[1].strip()} ({found})" if found else name[1].strip()
    return platform.processor() or platform.machine()
