"""From a path to the reader for it. Each format's library is imported only when it is needed."""

import re
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from mvbench.data.dataset import Dataset
from mvbench.errors import InputError
from mvbench.io.archives import gunzip, unzip
from mvbench.io.description import load_description
from mvbench.io.formats import BINARY_SUFFIXES, detect_format
from mvbench.io.join import join
from mvbench.io.layout import from_variables
from mvbench.io.numpy_files import load_idx, load_npy, load_npz
from mvbench.io.reading import Reading, abbreviate, parsing
from mvbench.io.variables import natural_order

DESCRIPTION = "dataset.toml"
DATA_SUFFIXES = BINARY_SUFFIXES | {".csv", ".tsv", ".tab", ".txt", ".xls"}
NOT_DATA = re.compile(r"readme|licen[cs]e|notice|citation|changelog|md5|sha256", re.IGNORECASE)
TABLES = {"text", "xlsx", "parquet"}
ARRAYS = {"npy": load_npy, "idx": load_idx}


def read_source(path: Path, reading: Reading) -> Dataset:
    with ExitStack() as cleanup:
        path = _follow_description(path, reading)
        name = path.resolve().name
        files = _files(path, reading, cleanup)
        if list(files.values()) == ["zip"]:
            folder = unzip(next(iter(files)), _scratch(cleanup), reading)
            if not reading.description.model_fields_set - {"version"}:
                folder = _follow_description(folder, reading, confined=True)
            files = _files(folder, reading, cleanup, name)
        return _read_files(files, name, reading)


def _scratch(cleanup: ExitStack) -> Path:
    return Path(cleanup.enter_context(TemporaryDirectory(prefix="mvbench-")))


def _follow_description(path: Path, reading: Reading, *, confined: bool = False) -> Path:
    """The data's path, after taking the overrides from a dataset file if there is one."""
    _require(path)
    file = path / DESCRIPTION if path.is_dir() else path
    if file.suffix.lower() != ".toml" or not file.is_file():
        return path
    reading.description = load_description(file)
    reading.fill = reading.fill or reading.description.fill
    reading.note(f"Followed {file.name}.")
    target = file.parent / (reading.description.path or ".")
    if confined and not target.resolve().is_relative_to(path.resolve()):
        raise InputError(f"The path in the archive's {DESCRIPTION} leads outside the archive.")
    _require(target)
    return target


def _require(path: Path) -> None:
    try:
        found = path.is_file() or path.is_dir()
    except OSError as error:
        raise InputError(f"{path} cannot be opened: {error.strerror}.") from None
    if not found:
        raise InputError(f"There is no file or folder {path}. Check the path.")


def _files(path: Path, reading: Reading, cleanup: ExitStack, name: str = "") -> dict[Path, str]:
    """The format of each data file, with gzip files unpacked."""
    files = {}
    for file in _data_files(path, name or str(path), reading) if path.is_dir() else [path]:
        kind = detect_format(file, reading)
        if kind == "gzip":
            file = gunzip(file, _scratch(cleanup), reading)
            kind = detect_format(file, reading)
        files[file] = kind
    return files


def _data_files(folder: Path, name: str, reading: Reading) -> list[Path]:
    with parsing(name):
        entries = sorted(folder.iterdir(), key=lambda path: natural_order(path.name))
    entries = [path for path in entries if not path.name.startswith((".", "~$"))]
    files = [
        path
        for path in entries
        if path.is_file() and path.suffix.lower() in DATA_SUFFIXES and not NOT_DATA.match(path.name)
    ]
    if not files:
        raise InputError(
            f"{name} holds no data file. Expected one table per view (CSV, TSV, Parquet or Excel), "
            "or one .mat, .npz or .h5mu file."
        )
    if others := [p.name for p in entries if p not in files and p.suffix.lower() != ".toml"]:
        reading.note(f"Not read: {abbreviate(others)}.")
    return files


def _read_files(files: dict[Path, str], name: str, reading: Reading) -> Dataset:
    kinds = set(files.values())
    if kinds <= TABLES:
        from mvbench.io.folder import read_tables

        return read_tables(files, name, reading)
    if kinds <= set(ARRAYS):
        arrays = {path.stem: ARRAYS[kind](path, reading) for path, kind in files.items()}
        return from_variables(arrays, name, reading, from_matlab=False)
    if len(rest := {path: kind for path, kind in files.items() if path.suffix != ".txt"}) == 1:
        if len(files) > 1:
            reading.note(
                f"Not read: {abbreviate(path.name for path in files if path not in rest)}."
            )
        files = rest
    if len(files) > 1:
        raise InputError(
            f"{name} holds several datasets or kinds of file: {abbreviate(p.name for p in files)}. "
            "Give one file, or a folder with only the tables of one dataset."
        )
    ((path, kind),) = files.items()
    if kind == "npz":
        return from_variables(load_npz(path, reading), path.name, reading, from_matlab=False)
    if kind == "mat5":
        from mvbench.io.mat5 import load_mat5

        return from_variables(load_mat5(path, reading), path.name, reading, from_matlab=True)
    if kind == "hdf5":
        return _read_hdf5(path, reading)
    raise InputError(f"{name} holds {path.name} within or beside an archive. Unpack it first.")


def _read_hdf5(path: Path, reading: Reading) -> Dataset:
    from mvbench.io.hdf5 import attribute, open_hdf5
    from mvbench.io.mat73 import load_mat73

    with open_hdf5(path) as file:
        if attribute(file, "encoding-type") in ("MuData", "anndata") or (
            not file.userblock_size and {"mod", "obs"} & set(file) and path.suffix != ".mat"
        ):
            from mvbench.io.mudata import load_mudata

            return join(*load_mudata(file, path.name, reading), reading)
        from_matlab = file.userblock_size > 0 or path.suffix.lower() == ".mat"
        variables = load_mat73(file, reading)
    return from_variables(variables, path.name, reading, from_matlab=from_matlab)
