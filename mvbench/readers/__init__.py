"""From a registered name or a path to a dataset. The rest of mvbench imports only this module.

A path is read in stages:

1. `formats` tells each file's format, and turns its bytes into a grid of cells or named variables.
2. `tables` finds the views and labels among grids, and `arrays` among variables.
3. `join` matches the samples of several tables by id.
4. `assemble` applies the `masks`, checks and fills the cells, and makes the dataset.

`reading` holds what all stages share, and `vocabulary` the words by which they guess. A format's
library is imported only when a file needs it.
"""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from mvbench.data.dataset import Dataset
from mvbench.data.files import names_file, user_path
from mvbench.data.views import FILLS, stored_bytes
from mvbench.errors import InputError, abbreviate, unknown
from mvbench.plugins.catalog import catalog
from mvbench.plugins.entries import DatasetEntry
from mvbench.plugins.parameters import resolve_parameters
from mvbench.readers.arrays import from_variables, masks_of_file
from mvbench.readers.arrays.variables import Variable
from mvbench.readers.assemble import ReadDataset
from mvbench.readers.formats import data_files, detect_format, note_unread, unzip
from mvbench.readers.formats.array_files import (
    load_idx,
    load_mat5,
    load_npy,
    load_npz,
    load_sparse_npz,
)
from mvbench.readers.join import Contents, join_views
from mvbench.readers.masks import MASK_NAME
from mvbench.readers.reading import (
    Gaps,
    Limit,
    Reading,
    check_given_limit,
    given_max_mb,
    is_registered,
    load_description,
)
from mvbench.readers.vocabulary import DATA_SUFFIXES

__all__ = [
    "Gaps",
    "ReadDataset",
    "check_given_limit",
    "load_dataset",
    "load_new_samples",
    "load_with_gaps",
    "matlab_variables",
]


DATASET_FILE = "dataset.toml"
LARGEST_MASK_FILE = 50_000_000
TABLES = {"text", "xlsx", "parquet", "mtx"}
VARIABLES = {"npz": load_npz, "mat5": load_mat5}
ARRAYS = {"npy": load_npy, "idx": load_idx, "sparse": load_sparse_npz}


def load_dataset(
    source: str | os.PathLike[str],
    params: Mapping[str, Any] | None = None,
    *,
    fill: str | None = None,
    max_mb: float | None = None,
    **named: Any,
) -> Dataset:
    """Load a registered dataset, or read your own file or folder, and return a Dataset.

    source: a registered name or a path. If a folder has the name of a registered dataset, write it
        as a path, such as "./digit".
    params, named: the parameters of a registered dataset, as a dictionary or as keywords.
    fill: "mean" or "zero", to replace single missing values in a file. By default, a file with such
        gaps is refused.
    max_mb: the most megabytes that a dataset may take in memory. The default is the variable
        MVBENCH_MAX_MB, or else 2000.

    The Dataset's `notes` say what mvbench guessed when it read the files.
    """
    return load_with_gaps(source, {**(params or {}), **named}, fill, max_mb, Gaps())


def load_with_gaps(
    source: str | os.PathLike[str],
    params: Mapping[str, Any] | None,
    fill: str | None,
    max_mb: float | None,
    gaps: Gaps,
) -> Dataset:
    if fill not in (None, *FILLS):
        raise unknown("fill", str(fill), FILLS)
    if isinstance(source, str) and not names_file(source):
        return _registered(catalog().get(DatasetEntry, source), dict(params or {}), max_mb)
    if not os.path.exists(user_path(source)):  # noqa: PTH110  (Path.exists raises for long names)
        raise InputError(f"There is no file or folder '{source}'.")
    if params:
        raise InputError(f"The file '{source}' takes no --set. Use --fill, or a dataset file.")
    return _read(user_path(source), Reading(Limit(max_mb), fill, gaps=gaps))


def load_new_samples(
    source: str | os.PathLike[str],
    like: Dataset,
    fill: str | None,
    max_mb: float | None,
    fills: bool = False,
) -> Dataset:
    """A few samples leave much to guess, which the features of the earlier ones settle."""
    if isinstance(source, str) and not names_file(source):
        return load_dataset(source, max_mb=max_mb)
    expected = frozenset(name for names in like.features.values() for name in names)
    reading = Reading(Limit(max_mb), fill, gaps=Gaps(fills), expected=expected)
    reading.described = frozenset(like.covariates)
    if isinstance(like, ReadDataset):
        reading.description, reading.earlier = like.passed_on, like.derived.among(expected)
    reading.inherited = reading.description
    return _read(user_path(source), reading)


def matlab_variables(path: Path) -> dict[str, Any]:
    """Of a file that is no dataset: by name, with cells as lists and structs as dictionaries."""
    reading = Reading(Limit(None))
    kind = detect_format(path, reading)
    if kind == "mat5":
        return load_mat5(path, reading)
    if kind != "hdf5":
        raise InputError(f"{path} is damaged or not a MATLAB file. Fetch or save it again.")
    from mvbench.readers.formats.hdf5 import load_mat73, open_hdf5

    with open_hdf5(path) as file:
        return load_mat73(file, reading)


# Registered datasets


def _registered(entry: DatasetEntry, params: dict[str, Any], max_mb: float | None) -> Dataset:
    token, earlier = given_max_mb.set(max_mb), is_registered.set(True)
    try:
        dataset = _call_loader(entry, params)
        check_given_limit(sum(map(stored_bytes, dataset.Xs)), f"The dataset '{entry.name}'")
    finally:
        given_max_mb.reset(token)
        is_registered.reset(earlier)
    return replace(dataset, trusted=True)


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


# Files


def _read(path: Path, reading: Reading) -> Dataset:
    with ExitStack() as cleanup:
        path = reading.location = _follow_description(path, reading)
        name = path.resolve().name
        files = data_files(path, reading, cleanup)
        if mask_file := _mask_file(path, reading):
            files |= data_files(mask_file, reading, cleanup)
        if list(files.values()) == ["zip"]:
            folder = unzip(next(iter(files)), cleanup)
            if reading.inherits or not reading.description.given_keys:
                folder = _follow_description(folder, reading, confined=True)
            files = data_files(folder, reading, cleanup, name)
        usual_fill = "mean" if reading.gaps.fills else None
        reading.fill = reading.fill or reading.description.fill or usual_fill
        if reading.inherits and (keys := reading.description.given_keys):
            reading.note(f"Followed the data's dataset file for: {', '.join(sorted(keys))}.")
        return _read_files(files, name, reading)


def _follow_description(path: Path, reading: Reading, *, confined: bool = False) -> Path:
    """The data's path, after taking the overrides from a dataset file if there is one."""
    _require(path)
    file = path / DATASET_FILE if path.is_dir() else path
    if file.suffix.lower() != ".toml" or not file.is_file():
        return path
    reading.description = load_description(file)
    reading.note(f"Followed {file.name}.")
    target = file.parent / user_path(reading.description.path or ".")
    if confined and not target.resolve().is_relative_to(path.resolve()):
        raise InputError(f"The path in the archive's {DATASET_FILE} leads outside the archive.")
    _require(target)
    return target


def _mask_file(path: Path, reading: Reading) -> Path | None:
    """The file that `mask` names, beside the data or in their folder."""
    folder = path if path.is_dir() else path.parent
    file = folder / user_path((reading.description.mask or "").partition(":")[0])
    return file if os.path.isfile(file) and file != path else None  # noqa: PTH113


def _require(path: Path) -> None:
    try:
        found = path.is_file() or path.is_dir()
    except OSError as error:
        raise InputError(f"{path} cannot be opened: {error.strerror}.") from None
    if not found:
        raise InputError(f"There is no file or folder {path}. Check the path.")


def _read_files(files: dict[Path, str], name: str, reading: Reading) -> Dataset:
    """`files` gives the format of each."""
    masks: list[Variable] = []
    if not set(files.values()) <= TABLES:
        files, masks = _without_masks(files, reading)
        # Beside arrays, text without a usual suffix is no table of theirs.
        texts = [path for path, kind in files.items() if kind == "text"]
        doubtful = [path for path in texts if path.suffix.lower() not in DATA_SUFFIXES]
        files = _without(doubtful, files, reading)
    if set(files.values()) <= TABLES and not masks:
        from mvbench.readers.tables import read_tables

        return read_tables(files, name, reading)
    if len(remarks := [path for path in files if path.suffix == ".txt"]) == len(files) - 1:
        files = _without(remarks, files, reading)
    if set(files.values()) <= set(ARRAYS):
        arrays = {path.stem: ARRAYS[kind](path, reading) for path, kind in files.items()}
        return from_variables(arrays, name, reading, masks, from_matlab=False)
    if len(files) > 1:
        raise InputError(
            f"{name} holds several datasets or kinds of file: {abbreviate(p.name for p in files)}. "
            "Give one file, or a folder with only the tables of one dataset."
        )
    ((path, kind),) = files.items()
    if kind in VARIABLES:
        variables = VARIABLES[kind](path, reading)
        return from_variables(variables, path.name, reading, masks, from_matlab=kind == "mat5")
    if kind == "hdf5":
        return _read_hdf5(path, masks, reading)
    raise InputError(f"{name} holds {path.name} within or beside an archive. Unpack it first.")


def _without(unread: list[Path], files: dict[Path, str], reading: Reading) -> dict[Path, str]:
    note_unread(unread, reading)
    return {path: kind for path, kind in files.items() if path not in unread}


def _without_masks(
    files: dict[Path, str], reading: Reading
) -> tuple[dict[Path, str], list[Variable]]:
    """Small files of masks may lie beside those that hold the arrays."""
    rest, masks = dict(files), []
    stated = (reading.description.mask or "").partition(":")[0]
    is_loose = set(files.values()) <= {*ARRAYS, *TABLES}  # each array is a variable of the folder
    for path in sorted(files, key=lambda p: (p.name != Path(stated).name, p.stat().st_size)):
        kind, is_stated = files[path], path.name == Path(stated).name
        if len(rest) == 1 or path.stat().st_size > LARGEST_MASK_FILE:
            break
        if is_loose and kind in ARRAYS and not is_stated:
            continue
        if kind in TABLES and not is_stated and not MASK_NAME.fullmatch(path.name):
            continue
        content, headings = _small_content(path, kind, reading)
        if found := masks_of_file(stated if is_stated else path.name, content, headings, reading):
            masks += found
            del rest[path]
    return rest, masks


def _small_content(path: Path, kind: str, reading: Reading) -> tuple[Any, list[str]]:
    """Its variables, or its one array and its headings. It is read apart, as it may be no mask."""
    reading = replace(reading, limit=Limit(reading.limit.max_mb), notes=[])
    if kind in TABLES - {"mtx"}:
        from mvbench.readers.tables import table_numbers

        return table_numbers(path, kind, reading)
    if kind == "hdf5" and path.suffix.lower() == ".mat":
        return matlab_variables(path), []
    load = (VARIABLES | ARRAYS).get(kind)
    return load(path, reading) if load else {}, []


def _read_hdf5(path: Path, masks: Sequence[Variable], reading: Reading) -> Dataset:
    from mvbench.readers.formats.hdf5 import load_mat73, open_hdf5
    from mvbench.readers.formats.omics import is_mudata, load_mofa_or_tenx, load_mudata

    with open_hdf5(path) as file:
        if is_mudata(file, path):
            return join_views(load_mudata(file, path.name, reading), reading)
        if views := load_mofa_or_tenx(file, path.name, reading):
            return join_views(Contents(views), reading)
        from_matlab = file.userblock_size > 0 or path.suffix.lower() == ".mat"
        variables = load_mat73(file, reading)
    return from_variables(variables, path.name, reading, masks, from_matlab=from_matlab)
