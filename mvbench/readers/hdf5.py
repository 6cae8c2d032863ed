"""Access to HDF5 files that stays inside the file and within the size limit."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from mvbench.errors import InputError
from mvbench.readers.reading import Reading, parsing

BYTES_PER_OBJECT = 1000


@contextmanager
def open_hdf5(path: Path) -> Iterator[h5py.File]:
    with parsing(path.name), h5py.File(path, "r", locking=False) as file:
        yield file


def member(group: h5py.Group, name: str) -> Any:
    """One member of a group. Only hard links are followed: the others can lead to any file."""
    if "/" in name:  # a path would be resolved link by link, unchecked
        for step in name.split("/"):
            group = member(group, step)
        return group
    link = group.get(name, getlink=True)
    if link is None:
        raise ValueError(f"{group.name} has no member {name}")
    if not isinstance(link, h5py.HardLink):
        raise _outside(group, name)
    return group[name]


def members(group: h5py.Group, path: str) -> list[str]:
    """The names within a group; none if there is no such group."""
    for step in path.split("/"):
        if not isinstance(group.get(step, getlink=True), h5py.HardLink):
            return []
        if not isinstance(group := group[step], h5py.Group):
            return []
    return list(group)


def values(node: h5py.Dataset, reading: Reading) -> np.ndarray:
    """A dataset's content, with text decoded."""
    if node.is_virtual or node.external:
        raise _outside(node, node.name)
    if node.shape is None:
        return np.empty(0)
    what = _file_name(node)  # not node.name, which searches the whole file for a cell's member
    item = 64 if node.dtype.kind == "O" else node.dtype.itemsize
    reading.limit.check(math.prod(node.chunks or ()) * item, what)
    reading.limit.claim(math.prod(node.shape) * item + BYTES_PER_OBJECT, what)
    if h5py.check_string_dtype(node.dtype):
        return as_text(np.asarray(node.asstr("utf-8")[()], dtype=object), what, reading)
    return np.asarray(node[()])


def as_text(strings: np.ndarray, what: str, reading: Reading) -> np.ndarray:
    """Fixed-width text, in which every entry is as large as the longest."""
    reading.limit.claim(4 * strings.size * max(map(len, strings.flat), default=0), what)
    return strings.astype(str)


def attribute(node: Any, name: str) -> str:
    return decoded(node.attrs.get(name, ""))


def decoded(value: object) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def _file_name(node: Any) -> str:
    return Path(node.file.filename).name


def _outside(node: Any, name: str) -> InputError:
    return InputError(
        f"In {_file_name(node)}, {name} is a link to data stored elsewhere, which is never "
        "followed. Save the values themselves in the file."
    )
