"""A size limit for memory that grows with several sizes at once, which `Needs` cannot express."""

from mvbench import Unsuitable

_LIMIT = 3e9  # leaves a worker of 4 GB room for the interpreter and the libraries


def check_memory(n_bytes: float, remedy: str) -> None:
    """Raise Unsuitable if a method's estimate of its peak memory is too much for one worker."""
    if n_bytes > _LIMIT:
        raise Unsuitable(
            f"The method would need about {n_bytes / 1e9:.1f} GB of memory for this data, and "
            f"takes at most {_LIMIT / 1e9:.0f} GB. {remedy}"
        )
