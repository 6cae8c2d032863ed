"""From a path to the reader for it. Each format's library is imported only when it is needed."""

import re
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from mvbench.data.dataset import Dataset
from mvbench.errors import InputError, abbreviate, unknown
from mvbench.readers.archives import gunzip, unzip
from mvbench.readers.description import MASK_KEYS, TABLE_KEYS, load_description
from mvbench.readers.formats import DATA_SUFFIXES, detect_format, table_name
from mvbench.readers.headings import ANSWER_WORD, LABELS_NAME, plain
from mvbench.readers.join import SampleRows, join
from mvbench.readers.layout import from_variables
from mvbench.readers.numpy_files import load_idx, load_npy, load_npz
from mvbench.readers.ordering import natural_order
from mvbench.readers.reading import Reading, parsing

if TYPE_CHECKING:
    import h5py

DESCRIPTION = "dataset.toml"
# Files other than tables have these too.
TABLE_SUFFIXES = {".dat", ".data", ".gct", ".cct", ".tsi", ".counts", ".expr", ".matrix"}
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
            if reading.inherits or not reading.description.model_fields_set - {"version"}:
                folder = _follow_description(folder, reading, confined=True)
            files = _files(folder, reading, cleanup, name)
        reading.fill = reading.fill or reading.description.fill
        if reading.inherits and (keys := reading.description.model_fields_set - {"version"}):
            reading.note(f"Followed the data's dataset file for: {', '.join(sorted(keys))}.")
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
    reading.note(f"Followed {file.name}.")
    target = reading.description.data_path(file)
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
    listed = {name for _, name in reading.description.named_views()} | {reading.description.labels}
    files = [
        path
        for path in entries
        if path.is_file()
        and (path.name in listed or (not NOT_DATA.match(path.name) and _is_data(path)))
    ]
    if not files:
        held = f": it has {abbreviate(path.name for path in entries)}" if entries else ""
        raise InputError(
            f"{name} holds no data file{held}. Expected one table per view (CSV, TSV, Parquet or "
            "Excel), or one .mat, .npz or .h5mu file."
        )
    if others := [p.name for p in entries if p not in files and p.suffix.lower() != ".toml"]:
        reading.note(f"Not read: {abbreviate(others)}.")
    return files


def _is_data(path: Path) -> bool:
    """Without a suffix that says so, a file must be named as labels are, or be mostly numbers."""
    if path.suffix.lower() in DATA_SUFFIXES:
        return True
    if path.name.endswith("~") or (
        table_name(path) != path.name and path.suffix not in TABLE_SUFFIXES
    ):
        return False
    with parsing(path.name), path.open("rb") as file:
        heading = file.readline(200)
        file.seek(max(path.stat().st_size - 4096, 0))
        tail = file.read()
    cells = re.split(rb"[\s,;]+", tail.strip())
    n_numbers = sum(
        bool(re.fullmatch(rb"[-+]?\d*\.?\d+(e[-+]?\d+)?|NA", cell, re.I)) for cell in cells
    )
    is_named = LABELS_NAME.fullmatch(table_name(path)) or ANSWER_WORD.fullmatch(plain(path.stem))
    has_suffixed = any(p.suffix.lower() in DATA_SUFFIXES for p in path.parent.iterdir())
    if has_suffixed and not is_named and not re.search(rb"[\t,; ].*[\t,; ]\"?[A-Za-z]", heading):
        return False  # a log or a list of numbers
    return len(cells) > 3 and bool(is_named or 3 * n_numbers >= max(len(cells), 9))


def _read_files(files: dict[Path, str], name: str, reading: Reading) -> Dataset:
    # Beside arrays, text without a usual suffix is no table of theirs.
    if not set(files.values()) <= {"mtx"} | TABLES:
        doubtful = [
            p
            for p, kind in files.items()
            if kind == "text" and p.suffix.lower() not in DATA_SUFFIXES
        ]
        if doubtful:
            reading.note(f"Not read: {abbreviate(path.name for path in doubtful)}.")
        files = {path: kind for path, kind in files.items() if path not in doubtful}
    kinds = set(files.values())
    if kinds <= {"mtx"} | TABLES:
        return _read_tables(files, name, reading)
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
        from mvbench.readers.mat5 import load_mat5

        return from_variables(load_mat5(path, reading), path.name, reading, from_matlab=True)
    if kind == "hdf5":
        return _read_hdf5(path, reading)
    raise InputError(f"{name} holds {path.name} within or beside an archive. Unpack it first.")


def _read_tables(files: dict[Path, str], name: str, reading: Reading) -> Dataset:
    from mvbench.readers.folder import read_tables

    views = {}
    if matrices := [path for path, kind in files.items() if kind == "mtx"]:
        from mvbench.readers.tenx import load_tenx, tenx_files

        parts = tenx_files(files, matrices, name)
        views = load_tenx(parts, reading)
        files = {path: kind for path, kind in files.items() if path not in parts}
    return read_tables(files, name, reading, views)


def _read_hdf5(path: Path, reading: Reading) -> Dataset:
    from mvbench.readers.hdf5 import attribute, open_hdf5
    from mvbench.readers.mat73 import load_mat73

    with open_hdf5(path) as file:
        if attribute(file, "encoding-type") in ("MuData", "anndata") or (
            not file.userblock_size and {"mod", "obs"} & set(file) and path.suffix != ".mat"
        ):
            from mvbench.readers.mudata import load_mudata

            return join(*load_mudata(file, path.name, reading), reading)
        if views := _views_by_convention(file, path.name, reading):
            return join(views, [], reading)
        from_matlab = file.userblock_size > 0 or path.suffix.lower() == ".mat"
        variables = load_mat73(file, reading)
    return from_variables(variables, path.name, reading, from_matlab=from_matlab)


def _views_by_convention(file: "h5py.File", name: str, reading: Reading) -> dict[str, SampleRows]:
    """Those of a MOFA or 10x file; none if the dataset file picks variables of its own."""
    from mvbench.readers.mofa import is_mofa, load_mofa
    from mvbench.readers.tenx import is_tenx_hdf5, load_tenx_hdf5

    description, listed = reading.description, reading.description.named_views()
    names_variables = any(source.partition(".")[0] in file for _, source in listed)
    load = load_mofa if is_mofa(file) else load_tenx_hdf5 if is_tenx_hdf5(file) else None
    if not load or names_variables or description.labels or description.ids is not None:
        return {}
    reading.refuse((*TABLE_KEYS, *MASK_KEYS, "label_column"), "MOFA and 10x files")
    views = load(file, name, reading)
    if strangers := [source for _, source in listed if source not in views]:
        raise unknown("view", strangers[0], views)
    return {alias or source: views[source] for alias, source in listed} or views
