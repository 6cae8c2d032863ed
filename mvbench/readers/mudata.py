"""MuData (.h5mu) files, with one view per modality, and AnnData (.h5ad) files, with one view."""

import math
from typing import Any

import h5py
import numpy as np
from scipy import sparse

from mvbench.errors import InputError, abbreviate, unknown
from mvbench.readers.assemble import check_cells
from mvbench.readers.description import MASK_KEYS, TABLE_KEYS
from mvbench.readers.hdf5 import as_text, attribute, decoded, member, members, values
from mvbench.readers.headings import LABEL_HEADING, plain
from mvbench.readers.join import SampleRows, check_ids
from mvbench.readers.precision import single_precision
from mvbench.readers.reading import Reading, ambiguous, setting
from mvbench.readers.values import tidy_labels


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
        views[alias or key] = _view(groups[key], key, f"{name}, {key}", reading)
    reading.note(f"Views: {abbreviate(views, 12)} (the matrix X; layers are not read).")
    frames = [member(group, "obs") for group in (file, *groups.values()) if "obs" in group]
    return views, _labels(frames, name, reading)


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


def _view(group: h5py.Group, key: str, source: str, reading: Reading) -> SampleRows:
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
    if isinstance(matrix, np.ndarray):
        view, names = single_precision(matrix, names, source, reading)
    else:
        with np.errstate(over="ignore"):  # overflow becomes infinity, which check_cells refuses
            view = matrix.astype(np.float32).toarray(order="C")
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
    parts = tuple(values(member(node, part), reading) for part in ("data", "indices", "indptr"))
    matrix = (sparse.csr_array if by_rows else sparse.csc_array)(parts, shape=shape)
    matrix.check_format()  # an index out of range would write outside the dense array
    return matrix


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


def _labels(frames: list[h5py.Group], source: str, reading: Reading) -> list[SampleRows]:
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
