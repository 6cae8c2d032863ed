"""What a cell ran on, since its time, and the rounding behind a few labels, depend on that."""

import platform
import re
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

_INSTRUCTIONS = {"avx2": "AVX2", "avx512f": "AVX-512", "avx512_bf16": "BF16", "amx_tile": "AMX"}


def hardware() -> str:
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
            return name[1].strip() + f" ({found})" * bool(found)
    return platform.processor() or platform.machine()
