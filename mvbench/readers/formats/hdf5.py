"""HDF5 files, read without leaving the file or passing the size limit."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy import sparse

from mvbench.errors import InputError
from mvbench.readers.reading import Reading, parsing

BYTES_PER_OBJECT = 1000


@contextmanager
def open_hdf5(path: Path) -> Iterator[h5py.File]:
    with parsing(path.name):
        try:
            file = h5py.File(path, "r", locking=False)
        except OSError:  # HDF5 wants the same locks as where this process has it open already
            file = h5py.File(path, "r")
        with file:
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


def values(node: h5py.Dataset, reading: Reading, column: str | None = None) -> np.ndarray:
    """A dataset's content, or one column of its records, with text decoded."""
    if node.is_virtual or node.external:
        raise _outside(node, node.name)
    if node.shape is None:
        return np.empty(0)
    what = _file_name(node)  # not node.name, which searches the whole file for a cell's member
    filters = node.id.get_create_plist()
    if not all(
        h5py.h5z.filter_avail(filters.get_filter(i)[0]) for i in range(filters.get_nfilters())
    ):
        raise InputError(f"{what} is compressed by an HDF5 plugin. Save it again with gzip.")
    dtype = node.dtype[column] if column else node.dtype
    item = 64 if dtype.kind == "O" else dtype.itemsize
    reading.limit.check(math.prod(node.chunks or ()) * max(item, node.dtype.itemsize), what)
    reading.limit.claim(math.prod(node.shape) * item + BYTES_PER_OBJECT, what)
    array = np.asarray(node[column or ()])
    if h5py.check_string_dtype(dtype):
        texts = np.array([decoded(text) for text in array.ravel().tolist()], dtype=object)
        return as_text(texts.reshape(array.shape), what, reading)
    return array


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


def sparse_matrix(
    parts: Sequence[np.ndarray], shape: tuple[int, ...], *, by_rows: bool = False
) -> Any:
    """From its entries, their indices and where each column, or each row, starts."""
    matrix = (sparse.csr_array if by_rows else sparse.csc_array)(tuple(parts), shape=shape)
    matrix.check_format()  # an index out of range would write outside the dense array
    return matrix


# MATLAB 7.3, and plain HDF5 files of named arrays


def load_mat73(file: h5py.File, reading: Reading) -> dict[str, Any]:
    """Variables by name, with cells as lists and structs as dictionaries."""
    return _Decoder(file, reading).decode(file)


@dataclass
class _Decoder:
    file: h5py.File
    reading: Reading
    entered: set[int] = field(default_factory=set)

    def enter(self, container: Any) -> None:
        """A container met twice could make a loop, or a tree that doubles at every level."""
        address = h5py.h5o.get_info(container.id).addr
        if address in self.entered:
            raise ValueError("its cells or groups contain themselves or one another")
        self.entered.add(address)

    def decode(self, node: Any) -> Any:
        if "MATLAB_object_decode" in node.attrs:
            self.reading.note(
                f"Skipped the MATLAB {attribute(node, 'MATLAB_class')} object "
                f"{node.name.lstrip('/')}; convert it with cellstr or double to use it."
            )
            return None
        if isinstance(node, h5py.Dataset):
            return self.array(node)
        if "MATLAB_sparse" in node.attrs:
            return self.matlab_sparse(node)
        self.enter(node)
        names = [name for name in node if not name.startswith("#")]
        return {name: self.decode(member(node, name)) for name in names}

    def array(self, node: h5py.Dataset) -> Any:
        if node.attrs.get("MATLAB_empty"):
            return None
        array = values(node, self.reading)
        matlab_class = attribute(node, "MATLAB_class")
        if h5py.check_ref_dtype(node.dtype):
            self.enter(node)
            return [self.decode(self.file[ref]) for ref in array.ravel()]
        if array.dtype.names == ("real", "imag"):
            array = array["real"] + 1j * array["imag"]
        if matlab_class:
            array = array.T  # MATLAB stores columns first
        if matlab_class == "char":
            rows = np.atleast_2d(array).astype("<u2")
            return np.array([row.tobytes().decode("utf-16-le", "replace") for row in rows])
        return array

    def matlab_sparse(self, node: h5py.Group) -> Any:
        starts = values(member(node, "jc"), self.reading).astype(np.int64).ravel()
        rows, entries = (
            values(member(node, part), self.reading).ravel() if part in node else np.empty(0)
            for part in ("ir", "data")
        )
        shape = (int(node.attrs["MATLAB_sparse"]), len(starts) - 1)
        return sparse_matrix((entries, rows.astype(np.int64), starts), shape)
