"""10x Genomics matrices: Matrix Market beside its features and barcodes, or HDF5."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy import sparse
from scipy.io import mminfo, mmread

from mvbench.errors import InputError, abbreviate
from mvbench.readers.assemble import check_cells
from mvbench.readers.hdf5 import member, members, values
from mvbench.readers.join import SampleRows, check_ids
from mvbench.readers.reading import Reading, parsing

BARCODES = re.compile(r"(.*[-_.])?(barcodes|cells)", re.IGNORECASE)
FEATURES = re.compile(r"(.*[-_.])?(features|genes)", re.IGNORECASE)
BYTES_PER_ENTRY = 32


def tenx_files(files: Collection[Path], matrices: list[Path], source: str) -> list[Path]:
    """The matrix, the features and the barcodes."""
    if len(matrices) > 1:
        raise InputError(
            f"{source} holds several Matrix Market files: {abbreviate(p.name for p in matrices)}. "
            "Give a folder with one, beside its features and barcodes."
        )
    lists = [[p for p in files if name.fullmatch(p.stem)] for name in (FEATURES, BARCODES)]
    if any(len(found) != 1 for found in lists):
        raise InputError(
            f"{matrices[0].name} is a Matrix Market file, which names no samples. Give the folder "
            "that holds it beside features.tsv (or genes.tsv) and barcodes.tsv, as 10x writes it."
        )
    return [matrices[0], lists[0][0], lists[1][0]]


def load_tenx(files: list[Path], reading: Reading) -> dict[str, SampleRows]:
    """A view for each type of feature."""
    path, *lists = files
    features, barcodes = (_lines(file, reading) for file in lists)
    with parsing(path.name):
        *shape, n_entries = mminfo(path)[:3]
        reading.limit.check(BYTES_PER_ENTRY * n_entries, path.name)
        if sorted(shape) != sorted([len(features), len(barcodes)]):
            raise InputError(
                f"{path.name} is {shape[0]} x {shape[1]}, but {lists[0].name} has {len(features)} "
                f"lines and {lists[1].name} has {len(barcodes)}. "
                "Each needs one line for each name, and no header."
            )
        matrix = sparse.csr_array(mmread(path))
    names = [cells[min(len(cells) - 1, 1)] for cells in features]
    types = [cells[2] if len(cells) > 2 else path.stem for cells in features]
    matrix = matrix if shape[0] == len(features) else matrix.T.tocsr()
    return _views(matrix, names, types, [cells[0] for cells in barcodes], path.name, reading)


def is_tenx_hdf5(file: h5py.File) -> bool:
    return {"barcodes", "features", "indptr"} <= set(members(file, "matrix"))


def load_tenx_hdf5(file: h5py.File, source: str, reading: Reading) -> dict[str, SampleRows]:
    parts = ("data", "indices", "indptr", "features/name", "features/feature_type", "barcodes")
    *arrays, names, types, ids = (values(member(file, f"matrix/{p}"), reading) for p in parts)
    matrix = sparse.csc_array(tuple(arrays), shape=(len(names), len(ids)))
    matrix.check_format()
    return _views(matrix.tocsr(), names.tolist(), types.tolist(), ids.tolist(), source, reading)


def _lines(path: Path, reading: Reading) -> list[list[str]]:
    reading.limit.check(20 * path.stat().st_size, path.name)
    with parsing(path.name):
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    return [line.strip().split("\t") for line in lines if line.strip()]


def _views(
    matrix: Any, names: list[str], types: list[str], ids: list[str], source: str, reading: Reading
) -> dict[str, SampleRows]:
    """`matrix` has a row for each feature."""
    check_ids(ids, lambda row: f"{source}, barcode {row + 1}")
    reading.limit.claim(4 * len(names) * len(ids), source)
    views = {}
    for kind in dict.fromkeys(types):
        rows = np.flatnonzero(np.array(types) == kind)
        view = matrix[rows].T.astype(np.float32).toarray(order="C")
        check_cells(view, lambda i, j: f"{source}, {ids[i]}, feature {j + 1}", reading)
        views[kind] = SampleRows(source, ids, view, name=kind, headings=[names[r] for r in rows])
    reading.note(f"{source}: a 10x matrix, with a view for each type: {abbreviate(views)}.")
    return views
