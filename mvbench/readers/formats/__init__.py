"""The first stage: which files hold data, and in which format.

A format is told by a file's content. Zip and gzip files are unpacked into a scratch folder, within
the size limit. The modules of this package then read the bytes:

    table_files   CSV, Excel and Parquet, as a grid of `cells`
    array_files   MATLAB 5 to 7, NumPy and IDX, as named variables
    hdf5          MATLAB 7.3 and plain HDF5, as named variables
    omics         MuData, MOFA and 10x, which say themselves what the views are

A new format needs an entry in `SIGNATURES`, its suffix in `vocabulary.BINARY_SUFFIXES`, a loader,
and a line in `readers._read_files`; or, for a table, in `readers.TABLES` and `load_grids`.
"""

import gzip
import re
import zipfile
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from mvbench.errors import InputError, abbreviate
from mvbench.readers.reading import Reading, damaged, parsing
from mvbench.readers.vocabulary import (
    BINARY_SUFFIXES,
    CLASS_WORD,
    DATA_SUFFIXES,
    LABELS_NAME,
    natural_order,
    plain,
    table_name,
)

HDF5 = b"\x89HDF\r\n\x1a\n"
SIGNATURES = {
    rb"\x93NUMPY": "npy",
    rb"\x1f\x8b": "gzip",
    rb"%%MatrixMarket": "mtx",
    rb"PAR1[\x00-\x1f]": "parquet",
    rb"\0\0[\x08\x09\x0b-\x0e][\1-\4]": "idx",
}
REFUSED = {
    rb"\x80[\2-\5]": "is a pickle, which is never loaded because it can run code. Save it as .npz.",
    rb"Rar!|7z\xbc\xaf|BZh\d1AY|\xfd7zXZ|(?s:.{257})ustar": "is an archive. Unpack it first.",
    rb"\xd0\xcf\x11\xe0": "is an old or encrypted Excel file. Save it as plain .xlsx or CSV.",
    rb"version https://git-lfs": "is a Git LFS pointer, not the data. Fetch it with git lfs pull.",
    rb"(?i)\s*<(!doctype|html)": "is a web page, not data. Download the raw file.",
    rb"# Created by Octave|Octave-1-": "is in Octave's own format. Save it with save -v7.",
}
R_SUFFIXES = {".rds", ".rda", ".rdata"}  # R compresses them in three ways, which hides the content
UNREAD_SUFFIXES = R_SUFFIXES | {".feather", ".arrow", ".loom", ".sav", ".dta", ".sas7bdat"}
R_CONTENT = rb"RD[XA][23]\n|X\n\0\0\0"
TRIPLETS = rb"(%.*\n)*\s*\d+[ \t]+\d+([ \t]+\S+)?[ \t\r]*\n"


def detect_format(path: Path, reading: Reading) -> str:
    """One of mat5, hdf5, npz, sparse, npy, idx, zip, gzip, xlsx, parquet, mtx and text."""
    with parsing(path.name), path.open("rb") as file:
        head = file.read(4096)
    if not head:
        raise InputError(f"{path.name} is empty. Fetch or save it again, or remove it.")
    if any(head.startswith(HDF5, offset) for offset in (0, 512, 1024, 2048)):
        return "hdf5"
    if head[124:128] in (b"\0\1IM", b"\1\0MI"):
        return "mat5"
    if head.startswith((b"PK\3\4", b"PK\5\6")):
        return _zip_format(path, reading)
    for signature, name in SIGNATURES.items():
        if re.match(signature, head):
            return name
    if path.suffix.lower() in R_SUFFIXES or re.match(R_CONTENT, head):
        raise InputError(f"{path.name} is an R data file. Write each view with write.csv.")
    if path.suffix.lower() == ".mtx" and re.match(TRIPLETS, head):
        raise InputError(
            f"{path.name} lists entries of a matrix, but lacks the header that says how. Begin it "
            "with the line '%%MatrixMarket matrix coordinate real general', and then one with the "
            "numbers of rows, columns and entries. Count rows and columns from 1."
        )
    for signature, reason in REFUSED.items():
        if re.match(signature, head):
            raise InputError(f"{path.name} {reason}")
    if path.suffix.lower() in BINARY_SUFFIXES:
        hint = "; a version 4 file needs save -v7" if path.suffix.lower() == ".mat" else ""
        raise damaged(path.name, f"it does not begin like a {path.suffix} file{hint}")
    return "text"


def _zip_format(path: Path, reading: Reading) -> str:
    names = _check_zip(path, reading)
    if "xl/workbook.xml" in names:
        return "xlsx"
    if any(name.endswith("data.pkl") for name in names):
        raise InputError(f"{path.name} holds a pickle, which is never loaded. Save it as .npz.")
    if names and all(name.endswith(".npy") and "/" not in name for name in names):
        return "sparse" if {"format.npy", "shape.npy", "data.npy"} <= set(names) else "npz"
    return "zip"


# The files of a folder

# Files other than tables have these too.
TABLE_SUFFIXES = {".dat", ".data", ".gct", ".cct", ".tsi", ".counts", ".expr", ".matrix"}
PROSE = re.compile(rb"(?:\b[A-Za-z]+[,.:]? ){5,}")
NOT_DATA = re.compile(r"readme|licen[cs]e|notice|citation|changelog|md5|sha256", re.IGNORECASE)


def data_files(path: Path, reading: Reading, cleanup: ExitStack, name: str = "") -> dict[Path, str]:
    """The format of each data file, with gzip files unpacked."""
    files = {}
    for file in _listed(path, name or str(path), reading) if path.is_dir() else [path]:
        kind = detect_format(file, reading)
        if kind == "gzip":
            file = _gunzip(file, _scratch(cleanup), reading)
            kind = detect_format(file, reading)
        files[file] = kind
    return files


def _listed(folder: Path, name: str, reading: Reading) -> list[Path]:
    with parsing(name):
        entries = sorted(folder.iterdir(), key=lambda path: natural_order(path.name))
    entries = [path for path in entries if not path.name.startswith((".", "~$"))]
    listed = reading.description.listed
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
    if not reading.description.views:
        _refuse_unread_views(entries, files, name)
    note_unread([p for p in entries if p not in files and p.suffix.lower() != ".toml"], reading)
    return files


def _refuse_unread_views(entries: list[Path], files: list[Path], name: str) -> None:
    """Or the tables that only describe their samples would pass for the views."""
    tables = {table_name(path) for path in files if not LABELS_NAME.fullmatch(table_name(path))}
    unread = [
        p.name for p in entries if p.suffix.lower() in UNREAD_SUFFIXES and p.stem not in tables
    ]
    if unread and len(unread) >= len(tables):
        raise InputError(
            f"{name} holds data in a format that cannot be read: {abbreviate(unread)}. Write each "
            "view with write.csv or the like, under the same name. Move the others elsewhere."
        )


def note_unread(paths: list[Path], reading: Reading) -> None:
    if paths:
        reading.note(f"Not read: {abbreviate(path.name for path in paths)}.")


def _is_data(path: Path) -> bool:
    """A .txt file must not be prose.

    Without a suffix that says so, a file must be named as labels are, or be mostly numbers.
    """
    suffix = path.suffix.lower()
    if suffix in DATA_SUFFIXES - {".txt"}:
        return True
    if path.suffix == ".bed":  # in place of a 10x matrix's features
        siblings = [other.name for other in path.parent.iterdir()]
        lists = [name for name in siblings if re.search(r"(features|genes)\.tsv", name)]
        return path.stem.endswith("peaks") and any(".mtx" in n for n in siblings) and not lists
    if path.name.endswith("~") or (
        table_name(path) != path.name and suffix not in {*TABLE_SUFFIXES, ".txt"}
    ):
        return False
    with parsing(path.name), path.open("rb") as file:
        heading = file.readline(200)
        file.seek(max(path.stat().st_size - 4096, 0))
        tail = file.read()
    if suffix == ".txt":
        return b"\t" in tail or 2 * sum(map(len, PROSE.findall(tail))) <= len(tail)
    cells = re.split(rb"[\s,;]+", tail.strip())
    n_numbers = sum(
        bool(re.fullmatch(rb"[-+]?\d*\.?\d+(e[-+]?\d+)?|NA", cell, re.I)) for cell in cells
    )
    is_named = LABELS_NAME.fullmatch(table_name(path)) or CLASS_WORD.fullmatch(plain(path.stem))
    has_suffixed = any(p.suffix.lower() in DATA_SUFFIXES for p in path.parent.iterdir())
    if has_suffixed and not is_named and not re.search(rb"[\t,; ].*[\t,; ]\"?[A-Za-z]", heading):
        return False  # a log or a list of numbers
    return len(cells) > 3 and bool(is_named or 3 * n_numbers >= max(len(cells), 9))


# Archives

BLOCK = 1 << 16
BYTES_PER_MEMBER = 4096


def _check_zip(path: Path, reading: Reading) -> list[str]:
    """The names in an archive, if its members can be unpacked safely within the limit.

    `zipfile` stops at a member's declared size, so the declared sizes can be trusted.
    """
    with parsing(path.name), zipfile.ZipFile(path) as archive:
        entries = archive.infolist()
    for entry in entries:
        if entry.flag_bits & 1:
            raise InputError(f"{path.name} is protected by a password. Unpack it first.")
        # zipfile inflates the other methods without a bound on each step.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"{path.name} uses an unusual compression. Unpack it first.")
    reading.limit.check(sum(entry.file_size + BYTES_PER_MEMBER for entry in entries), path.name)
    return [entry.filename for entry in entries]


def unzip(path: Path, cleanup: ExitStack) -> Path:
    """The innermost folder that holds all of the archive. Its size has been checked."""
    folder = _scratch(cleanup)
    with parsing(path.name), zipfile.ZipFile(path) as archive:
        for entry in archive.infolist():
            entry.filename = entry.filename.replace("\\", "/")
            name = PurePosixPath(entry.filename)
            if name.is_absolute() or ".." in name.parts or ":" in name.as_posix()[:2]:
                raise InputError(
                    f"{path.name} holds the path {entry.filename}, which leads outside the "
                    "archive. Pack the files again with relative paths."
                )
            if not (entry.is_dir() or "__MACOSX" in name.parts or name.name.startswith(".")):
                archive.extract(entry, folder)
    while len(inside := list(folder.iterdir())) == 1 and inside[0].is_dir():
        folder = inside[0]
    return folder


def _gunzip(path: Path, folder: Path, reading: Reading) -> Path:
    """The bytes go to disk, so they are checked here and claimed only when they are read."""
    target = folder / path.name.removesuffix(".gz")
    with parsing(path.name), gzip.open(path) as stream, target.open("wb") as file:
        while block := stream.read(BLOCK):
            reading.limit.check(file.tell() + len(block), path.name)
            file.write(block)
    return target


def _scratch(cleanup: ExitStack) -> Path:
    return Path(cleanup.enter_context(TemporaryDirectory(prefix="mvbench-")))
