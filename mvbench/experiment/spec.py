"""What an experiment consists of. A file, the flags and `mvbench.run` all fill in this model."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    Field,
    PrivateAttr,
    field_validator,
)

from mvbench.data.dataset import Dataset
from mvbench.data.fills import Fill
from mvbench.data.paths import user_path
from mvbench.data.validation import Integer, Number, UserTable
from mvbench.methods.spec import MethodSpec
from mvbench.records import MAX_TRIALS, Claim

FORMAT_VERSION = 1


class Experiment(UserTable):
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
    max_repeats: Integer | None = Field(None, ge=1)
    seed: Integer = Field(0, ge=0)
    clusters: Integer | None = Field(None, ge=2)
    fill: Fill | None = None
    holdout: Number = Field(0.0, ge=0, lt=1)
    safeness: bool = False
    claims: list[Claim] = []
    margin: Number = Field(0.01, ge=0, lt=1)
    tune: Integer = Field(0, ge=0, le=MAX_TRIALS)
    tune_by: str | None = None
    tune_oracle: bool = False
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

    def folder_of(self, path: str) -> Path:
        return self._folders.get(path, Path())

    def locate(self, path: str) -> Path:
        return self.folder_of(path) / user_path(path)

    def names_in_use(self) -> frozenset[str]:
        """The names whose parameters `set` can reach."""
        methods = [name for spec in self.methods for name in spec.aliases]
        protocols = [name.strip() for chain in self.protocols for name in chain.split("+")]
        return frozenset([*self.datasets, *methods, *protocols])


def _view_selection(selection: Any) -> Any:
    if isinstance(selection, str):
        names = [name.strip() for name in selection.split(",")]
        return int(selection) if selection.strip().removeprefix("-").isdecimal() else names
    if isinstance(selection, bool | float) or selection == []:
        raise ValueError("Input should be a count of views, or a list of their names")
    return selection
