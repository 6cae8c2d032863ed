"""Reading an experiment file, and narrowing or overriding it."""

import os
import tomllib
from collections.abc import Mapping
from typing import Any

from mvbench.data.files import user_path
from mvbench.errors import InputError, unknown
from mvbench.experiment.spec import FORMAT_VERSION, Experiment
from mvbench.methods.spec import MethodSpec
from mvbench.plugins.catalog import catalog
from mvbench.plugins.entries import ExperimentEntry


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
