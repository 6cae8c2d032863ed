"""A search space: for each parameter, a list of its values or a range."""

import math
from collections.abc import Mapping
from typing import Any

from pydantic import StrictBool, model_validator

from mvbench.data.validation import Number, UserTable
from mvbench.errors import InputError
from mvbench.plugins.parameters import plain
from mvbench.records import Axis

_MAX_VALUES = 1000


class _Range(UserTable):
    """Of whole numbers if both ends are."""

    low: Number
    high: Number
    log: StrictBool = False

    @model_validator(mode="after")
    def _rises(self) -> "_Range":
        if not self.low < self.high:
            raise ValueError(f"low must be below high, and they are {self.low} and {self.high}.")
        if self.log and self.low <= 0:
            raise ValueError(f"a log range must start above 0, not at {self.low}.")
        return self


def checked_space(space: Any) -> dict[str, Axis]:
    """In one form, however it was written: by name, with numbers rising and each value once."""
    if not isinstance(space, Mapping):
        raise InputError(f"it must be a table, such as {{k = [1, 3]}}, not {space!r}.")
    return {str(name): _axis(name, space[name]) for name in sorted(space, key=str)}


def is_numeric(values: list[Any]) -> bool:
    return all(type(value) in (int, float) for value in values)


def n_points(space: Mapping[str, Axis]) -> float:
    return math.prod(map(_n_values, space.values()))


def listed_values(axis: Axis) -> list[Any]:
    """Of a range, its ends."""
    return axis if isinstance(axis, list) else [axis["low"], axis["high"]]


def _axis(name: str, values: Any) -> Axis:
    if isinstance(values, Mapping):
        bounds = _Range.checked(plain(values), name).model_dump()
        kind = int if all(type(plain(values[end])) is int for end in ("low", "high")) else float
        return bounds | {end: kind(bounds[end]) for end in ("low", "high")}
    values = values.tolist() if hasattr(values, "tolist") else values
    if not isinstance(values, list | tuple | range) or not values:
        raise InputError(
            f"{name} needs a list of values, or a range such as {{low = 1, high = 9}}, "
            f"not {values!r}."
        )
    if len(values[: _MAX_VALUES + 1]) > _MAX_VALUES:
        raise InputError(f"{name} has more than {_MAX_VALUES:,} values. Give a range.")
    distinct: list[Any] = []
    for value in values:
        if not _is_plain(value):
            raise InputError(
                f"{name} holds {value!r}. Values must be finite numbers, texts, or lists of those."
            )
        if plain(value) not in distinct:
            distinct.append(plain(value))
    return sorted(distinct) if is_numeric(distinct) else distinct


def _is_plain(value: Any) -> bool:
    """Whether it comes back the same from a stored run."""
    value = value.tolist() if hasattr(value, "tolist") and not callable(value) else value
    if isinstance(value, list | tuple | dict):
        return all(map(_is_plain, value.values() if isinstance(value, dict) else value))
    return value is None or (isinstance(value, str | int | float) and plain(value) == value)


def _n_values(axis: Axis) -> float:
    if isinstance(axis, list):
        return len(axis)
    return axis["high"] - axis["low"] + 1 if isinstance(axis["low"], int) else math.inf
