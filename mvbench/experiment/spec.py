"""What an experiment consists of. A file, the flags and `mvbench.run` all fill in this model."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    ValidationError,
    field_validator,
    model_validator,
)

from mvbench.data.dataset import Dataset
from mvbench.data.fills import Fill
from mvbench.errors import InputError, unknown
from mvbench.records import Claim

FORMAT_VERSION = 1
_MAX_VALUES = 100_000  # a range takes no memory until it is listed


def _number(value: Any) -> Any:
    if isinstance(value, bool | str):
        raise ValueError("Input should be a number")
    return value


Integer = Annotated[int, BeforeValidator(_number)]
Number = Annotated[float, BeforeValidator(_number), Field(allow_inf_nan=False)]


class _Table(BaseModel):
    model_config = ConfigDict(arbitrary_types_allowed=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, Mapping) else ():
            if key not in cls.model_fields:
                raise unknown("key", str(key), cls.model_fields)
        return data


class MethodSpec(_Table):
    """`name` is a registered name, `file.py:Class` or, in Python, a class or an estimator."""

    name: Any
    label: str | None = Field(None, min_length=1)
    params: dict[str, Any] = {}
    fill: Fill | None = None
    oracle: bool | None = None
    grid: dict[str, list[Any]] = {}
    pick: str | None = None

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
        for name in self.grid.keys() & self.params.keys():
            raise ValueError(f"{self.title} has {name} in both params and grid. Keep one.")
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


class Experiment(_Table):
    version: Literal[1] = 1
    name: str = Field("default", min_length=1, max_length=250)
    description: str = ""
    datasets: dict[str, str | Path | Dataset] = {}  # by the name that tables show
    views: list[int | list[str]] = []
    protocols: list[str] = []
    rates: list[Annotated[Number, Field(ge=0, le=1)]] = []
    methods: list[MethodSpec] = []
    metrics: list[str] = []
    repeats: Integer = Field(5, ge=1)
    seed: Integer = Field(0, ge=0)
    clusters: Integer | None = Field(None, ge=2)
    fill: Fill | None = None
    holdout: Number = Field(0.0, ge=0, lt=1)
    safeness: bool = False
    claims: list[Claim] = []
    margin: Number = Field(0.01, ge=0, lt=1)
    diagnostics: bool = False
    shipped: bool = False
    set: dict[str, dict[str, Any]] = {}

    # Paths in a file start from its folder; paths in flags start from the working folder.
    _folders: dict[str, Path] = PrivateAttr(default_factory=dict)
    # True when the rates came with other protocols than the ones now in use.
    _rates_inherited: bool = PrivateAttr(False)
    # True when the datasets are a file's, and no flag has chosen among them.
    _datasets_inherited: bool = PrivateAttr(False)

    @field_validator("views", "protocols", "rates", "metrics", "claims", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return [value] if isinstance(value, str | int | float) else value

    @field_validator("views", mode="before")
    @classmethod
    def _view_selections(cls, value: Any) -> Any:
        many = value if isinstance(value, list | tuple | range) else [value]
        return [_view_selection(selection) for selection in many]

    @field_validator("datasets", mode="before")
    @classmethod
    def _named_datasets(cls, value: Any) -> Any:
        if isinstance(value, Mapping):
            return value
        named = {}
        for number, source in enumerate(value if isinstance(value, list | tuple) else [value], 1):
            if not isinstance(source, str | os.PathLike | Dataset):
                raise ValueError("Input should be a list of names or paths")
            name = f"dataset {number}" if isinstance(source, Dataset) else os.fspath(source)
            named[name.rstrip("/") or name] = source  # as typed, or completed by the shell
        return named

    @field_validator("methods", mode="before")
    @classmethod
    def _method_tables(cls, value: Any) -> Any:
        many = value if isinstance(value, list | tuple) else [value]
        return [m if isinstance(m, Mapping | MethodSpec) else {"name": m} for m in many]

    def locate(self, text: str) -> Path:
        return self._folders.get(text, Path()) / Path(text).expanduser()

    def names_in_use(self) -> frozenset[str]:
        """The names whose parameters `set` can reach."""
        methods = [name for spec in self.methods for name in aliases(spec)]
        protocols = [name.strip() for chain in self.protocols for name in chain.split("+")]
        return frozenset([*self.datasets, *methods, *protocols])


def aliases(spec: MethodSpec) -> list[str]:
    """The names of a method in `set`, the most specific last: Class, file.py:Class, its label."""
    names = [spec.name.rpartition(":")[2], spec.name] if isinstance(spec.name, str) else []
    return list(dict.fromkeys([*names, spec.title]))


def _view_selection(selection: Any) -> Any:
    if isinstance(selection, str):
        names = [name.strip() for name in selection.split(",")]
        return int(selection) if selection.strip().removeprefix("-").isdecimal() else names
    if isinstance(selection, bool | float) or selection == []:
        raise ValueError("Input should be a count of views, or a list of their names")
    return selection


def validated(data: Mapping[str, Any], where: str = "") -> Experiment:
    """The experiment, or one message about the first thing that is wrong with it."""
    try:
        return Experiment.model_validate(data)
    except ValidationError as failure:
        error = failure.errors()[0]
    message = error["msg"].removeprefix("Value error, ")
    key = ".".join(part for part in error["loc"][:3] if isinstance(part, str))
    if error["type"] == "missing":
        message = f"{key} is missing."
    elif message.startswith("Input should"):
        message = f"{key} {message.removeprefix('Input ')}, not {error['input']!r}."
    elif key:
        message = f"{key}: {message}"
    raise InputError(f"{where}: {message}" if where else message)
