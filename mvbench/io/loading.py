"""A dataset from its registered name or its path."""

import os
from pathlib import Path
from typing import Any

from mvbench.data.dataset import Dataset
from mvbench.errors import InputError
from mvbench.plugins.catalog import catalog
from mvbench.plugins.entries import DatasetEntry
from mvbench.plugins.parameters import resolve_parameters


def load_dataset(
    source: str | os.PathLike[str],
    *,
    fill: str | None = None,
    max_mb: float | None = None,
    **params: Any,
) -> Dataset:
    """A registered dataset, with its parameters, or the file or folder at a path.

    A registered name wins over a path of the same spelling; write `./digit` for the path.
    For files: `fill` is "mean" or "zero", without which scattered missing cells are refused, and
    `max_mb` is the most that the data may expand to. Whatever was guessed is in `notes`.
    """
    return load_with(source, params, fill, max_mb)


def load_with(
    source: str | os.PathLike[str], params: dict[str, Any], fill: str | None, max_mb: float | None
) -> Dataset:
    if isinstance(source, str) and not names_file(source):
        return _registered(catalog().get(DatasetEntry, source), params)
    if not os.path.exists(source):  # noqa: PTH110  (Path.exists raises for an over-long name)
        raise InputError(f"There is no file or folder '{source}'.")
    if params:
        raise InputError(f"The file '{source}' takes no --set. Use --fill, or a dataset file.")
    from mvbench.io import read_dataset

    return read_dataset(Path(source), fill=fill, max_mb=max_mb)


def names_file(text: str) -> bool:
    if catalog().has(DatasetEntry, text):
        return False
    return any(mark in text for mark in "./\\") or os.path.exists(text)  # noqa: PTH110


def _registered(entry: DatasetEntry, params: dict[str, Any]) -> Dataset:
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
