"""What an experiment consists of, and reading, narrowing or overriding its file.

A file, the flags and `mvbench.run` all fill in one model.
"""

import os
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    Field,
    PrivateAttr,
    TypeAdapter,
    ValidationError,
    field_validator,
)

from mvbench.data.dataset import Dataset
from mvbench.data.files import user_path
from mvbench.data.validation import Integer, Number, UserTable, expected
from mvbench.data.views import Fill
from mvbench.errors import InputError, unknown
from mvbench.methods.spec import MethodSpec
from mvbench.plugins.catalog import catalog
from mvbench.plugins.entries import ExperimentEntry
from mvbench.records import MAX_TRIALS, Claim

FORMAT_VERSION = 1

Views = int | list[str]  # the first so many, or those named
_VIEWS: TypeAdapter[Views] = TypeAdapter(Views)


class Experiment(UserTable):
    version: Literal[1] = 1
    name: str = Field("default", min_length=1, max_length=250)
    description: str = ""
    datasets: dict[str, str | Path | Dataset] = {}  # by the name that tables show
    views: list[Views] | dict[str, list[Views]] = []  # for every dataset, or by its name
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

    @field_validator("protocols", "rates", "metrics", "claims", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return [value] if isinstance(value, str | int | float) else value

    @field_validator("views", mode="before")
    @classmethod
    def _view_selections(cls, value: Any) -> Any:
        if not isinstance(value, Mapping):
            return _selections(value)
        # Under one dataset, a list of names is its views, and not a selection for each name.
        return {
            str(dataset): _selections([views] if _are_names(views) else views)
            for dataset, views in value.items()
        }

    @field_validator("datasets", mode="before")
    @classmethod
    def _named_datasets(cls, value: Any) -> Any:
        if isinstance(value, Mapping):
            if not all(isinstance(each, str | os.PathLike | Dataset) for each in value.values()):
                raise expected("a table that gives a registered name or a path for each dataset")
            return value
        named = {}
        for number, source in enumerate(value if isinstance(value, list | tuple) else [value], 1):
            if not isinstance(source, str | os.PathLike | Dataset):
                raise expected("a list of names or paths")
            name = f"dataset {number}" if isinstance(source, Dataset) else os.fspath(source)
            named[name.rstrip("/") or name] = source  # as typed, or completed by the shell
        return named

    @field_validator("methods", mode="before")
    @classmethod
    def _method_tables(cls, value: Any) -> Any:
        many = value if isinstance(value, list | tuple) else [value]
        return [m if isinstance(m, Mapping | MethodSpec) else {"name": m} for m in many]

    def views_of(self, dataset: str) -> list[Views]:
        """Its selections. Without any, it keeps all its views."""
        return self.views.get(dataset, []) if isinstance(self.views, dict) else self.views

    @property
    def varies_views(self) -> bool:
        """On any dataset, also one that a flag left out: a part must claim what the whole does."""
        lists = self.views.values() if isinstance(self.views, dict) else [self.views]
        return any(len(selections) > 1 for selections in lists)

    def folder_of(self, path: str) -> Path:
        return self._folders.get(path, Path())

    def locate(self, path: str) -> Path:
        return self.folder_of(path) / user_path(path)

    def names_in_use(self) -> frozenset[str]:
        """The names whose parameters `set` can reach."""
        methods = [name for spec in self.methods for name in spec.aliases]
        protocols = [name.strip() for chain in self.protocols for name in chain.split("+")]
        return frozenset([*self.datasets, *methods, *protocols])


def _are_names(value: Any) -> bool:
    items = value if isinstance(value, list | tuple) else []
    return bool(items) and all(isinstance(item, str) and "," not in item for item in items)


def _selections(value: Any) -> list[Views]:
    many = value if isinstance(value, list | tuple | range) else [value]
    return [_view_selection(selection) for selection in many]


def _view_selection(selection: Any) -> Views:
    if isinstance(selection, str):
        names = [name.strip() for name in selection.split(",")]
        return int(selection) if selection.strip().removeprefix("-").isdecimal() else names
    with suppress(ValidationError):  # its message would name one half of the union
        if not isinstance(selection, bool | float) and selection != []:
            return _VIEWS.validate_python(selection)
    raise expected("a count of views, or a list of their names")


def define(source: str | os.PathLike[str] | None, overrides: Mapping[str, Any]) -> Experiment:
    """The registered experiment or file `source` with the overrides, or the overrides alone."""
    changes = Experiment.checked(overrides)
    base = changes if source is None else _read(source)
    experiment = changes if source is None else _amend(base, changes)
    for key, flag in (("datasets", "--dataset"), ("methods", "--method")):
        if not getattr(experiment, key):
            raise InputError(
                f"The experiment has no {key}. Name one with {flag}, or run a registered "
                "experiment, such as `mvbench run quickstart`."
            )
    _check_dataset_names(experiment, {*base.datasets, *experiment.datasets})
    return experiment


def _check_dataset_names(experiment: Experiment, known: set[str]) -> None:
    """`known` includes the file's datasets that a flag left out."""
    named = [(f"per_dataset of {spec.title}", set(spec.per_dataset)) for spec in experiment.methods]
    if isinstance(experiment.views, dict):
        named.append(("views", set(experiment.views)))
    for where, names in named:
        if strange := names - known:
            raise unknown(f"dataset in {where}:", min(strange), known)


def _read(source: str | os.PathLike[str]) -> Experiment:
    path = user_path(source)
    if isinstance(source, str) and (
        catalog().has(ExperimentEntry, source) or not (path.suffix or path.is_file())
    ):
        path = catalog().get(ExperimentEntry, source).path
    try:
        data = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the experiment file {path}: {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}.") from None
    version = data.get("version", FORMAT_VERSION)
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this mvbench reads up to "
            f"{FORMAT_VERSION}. Upgrade mvbench."
        )
    experiment = Experiment.checked({"name": path.stem, **data}, str(path))
    paths = [*map(str, experiment.datasets.values())]
    paths += [spec.name.rpartition(":")[0] for spec in experiment.methods]
    experiment._folders = dict.fromkeys(paths, path.parent)
    return experiment


def _amend(base: Experiment, changes: Experiment) -> Experiment:
    update = {key: getattr(changes, key) for key in changes.model_fields_set}
    if "methods" in update:
        update["methods"] = [spec for wanted in changes.methods for spec in _kept(base, wanted)]
    if "datasets" in update:
        update["datasets"] = {
            name: base.datasets.get(name, source) if isinstance(source, str) else source
            for name, source in changes.datasets.items()
        }
    if update.get("safeness") is False:
        update = {"max_repeats": None, "claims": []} | update
    if update.get("tune") == 0:
        update = {"tune_by": None, "tune_oracle": False} | update
    amended = base.model_copy(update=update)
    amended._rates_inherited = "protocols" in update and "rates" not in update
    amended._datasets_inherited = "datasets" not in update
    dropped = base.names_in_use() - amended.names_in_use()
    amended.set = {
        name: base.set.get(name, {}) | changes.set.get(name, {})
        for name in [*(name for name in base.set if name not in dropped), *changes.set]
    }
    return amended


def _kept(base: Experiment, wanted: MethodSpec) -> list[MethodSpec]:
    """A method asked for by name alone keeps the settings that the file gives it."""
    if wanted.model_fields_set != {"name"}:
        return [wanted]
    labelled = [spec for spec in base.methods if spec.title == wanted.name]
    return labelled or [spec for spec in base.methods if spec.name == wanted.name] or [wanted]
