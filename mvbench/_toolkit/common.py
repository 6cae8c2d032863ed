"""Search spaces and parameters that several built-in methods have in common.

It also lists the private parts of the harness that they may use.
"""

import os
from numbers import Integral
from typing import Any

import joblib

from mvbench.cache.recording import unheard
from mvbench.data.views import check_views, flatten
from mvbench.errors import InputError, unknown
from mvbench.fitting.costs import is_searching, lasting_work, once, shared_by_trials
from mvbench.methods.base import SCALINGS, fit_scaling, is_sparse
from mvbench.methods.needs import check_memory, dense_views

__all__ = [
    "ALL_CONSTANT",
    "REDUCED_SCALINGS",
    "SCALINGS",
    "SEARCHED_SCALINGS",
    "WIDEST_OR_REDUCED",
    "as_cache",
    "check_cache",
    "check_memory",
    "check_views",
    "check_widths",
    "dense_views",
    "fit_scaling",
    "flatten",
    "is_searching",
    "is_sparse",
    "once",
    "shared_by_trials",
    "unheard",
    "unknown",
]

ALL_CONSTANT = "Every view is constant, so there is nothing to cluster by."

# Neither depends on the unit of a dense view's column, and on such a view "auto" is "minmax".
SEARCHED_SCALINGS = ("auto", "standard")
REDUCED_SCALINGS = ("reduced", "reduced-standard")
WIDEST_OR_REDUCED = ("reduced-widest", *REDUCED_SCALINGS)


def check_widths(widths: object) -> None:
    if not (
        isinstance(widths, list | tuple)
        and widths
        and all(isinstance(w, Integral) and not isinstance(w, bool) and int(w) > 0 for w in widths)
    ):
        raise InputError(f"widths must list layer sizes, such as [512, 256], not {widths!r}.")


def check_cache(memory: object) -> None:
    if not (isinstance(memory, str | os.PathLike | None) or hasattr(memory, "cache")):
        raise InputError(f"memory must be a folder or a joblib.Memory, not {memory!r}.")


def as_cache(memory: Any) -> Any:
    """An object with joblib.Memory's `cache`. For None, it keeps nothing."""
    return lasting_work(memory) or memory or joblib.Memory()
