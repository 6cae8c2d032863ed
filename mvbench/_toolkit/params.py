"""Range checks for a method's `check_params`."""

import math
from collections.abc import Collection
from numbers import Integral, Real

from mvbench import InputError
from mvbench.methods.scaling import SCALINGS


def check_integers(method: object, **minimums: int) -> None:
    """Each named parameter is a whole number, no less than the minimum given for it."""
    for name, least in minimums.items():
        value = getattr(method, name)
        if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
            raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}.")


def check_positive(method: object, *names: str) -> None:
    for name in names:
        value = getattr(method, name)
        if not isinstance(value, Real) or not 0 < float(value) < math.inf:
            raise InputError(f"{name} must be a number above 0, not {value!r}.")


def check_between(method: object, name: str, low: float, high: float = math.inf) -> None:
    value = getattr(method, name)
    if not (isinstance(value, Real) and math.isfinite(value) and low <= float(value) <= high):
        bounds = f"{low} or more" if high == math.inf else f"from {low} to {high}"
        raise InputError(f"{name} must be a number, {bounds}, not {value!r}.")


def check_choice(method: object, name: str, choices: Collection[object]) -> None:
    value = getattr(method, name)
    if value not in tuple(choices):
        listing = ", ".join(map(repr, choices))
        raise InputError(f"{name} must be one of {listing}, not {value!r}.")


def check_widths(widths: object) -> None:
    if not (
        isinstance(widths, list | tuple)
        and widths
        and all(isinstance(w, Integral) and not isinstance(w, bool) and int(w) > 0 for w in widths)
    ):
        raise InputError(f"widths must list layer sizes, such as [512, 256], not {widths!r}.")


def check_scaling(method: object, name: str = "scaling") -> None:
    check_choice(method, name, SCALINGS)
