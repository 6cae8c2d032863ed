"""MATLAB files of version 7.3, which are HDF5, and plain HDF5 files of named arrays."""

from dataclasses import dataclass, field
from typing import Any

import h5py
import numpy as np
from scipy import sparse

from mvbench.readers.hdf5 import attribute, member, values
from mvbench.readers.reading import Reading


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
            return self.sparse_matrix(node)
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

    def sparse_matrix(self, node: h5py.Group) -> Any:
        starts = values(member(node, "jc"), self.reading).astype(np.int64).ravel()
        rows, entries = (
            values(member(node, part), self.reading).ravel() if part in node else np.empty(0)
            for part in ("ir", "data")
        )
        shape = (int(node.attrs["MATLAB_sparse"]), len(starts) - 1)
        matrix = sparse.csc_array((entries, rows.astype(np.int64), starts), shape=shape)
        matrix.check_format()
        return matrix
