"""Unpacking zip and gzip files into a scratch folder, within the size limit."""

import gzip
import zipfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from mvbench.errors import InputError
from mvbench.readers.reading import Reading, parsing

BLOCK = 1 << 16
BYTES_PER_ENTRY = 4096


def check_zip(path: Path, reading: Reading) -> list[str]:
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
    reading.limit.check(sum(entry.file_size + BYTES_PER_ENTRY for entry in entries), path.name)
    return [entry.filename for entry in entries]


def unzip(path: Path, folder: Path, reading: Reading) -> Path:
    """Unpack into `folder`, and give the innermost folder that holds everything."""
    with parsing(path.name), zipfile.ZipFile(path) as archive:
        for entry in archive.infolist():
            name = PurePosixPath(entry.filename.replace("\\", "/"))
            if name.is_absolute() or ".." in name.parts or ":" in name.as_posix()[:2]:
                raise InputError(
                    f"{path.name} holds the path {entry.filename}, which leads outside the "
                    "archive. Pack the files again with relative paths."
                )
            if entry.is_dir() or "__MACOSX" in name.parts or name.name.startswith("."):
                continue
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with archive.open(entry) as stream:
                _copy(stream.read, folder / name, path.name, reading)
    while len(inside := list(folder.iterdir())) == 1 and inside[0].is_dir():
        folder = inside[0]
    return folder


def gunzip(path: Path, folder: Path, reading: Reading) -> Path:
    target = folder / path.name.removesuffix(".gz")
    with parsing(path.name), gzip.open(path) as stream:
        _copy(stream.read, target, path.name, reading)
    return target


def _copy(read: Callable[[int], bytes], target: Path, name: str, reading: Reading) -> None:
    """The bytes go to disk, so they are checked here and claimed only when they are read."""
    with target.open("wb") as file:
        while block := read(BLOCK):
            reading.limit.check(file.tell() + len(block), name)
            file.write(block)
