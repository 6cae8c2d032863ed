"""What the wrappers of other libraries' estimators share."""

from collections.abc import Mapping
from inspect import signature
from typing import Any

import numpy as np

from mvbench import InputError
from mvbench.errors import unknown


def build(estimator: type, options: object, given: Mapping[str, Any]) -> Any:
    """The estimator with the user's options, and with those of `given` that it takes."""
    options = {} if options is None else options
    if not isinstance(options, Mapping):
        raise InputError(f"options must be a table of names and values, not {options!r}.")
    accepted = set(signature(estimator).parameters)
    for name in options:
        if name not in accepted:
            raise unknown(f"{estimator.__name__} option", str(name), accepted - set(given))
        if name in given:
            raise InputError(f"mvbench sets {name} itself. Remove it from options.")
    try:
        return estimator(**options, **{name: given[name] for name in accepted & set(given)})
    except (TypeError, ValueError) as error:
        raise InputError(f"Bad options for {estimator.__name__}: {error}") from None


def integer_labels(labels: Any) -> np.ndarray:
    """Labels numbered from 0. Unassigned samples (negative, None or NaN) share the last."""
    values = np.asarray(labels, dtype=np.float64).ravel()
    return np.unique(np.where(values >= 0, values, np.inf), return_inverse=True)[1]
