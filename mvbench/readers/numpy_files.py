"""Files of plain arrays: .npy, .npz and MNIST's IDX. Nothing is ever unpickled."""

import math
import struct
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from mvbench.errors import InputError
from mvbench.readers.reading import Reading, parsing

IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}


def load_npz(path: Path, reading: Reading) -> dict[str, Any]:
    variables = {}
    with parsing(path.name), zipfile.ZipFile(path) as archive:
        for entry in archive.infolist():
            name = entry.filename.removesuffix(".npy")
            with archive.open(entry) as stream:
                variables[name] = _array(stream, f"{name} in {path.name}", reading)
    return variables


def load_npy(path: Path, reading: Reading) -> np.ndarray:
    with parsing(path.name), path.open("rb") as stream:
        return _array(stream, path.name, reading)


def _array(stream: IO[bytes], what: str, reading: Reading) -> np.ndarray:
    is_first_version = npy.read_magic(stream) == (1, 0)
    header_size = int.from_bytes(stream.read(2 if is_first_version else 4), "little")
    reading.limit.check(header_size, what)
    stream.seek(npy.MAGIC_LEN)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(stream)
    if dtype.hasobject:
        raise InputError(
            f"{what} holds pickled Python objects, which are never loaded because they can run "
            "code. Save each view as its own array of numbers, and text with .astype(str)."
        )
    reading.limit.claim(abs(math.prod(shape)) * max(dtype.itemsize, 1), what)
    stream.seek(0)
    array = npy.read_array(stream, allow_pickle=False)
    return np.char.decode(array, "utf-8") if array.dtype.kind == "S" else array


def load_idx(path: Path, reading: Reading) -> np.ndarray:
    with parsing(path.name), path.open("rb") as stream:
        _, _, code, n_axes = stream.read(4)
        shape = struct.unpack(f">{n_axes}I", stream.read(4 * n_axes))
        reading.limit.claim(path.stat().st_size, path.name)
        return np.frombuffer(stream.read(), IDX_TYPES[code]).reshape(shape)
