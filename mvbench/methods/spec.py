"""A method as the user writes it: in a file, a flag or a call."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field, StrictBool, field_validator, model_validator

from mvbench.data.fills import Fill
from mvbench.data.validation import UserTable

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
            raise ValueError("Input should be a table, such as {k = [1, 3]}")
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
            raise ValueError("Input should be a method's name, or file.py:Class")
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
