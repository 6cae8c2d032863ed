"""Files of arrays, as named variables: NumPy, IDX and MATLAB 5 to 7. Nothing is ever unpickled."""

import io
import math
import struct
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, BinaryIO

import numpy as np
from numpy.lib import format as npy
from scipy import sparse

from mvbench.errors import InputError
from mvbench.readers.reading import Reading, parsing

IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}


def load_npz(path: Path, reading: Reading) -> dict[str, Any]:
    variables = {}
    with parsing(path.name), zipfile.ZipFile(path) as archive:
        for entry in archive.infolist():
            name = entry.filename.removesuffix(".npy")
            with archive.open(entry) as stream:
                variables[name] = _npy_array(stream, f"{name} in {path.name}", reading)
    return variables


def load_sparse_npz(path: Path, reading: Reading) -> Any:
    """What `scipy.sparse.save_npz` writes."""
    load_npz(path, reading)  # claims each part's size, which SciPy would trust
    with parsing(path.name):
        matrix = sparse.load_npz(path)
        if matrix.format in ("csr", "csc", "bsr"):
            matrix.check_format()
    return matrix


def load_npy(path: Path, reading: Reading) -> np.ndarray:
    with parsing(path.name), path.open("rb") as stream:
        return _npy_array(stream, path.name, reading)


def _npy_array(stream: IO[bytes], what: str, reading: Reading) -> np.ndarray:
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


# MATLAB 5 to 7

MATRIX, COMPRESSED = 14, 15
DATA_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
CELL, STRUCT, OBJECT, CHAR, SPARSE, FUNCTION, OPAQUE = 1, 2, 3, 4, 5, 16, 17
BYTES_PER_ARRAY = 200  # what Python spends on an array besides its values


def load_mat5(path: Path, reading: Reading) -> dict[str, Any]:
    """Variables by name, with cells as lists and structs as dictionaries.

    SciPy decodes them, but it trusts the sizes and type codes that a file declares. So each
    variable is first inflated within the limit and its tags are checked.
    """
    from scipy.io import loadmat

    variables = {}
    with parsing(path.name), path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        header = file.read(128)
        order = "<" if header[126:] == b"IM" else ">"
        for body in _bodies(file, order, path, reading):
            if _check_matrix(memoryview(body), order, path.name, reading) in (FUNCTION, OPAQUE):
                reading.note(
                    "Skipped a MATLAB object (a string, table or categorical array); "
                    "convert it with cellstr or double to use it."
                )
                continue
            stream = io.BytesIO(header + struct.pack(f"{order}II", MATRIX, len(body)) + body)
            del body
            for name, value in loadmat(stream).items():
                if not name.startswith("__"):
                    variables[name] = _plain(value)
    return variables


def _bodies(file: BinaryIO, order: str, path: Path, reading: Reading) -> Iterator[bytes]:
    """The uncompressed content of each variable."""
    end = path.stat().st_size
    while tag := file.read(10):
        start = file.tell() - len(tag)
        kind, size = struct.unpack(f"{order}II", tag[:8].ljust(8, b"\0"))
        if kind not in (MATRIX, COMPRESSED):
            # Published files do end in junk, but junk that is a variable's size is a broken tag.
            if start == 128 or (0 < size <= end - start - 8 and tag[8:9] in (b"x", b"\6")):
                raise ValueError(f"no variable begins at byte {start}")
            reading.note(f"Ignored {end - start} bytes of junk at the end of {path.name}.")
            return
        if size > end - start - 8:
            raise ValueError("it ends inside a variable")
        file.seek(start + 8)
        if kind == MATRIX:
            reading.limit.claim(size, path.name)
            yield file.read(size)
        else:
            reading.limit.check(size, path.name)
            yield _inflate(file.read(size), order, path.name, reading)


def _inflate(packed: bytes, order: str, name: str, reading: Reading) -> bytes:
    inflater = zlib.decompressobj()
    kind, size = struct.unpack(f"{order}II", inflater.decompress(packed, 8))
    reading.limit.claim(size, name)
    body = inflater.decompress(inflater.unconsumed_tail, size + 8)
    if kind != MATRIX or len(body) > size or not inflater.eof:
        raise ValueError("a variable is not the size that it declares")
    return body


def _elements(body: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    at = 0
    while at < len(body):
        kind, size = struct.unpack_from(f"{order}II", body, at)
        if kind >> 16:  # up to four bytes are packed into the tag itself
            kind, size, start, at = kind & 0xFFFF, kind >> 16, at + 4, at + 8
        else:
            start, at = at + 8, at + 8 + size + -size % 8
        if start + size > min(at, len(body)) or kind not in DATA_TYPES | {MATRIX}:
            raise ValueError("a variable has a broken tag")
        yield kind, body[start : start + size]


def _check_matrix(body: memoryview, order: str, name: str, reading: Reading) -> int:
    """The array's class, after checking that it holds the parts that it declares."""
    reading.limit.claim(BYTES_PER_ARRAY, name)
    if not body:
        return 0
    parts, n_children = list[memoryview](), 0
    for kind, content in _elements(body, order):
        if kind == MATRIX:
            _check_matrix(content, order, name, reading)
            n_children += 1
        elif n_children or len(parts) > 7:
            raise ValueError("a variable has stray parts")
        else:
            parts.append(content)
    (flags,) = struct.unpack_from(f"{order}I", parts[0])
    array_class, is_complex = flags & 0xFF, bool(flags & 0x800)
    if array_class in (FUNCTION, OPAQUE):
        return array_class
    shape = np.frombuffer(parts[1], f"{order}i4").tolist()
    count = math.prod(shape)
    if array_class == CELL:
        whole = len(parts) == 3 and n_children == count
    elif array_class in (STRUCT, OBJECT):
        n_fields = len(parts[-1]) // struct.unpack(f"{order}i", parts[-2])[0]
        whole = n_children == count * n_fields
    else:
        whole = len(parts) == (6 if array_class == SPARSE else 4) + is_complex and not n_children
    if not whole or min(shape) < 0:
        raise ValueError("a variable lacks parts that it declares")
    if array_class <= CHAR:
        reading.limit.claim(8 * count, name)
    return array_class


def _plain(value: Any) -> Any:
    if sparse.issparse(value):
        if value.format == "csc":
            value.check_format()  # an index out of range would write outside the dense array
        return value
    if type(value) is not np.ndarray:
        return None
    items = value.ravel(order="F") if value.dtype.kind in "OV" else value
    if value.dtype.names:
        records = [{field: _plain(item[field]) for field in value.dtype.names} for item in items]
        return records[0] if len(records) == 1 else records
    return [_plain(item) for item in items] if value.dtype == object else value
