"""Formats that say themselves what their views, samples and features are.

MuData (.h5mu) has a view for each modality, and AnnData (.h5ad) has one. A MOFA model file holds
its data beside the fitted model. A 10x matrix has a view for each type of feature.
"""

import math
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy import sparse
from scipy.io import mminfo, mmread

from mvbench.errors import InputError, abbreviate, unknown
from mvbench.readers.assemble import check_cells, single_precision, tidy_labels
from mvbench.readers.formats.hdf5 import (
    as_text,
    attribute,
    decoded,
    member,
    members,
    sparse_matrix,
    values,
)
from mvbench.readers.join import SampleRows, check_ids
from mvbench.readers.reading import MASK_KEYS, TABLE_KEYS, Reading, ambiguous, parsing, setting
from mvbench.readers.vocabulary import LABEL_HEADING, plain

# MuData and AnnData


def is_mudata(file: h5py.File, path: Path) -> bool:
    if attribute(file, "encoding-type") in ("MuData", "anndata"):
        return True
    return not file.userblock_size and bool({"mod", "obs"} & set(file)) and path.suffix != ".mat"


def load_mudata(
    file: h5py.File, name: str, reading: Reading
) -> tuple[dict[str, SampleRows], list[SampleRows]]:
    """The views and the labels, ready to be joined by observation name."""
    reading.refuse((*TABLE_KEYS, *MASK_KEYS), "MuData files")
    groups = _modalities(file)
    views = {}
    listed = reading.description.named_views()
    empty = [key for key, group in groups.items() if not _has_matrix(group)]
    if not listed and 0 < len(empty) < len(groups):
        reading.note(f"Left out the modalities that have no matrix X: {abbreviate(empty)}.")
        listed = [(None, key) for key in groups if key not in empty]
    for alias, key in listed or [(None, key) for key in groups]:
        if key not in groups:
            raise unknown("modality", key, groups)
        views[alias or key] = _modality(groups[key], key, f"{name}, {key}", reading)
    reading.note(f"Views: {abbreviate(views, 12)} (the matrix X; layers are not read).")
    frames = [member(group, "obs") for group in (file, *groups.values()) if "obs" in group]
    return views, _obs_labels(frames, name, reading)


def _modalities(file: h5py.File) -> dict[str, h5py.Group]:
    if "mod" not in file:
        return {"X": file}
    modalities = member(file, "mod")
    order = [decoded(key) for key in modalities.attrs.get("mod-order", [])]
    keys = order if sorted(order) == sorted(modalities) else list(modalities)
    if not keys:
        raise ValueError("it has no modality")
    return {key: member(modalities, key) for key in keys}


def _has_matrix(group: h5py.Group) -> bool:
    if "X" not in group:
        return False
    node = member(group, "X")
    shape = node.shape if isinstance(node, h5py.Dataset) else node.attrs.get("shape", (1,))
    return (
        shape is not None and 0 not in tuple(shape) and attribute(node, "encoding-type") != "null"
    )


def _modality(group: h5py.Group, key: str, source: str, reading: Reading) -> SampleRows:
    if not _has_matrix(group):
        raise InputError(f"{source} has no matrix X with values in it, so it cannot be a view.")
    ids = _index(member(group, "obs"), source, reading)
    node = member(group, "X")
    matrix = values(node, reading) if isinstance(node, h5py.Dataset) else _sparse(node, reading)
    if matrix.ndim != 2 or matrix.shape[0] != len(ids) or 0 in matrix.shape:
        raise ValueError(f"the X of {key} is {matrix.shape} for {len(ids)} observations")
    reading.limit.claim(4 * math.prod(matrix.shape), source)
    names = _feature_names(group, reading)
    names = names if len(names) == matrix.shape[1] else []
    view, names = single_precision(matrix, names, source, reading)
    check_cells(view, lambda i, j: f"{source}, row {i + 1} ({ids[i]}), column {j + 1}", reading)
    return SampleRows(source, ids, view, name=key, headings=names)


def _feature_names(group: h5py.Group, reading: Reading) -> list[str]:
    index = attribute(member(group, "var"), "_index") if "var" in group else ""
    if index not in members(group, "var"):
        return []
    return _column(member(group, "var"), index, reading).astype(str).tolist()


def _sparse(node: h5py.Group, reading: Reading) -> Any:
    by_rows = (attribute(node, "encoding-type") or attribute(node, "h5sparse_format"))[:3] == "csr"
    shape = tuple(map(int, node.attrs.get("shape", node.attrs.get("h5sparse_shape"))))
    parts = [values(member(node, part), reading) for part in ("data", "indices", "indptr")]
    return sparse_matrix(parts, shape, by_rows=by_rows)


def _index(frame: h5py.Group, source: str, reading: Reading) -> list[str]:
    column = _column(frame, attribute(frame, "_index") or "_index", reading)
    ids = ["" if name is None else str(name).strip() for name in column.tolist()]
    check_ids(ids, lambda row: f"{source}, row {row + 1}")
    return ids


def _column(frame: h5py.Group, name: str, reading: Reading) -> np.ndarray:
    """A column of a data frame, with None or NaN where it has no value."""
    node = member(frame, name)
    if isinstance(node, h5py.Dataset) and "categories" not in node.attrs:
        return values(node, reading)
    if isinstance(node, h5py.Dataset):  # before AnnData 0.8
        codes, known = values(node, reading), values(member(frame, f"__categories/{name}"), reading)
    elif "codes" in node:
        codes, known = values(member(node, "codes"), reading), _column(node, "categories", reading)
    else:
        known = values(member(node, "values"), reading)
        codes = np.where(values(member(node, "mask"), reading), -1, np.arange(len(known)))
    if known.dtype.kind not in "UO":
        return np.append(known.astype(np.float64), np.nan)[codes]
    return as_text(np.array([*known.tolist(), ""], dtype=object)[codes], name, reading)


def _obs_labels(frames: list[h5py.Group], source: str, reading: Reading) -> list[SampleRows]:
    description = reading.description
    if description.labels is False:
        return []
    columns: dict[str, list[h5py.Group]] = {}
    for frame in dict.fromkeys(frames):
        for name in set(frame) - {attribute(frame, "_index"), "_index", "__categories"}:
            columns.setdefault(name, []).append(frame)
    # MuData repeats each modality's columns in its own table, as modality:column.
    own = sorted(name for name in columns if name.partition(":")[2] not in columns)
    stated = description.labels or description.label_column
    if stated and stated not in columns:
        raise unknown("obs column", stated, own)
    usual = [n for n in own if LABEL_HEADING.fullmatch(plain(n))]
    found = [stated] if stated else usual
    if len(found) > 1:
        raise ambiguous(
            f"In {source}, the labels could be any of: {abbreviate(found)}.",
            setting("labels", *found, False),
        )
    if not found:
        if own:
            reading.note(
                f"No labels; {setting('labels', own[0])} takes one of: {abbreviate(own, 12)}."
            )
        return []
    (name,) = found
    reading.note(f"Labels: the obs column {name}.")
    tables = []
    for frame in columns[name]:
        where = f"{source}, {frame.name.lstrip('/')}"
        ids, labels = _index(frame, where, reading), _column(frame, name, reading)
        if labels.shape != (len(ids),):
            raise ValueError(f"the column {name} is not as long as its index")
        tables.append(SampleRows(where, ids, tidy_labels(labels, where), name=name))
    return tables


# MOFA


def load_mofa_or_tenx(file: h5py.File, name: str, reading: Reading) -> dict[str, SampleRows]:
    """No views for any other file, or if the dataset file picks variables of its own."""
    description, listed = reading.description, reading.description.named_views()
    names_variables = any(source.partition(".")[0] in file for _, source in listed)
    load = _load_mofa if _is_mofa(file) else _load_tenx if _is_tenx(file) else None
    if not load or names_variables or description.labels or description.ids is not None:
        return {}
    reading.refuse((*TABLE_KEYS, *MASK_KEYS, "label_column"), "MOFA and 10x files")
    views = load(file, name, reading)
    if strangers := [source for _, source in listed if source not in views]:
        raise unknown("view", strangers[0], views)
    return {alias or source: views[source] for alias, source in listed} or views


def _is_mofa(file: h5py.File) -> bool:
    """Whether it has data/VIEW/GROUP, with the ids in samples/GROUP."""
    groups, views = members(file, "samples"), members(file, "data")
    return bool(groups and views) and all(members(file, f"data/{v}") == groups for v in views)


def _load_mofa(file: h5py.File, source: str, reading: Reading) -> dict[str, SampleRows]:
    groups = members(file, "samples")
    ids = {g: values(member(file, f"samples/{g}"), reading).astype(str).tolist() for g in groups}
    views = {
        name: _mofa_view(file, name, ids, f"{source}, {name}", reading)
        for name in members(file, "data")
    }
    reading.note(f"Views: {abbreviate(views, 12)} (the group data; the model is not read).")
    return views


def _mofa_view(
    file: h5py.File, name: str, groups: dict[str, list[str]], source: str, reading: Reading
) -> SampleRows:
    parts = {group: values(member(file, f"data/{name}/{group}"), reading) for group in groups}
    matrix = np.concatenate([X if len(X) == len(groups[g]) else X.T for g, X in parts.items()])
    ids = [sample for samples in groups.values() for sample in samples]
    if matrix.ndim != 2 or len(matrix) != len(ids):
        raise ValueError(f"the data of {name} is {matrix.shape} for {len(ids)} samples")
    check_ids(ids, lambda row: f"{source}, sample {row + 1}")
    names = []
    if name in members(file, "features"):
        names = values(member(file, f"features/{name}"), reading).astype(str).tolist()
    view, names = single_precision(matrix, names, source, reading)
    check_cells(view, lambda i, j: f"{source}, sample {ids[i]}, feature {j + 1}", reading)
    return SampleRows(source, ids, view, name=name, headings=names)


# 10x Genomics: Matrix Market beside its features and barcodes, or HDF5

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


def load_tenx_folder(files: list[Path], reading: Reading) -> dict[str, SampleRows]:
    """A view for each type of feature."""
    path, *lists = files
    features, barcodes = (_tenx_list(file, reading) for file in lists)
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
    return _tenx_views(matrix, names, types, [cells[0] for cells in barcodes], path.name, reading)


def _is_tenx(file: h5py.File) -> bool:
    return {"barcodes", "features", "indptr"} <= set(members(file, "matrix"))


def _load_tenx(file: h5py.File, source: str, reading: Reading) -> dict[str, SampleRows]:
    parts = ("data", "indices", "indptr", "features/name", "features/feature_type", "barcodes")
    *arrays, names, types, ids = (values(member(file, f"matrix/{p}"), reading) for p in parts)
    matrix = sparse_matrix(arrays, (len(names), len(ids)))
    return _tenx_views(
        matrix.tocsr(), names.tolist(), types.tolist(), ids.tolist(), source, reading
    )


def _tenx_list(path: Path, reading: Reading) -> list[list[str]]:
    reading.limit.check(20 * path.stat().st_size, path.name)
    with parsing(path.name):
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    return [line.strip().split("\t") for line in lines if line.strip()]


def _tenx_views(
    matrix: Any, names: list[str], types: list[str], ids: list[str], source: str, reading: Reading
) -> dict[str, SampleRows]:
    """`matrix` has a row for each feature."""
    check_ids(ids, lambda row: f"{source}, barcode {row + 1}")
    reading.limit.claim(4 * len(names) * len(ids), source)
    views = {}
    for kind in dict.fromkeys(types):
        rows = np.flatnonzero(np.array(types) == kind)
        view, called = single_precision(matrix[rows].T, [names[r] for r in rows], source, reading)
        check_cells(view, lambda i, j: f"{source}, {ids[i]}, feature {j + 1}", reading)
        views[kind] = SampleRows(source, ids, view, name=kind, headings=called)
    reading.note(f"{source}: a 10x matrix, with a view for each type: {abbreviate(views)}.")
    return views
