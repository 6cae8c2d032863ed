"""A method as the user writes it, in a file, a flag or a call; and its search space."""

import math
from collections.abc import Mapping
from typing import Any

from pydantic import Field, StrictBool, field_validator, model_validator

from mvbench.data.validation import Number, UserTable, expected
from mvbench.data.views import Fill
from mvbench.errors import InputError
from mvbench.plugins.parameters import plain
from mvbench.records import Axis

_MAX_VALUES = 100_000  # a range takes no memory until it is listed


class MethodSpec(UserTable):
    """`name` is a registered name, `file.py:Class` or, in Python, a class or an estimator."""

    name: Any
    label: str | None = Field(None, min_length=1)
    params: dict[str, Any] = {}
    per_dataset: dict[str, dict[str, Any]] = {}  # by the dataset's name, over `params`
    fill: Fill | None = None
    oracle: bool | None = None
    grid: dict[str, list[Any]] = {}
    pick: str | None = None
    search_space: Any = None  # in place of the method's own; see `checked_space`
    tune: StrictBool = True  # false keeps it at its defaults in an experiment that tunes

    @field_validator("grid", mode="before")
    @classmethod
    def _lists_of_values(cls, grid: Any) -> Any:
        if not isinstance(grid, Mapping):
            raise expected("a table, such as {k = [1, 3]}")
        grid = {name: v.tolist() if hasattr(v, "tolist") else v for name, v in grid.items()}
        for name, values in grid.items():
            if not isinstance(values, list | tuple | range) or not values:
                raise ValueError(f"{name} needs a list of one or more values, not {values!r}.")
            if len(values[: _MAX_VALUES + 1]) > _MAX_VALUES:
                raise ValueError(f"{name} has more than {_MAX_VALUES:,} values. Take fewer.")
        return grid

    @model_validator(mode="after")
    def _grid_fits(self) -> "MethodSpec":
        if self.pick is not None and not self.grid:
            raise ValueError(f"{self.title} has a pick, but no grid to pick from.")
        if self.grid and self.search_space is not None:
            raise ValueError(f"{self.title} has both a grid and a search_space. Keep one.")
        for key, varied in (("grid", self.grid), ("search_space", self.search_space)):
            for place, fixed in (("params", self.params), ("per_dataset", self.set_by_dataset)):
                if isinstance(varied, Mapping) and (both := varied.keys() & fixed):
                    raise ValueError(
                        f"{self.title} has {min(both)} in both {place} and {key}. Keep one."
                    )
        return self

    @field_validator("name")
    @classmethod
    def _name_or_estimator(cls, name: Any) -> Any:
        if not isinstance(name, str) and not hasattr(name, "fit"):
            raise expected("a method's name, or file.py:Class")
        return name

    @property
    def title(self) -> str:
        if self.label or isinstance(self.name, str):
            return self.label or self.name
        return (self.name if isinstance(self.name, type) else type(self.name)).__name__

    @property
    def aliases(self) -> list[str]:
        """Its names in `set`, the most specific last: Class, file.py:Class, its label."""
        names = [self.name.rpartition(":")[2], self.name] if isinstance(self.name, str) else []
        return list(dict.fromkeys([*names, self.title]))

    @property
    def set_by_dataset(self) -> set[str]:
        """The parameters that `per_dataset` gives for any dataset."""
        return {name for params in self.per_dataset.values() for name in params}

    def on(self, dataset: str) -> "MethodSpec":
        return self.model_copy(update={"params": self.params | self.per_dataset.get(dataset, {})})

    def with_set(self, tables: Mapping[str, Mapping[str, Any]]) -> "MethodSpec":
        """With the parameters that `set` gives it, over its own and those for a dataset."""
        given = {key: value for name in self.aliases for key, value in tables.get(name, {}).items()}
        per_dataset = {
            dataset: {name: value for name, value in params.items() if name not in given}
            for dataset, params in self.per_dataset.items()
        }
        return self.model_copy(update={"params": self.params | given, "per_dataset": per_dataset})


_MAX_AXIS_VALUES = 1000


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
    if len(values[: _MAX_AXIS_VALUES + 1]) > _MAX_AXIS_VALUES:
        raise InputError(f"{name} has more than {_MAX_AXIS_VALUES:,} values. Give a range.")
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
