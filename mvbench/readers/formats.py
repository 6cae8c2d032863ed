"""Telling a file's format from its content."""

import re
from pathlib import Path

from mvbench.errors import InputError
from mvbench.readers.archives import check_zip
from mvbench.readers.reading import Reading, damaged, parsing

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
    rb"RD[XA][23]\n|X\n\0\0\0": "is an R data file. Write each view with write.csv.",
}
BINARY_SUFFIXES = {".mat", ".npz", ".npy", ".h5mu", ".h5ad", ".h5", ".hdf5", ".zip", ".xlsx"}
BINARY_SUFFIXES |= {".xlsm", ".parquet", ".pq", ".gz"}
DATA_SUFFIXES = BINARY_SUFFIXES | {".csv", ".tsv", ".tab", ".txt", ".xls", ".mtx"}
SUFFIX = re.compile(r"\.[a-z]\w{0,6}~?|\.[A-Z]{1,4}")  # not the end of TCGA.BRCA.HiSeqV2


def table_name(path: Path) -> str:
    """A file's name without its suffix, if it has one."""
    has_suffix = path.suffix.lower() in DATA_SUFFIXES or SUFFIX.fullmatch(path.suffix)
    return path.stem if has_suffix else path.name


def listed_table_name(listed: str) -> str:
    """The table that a dataset file means by a file's name, which may be that of its gzip file."""
    return table_name(Path(listed.removesuffix(".gz")))


def detect_format(path: Path, reading: Reading) -> str:
    """One of mat5, hdf5, npz, npy, idx, zip, gzip, xlsx, parquet, mtx and text."""
    with parsing(path.name), path.open("rb") as file:
        head = file.read(4096)
    if not head:
        raise InputError(f"{path.name} is empty. Fetch or save it again.")
    if any(head.startswith(HDF5, offset) for offset in (0, 512, 1024, 2048)):
        return "hdf5"
    if head[124:128] in (b"\0\1IM", b"\1\0MI"):
        return "mat5"
    if head.startswith((b"PK\3\4", b"PK\5\6")):
        return _zip_format(path, reading)
    for signature, name in SIGNATURES.items():
        if re.match(signature, head):
            return name
    for signature, reason in REFUSED.items():
        if re.match(signature, head):
            raise InputError(f"{path.name} {reason}")
    if path.suffix.lower() in BINARY_SUFFIXES:
        hint = "; a version 4 file needs save -v7" if path.suffix.lower() == ".mat" else ""
        raise damaged(path.name, f"it does not begin like a {path.suffix} file{hint}")
    return "text"


def _zip_format(path: Path, reading: Reading) -> str:
    names = check_zip(path, reading)
    if "xl/workbook.xml" in names:
        return "xlsx"
    if any(name.endswith("data.pkl") for name in names):
        raise InputError(f"{path.name} holds a pickle, which is never loaded. Save it as .npz.")
    if names and all(name.endswith(".npy") and "/" not in name for name in names):
        return "npz"
    return "zip"
