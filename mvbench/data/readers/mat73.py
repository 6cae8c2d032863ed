"""MATLAB files of version 7.3, which are HDF5, and plain HDF5 files of named arrays."""

from dataclasses import dataclass
from typing import Any

import h5py
import numpy as np
from scipy import sparse

from mvbench.data.readers.hdf5 import BYTES_PER_OBJECT, attribute, member, values
from mvbench.data.readers.reading import Reading

MAX_DEPTH = 12


def load_mat73(file: h5py.File, reading: Reading) -> dict[str, Any]:
    """Variables by name, with cells as lists and structs as dictionaries."""
    return _Decoder(file, reading).decode(file, 0)


@dataclass
class _Decoder:
    file: h5py.File
    reading: Reading

    def decode(self, node: Any, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise ValueError("its cells or groups contain themselves")
        if "MATLAB_object_decode" in node.attrs:
            self.reading.note(
                f"Skipped the MATLAB {attribute(node, 'MATLAB_class')} object "
                f"{node.name.lstrip('/')}; convert it with cellstr or double to use it."
            )
            return None
        if isinstance(node, h5py.Dataset):
            return self.array(node, depth)
        if "MATLAB_sparse" in node.attrs:
            return self.sparse_matrix(node)
        self.reading.limit.claim(BYTES_PER_OBJECT, node.name)
        names = [name for name in node if not name.startswith("#")]
        return {name: self.decode(member(node, name), depth + 1) for name in names}

    def array(self, node: h5py.Dataset, depth: int) -> Any:
        if node.attrs.get("MATLAB_empty"):
            return None
        array = values(node, self.reading)
        matlab_class = attribute(node, "MATLAB_class")
        if h5py.check_ref_dtype(node.dtype):
            return [self.decode(self.file[ref], depth + 1) for ref in array.ravel()]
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
