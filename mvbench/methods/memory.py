"""A limit for memory that grows with several sizes at once, which `Needs` cannot express."""

import os

from mvbench.errors import InputError, Unsuitable
from mvbench.records import MEMORY_REMEDY

VARIABLE = "MVBENCH_MAX_MEMORY"  # in MB; a worker is given --max-memory in it

_SHARE = 0.75  # of a worker's memory; the rest is for the interpreter and the libraries


def check_memory(n_bytes: float, remedy: str, usual_limit: float = 3e9) -> None:
    """Raise Unsuitable if a method's estimate of its peak memory is too much for one worker."""
    limit = _given_limit() or usual_limit
    if n_bytes > limit:
        raise Unsuitable(
            f"The method would need about {n_bytes / 1e9:,.1f} GB of memory for this data, and "
            f"takes at most {limit / 1e9:.2g} GB. {remedy} {MEMORY_REMEDY}"
        )


def _given_limit() -> float | None:
    if not (text := os.environ.get(VARIABLE)):
        return None
    try:
        megabytes = float(text)
    except ValueError:
        megabytes = 0
    if not megabytes > 0:
        raise InputError(f"{VARIABLE} is '{text}'. Give a positive number of megabytes.")
    return _SHARE * 1e6 * megabytes
