"""How fits share identical work: through a method's `memory`, or as the trials of a search."""

import os
from typing import Any

import joblib

from mvbench import InputError
from mvbench.methods.trial_cache import shared_by_trials

__all__ = ["as_cache", "check_cache", "shared_by_trials"]


def check_cache(memory: object) -> None:
    if not (isinstance(memory, str | os.PathLike | None) or hasattr(memory, "cache")):
        raise InputError(f"memory must be a folder or a joblib.Memory, not {memory!r}.")


def as_cache(memory: Any) -> Any:
    """An object with joblib.Memory's `cache`. For None, it keeps nothing."""
    if hasattr(memory, "cache"):
        return memory
    return joblib.Memory(memory and os.fspath(memory), verbose=0)
