"""A dataset from its registered name or its path."""

import os
from pathlib import Path
from typing import Any

from mvbench.data.dataset import Dataset
from mvbench.data.files import user_path
from mvbench.errors import InputError
from mvbench.plugins.catalog import catalog
from mvbench.plugins.entries import DatasetEntry
from mvbench.plugins.parameters import resolve_parameters
from mvbench.readers.description import Description
from mvbench.readers.inheritance import ReadDataset
from mvbench.readers.reading import Limit, Reading, check_given_limit, given_max_mb
from mvbench.readers.sources import read_source


def load_dataset(
    source: str | os.PathLike[str],
    *,
    fill: str | None = None,
    max_mb: float | None = None,
    **params: Any,
) -> Dataset:
    """A registered dataset, with its parameters, or the file or folder at a path.

    A registered name wins over a path of the same spelling; write `./digit` for the path.
    For files, `fill` is "mean" or "zero", without which scattered missing cells are refused.
    `max_mb` is the most that the data may expand to. Whatever was guessed is in `notes`.
    """
    return load_with(source, params, fill, max_mb)


def load_with(
    source: str | os.PathLike[str], params: dict[str, Any], fill: str | None, max_mb: float | None
) -> Dataset:
    if isinstance(source, str) and not names_file(source):
        return _registered(catalog().get(DatasetEntry, source), params, max_mb)
    if not os.path.exists(user_path(source)):  # noqa: PTH110  (Path.exists raises for long names)
        raise InputError(f"There is no file or folder '{source}'.")
    if params:
        raise InputError(f"The file '{source}' takes no --set. Use --fill, or a dataset file.")
    from mvbench.readers import read_dataset

    return read_dataset(Path(source), fill=fill, max_mb=max_mb)


def names_file(text: str) -> bool:
    if catalog().has(DatasetEntry, text):
        return False
    return any(mark in text for mark in "./\\") or os.path.exists(text)  # noqa: PTH110


def _registered(entry: DatasetEntry, params: dict[str, Any], max_mb: float | None) -> Dataset:
    token = given_max_mb.set(max_mb)
    try:
        dataset = _call_loader(entry, params)
        check_given_limit(sum(X.nbytes for X in dataset.Xs), f"The dataset '{entry.name}'")
    finally:
        given_max_mb.reset(token)
    return dataset


def _call_loader(entry: DatasetEntry, params: dict[str, Any]) -> Dataset:
    try:
        load = entry.resolve()
        dataset = load(**resolve_parameters(load, {**entry.params, **params}, entry.name))
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"The dataset '{entry.name}' did not load: {type(error).__name__}: {error}"
        ) from error
    if not isinstance(dataset, Dataset):
        raise InputError(f"The dataset '{entry.name}' must return an mvbench.Dataset.")
    return dataset


def load_new_samples(
    source: str | os.PathLike[str], like: Dataset, fill: str | None, max_mb: float | None
) -> Dataset:
    """A few samples leave much to guess, which the features of the earlier ones settle."""
    if isinstance(source, str) and not names_file(source):
        return load_with(source, {}, fill, max_mb)
    expected = frozenset(name for names in like.features.values() for name in names)
    inherited = like.passed_on if isinstance(like, ReadDataset) else Description(version=1)
    reading = Reading(Limit(max_mb), fill, inherited, expected=expected, inherited=inherited)
    return read_source(user_path(source), reading)
