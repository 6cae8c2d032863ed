"""Formats that say themselves what their views, samples and features are.

MuData (.h5mu) has a view for each modality, and AnnData (.h5ad) has one. A MOFA model file holds
its data beside the fitted model. A 10x matrix has a view for each type of feature.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from itertools import chain, product
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy import sparse
from scipy.io import mminfo, mmread

from mvbench.data.views import stacked, take_columns
from mvbench.errors import InputError, abbreviate, unknown
from mvbench.readers.assemble import check_cells, claimed_view, tidy_labels
from mvbench.readers.formats.hdf5 import (
    as_text,
    attribute,
    decoded,
    member,
    members,
    sparse_matrix,
    values,
)
from mvbench.readers.join import Contents, SampleRows, check_ids
from mvbench.readers.reading import MASK_KEYS, TABLE_KEYS, Reading, ambiguous, parsing, setting
from mvbench.readers.vocabulary import LABEL_HEADING, part_and_whole, plain


def _view(
    matrix: Any,
    name: str,
    features: list[str],
    ids: list[str] | None,
    source: str,
    reading: Reading,
) -> SampleRows:
    view, features = claimed_view(matrix, features, source, reading)
    samples = ids or range(1, view.shape[0] + 1)
    check_cells(view, lambda i, j: f"{source}, sample {samples[i]}, feature {j + 1}", reading)
    return SampleRows(source, ids, view, name=name, headings=features)


# MuData and AnnData


def is_mudata(file: h5py.File, path: Path) -> bool:
    if attribute(file, "encoding-type") in ("MuData", "anndata"):
        return True
    return not file.userblock_size and bool({"mod", "obs"} & set(file)) and path.suffix != ".mat"


def load_mudata(file: h5py.File, name: str, reading: Reading) -> Contents:
    """Ready to be joined by observation name."""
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
    contents = _obs(list(dict.fromkeys(frames)), name, reading)
    if file.attrs.get("axis") == 1 and len(views) > 1:
        view, batches = _stacked_batches(views, name, reading)
        views = {"X": view}
        contents.covariates.append(batches)
    return replace(contents, views=views)


def _stacked_batches(
    batches: dict[str, SampleRows], source: str, reading: Reading
) -> tuple[SampleRows, SampleRows]:
    """With `axis=1`, the modalities are batches of cells. Their view, and each cell's batch."""
    places = [{name: at for at, name in enumerate(b.headings)} for b in batches.values()]
    shared = [name for name in places[0] if all(name in others for others in places)]
    if not shared:
        problem = f"{source} has axis=1, but its batches share no feature's name."
        raise ambiguous(problem, setting("views", [next(iter(batches))]))
    ids = [cell for batch in batches.values() for cell in batch.ids or ()]
    keys = np.array([key for key, batch in batches.items() for _ in batch.ids or ()])
    check_ids(ids, lambda row: f"{source}, {keys[row]}")
    pairs = zip(batches.values(), places, strict=True)
    parts = [take_columns(batch.values, [at[name] for name in shared]) for batch, at in pairs]
    reading.note(
        f"They are batches (axis=1), stacked as one view of {len(shared)} shared features."
    )
    reading.is_covariate("batch")  # which the dataset file may then name
    view = SampleRows(source, ids, stacked(parts), name="X", headings=shared)
    return view, SampleRows(source, ids, keys, name="mod", headings=["batch"])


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
    names = _feature_names(group, reading)
    names = names if len(names) == matrix.shape[1] else []
    return _view(matrix, key, names, ids, source, reading)


def _feature_names(group: h5py.Group, reading: Reading) -> list[str]:
    if "var" not in group or _index_name(frame := member(group, "var")) not in _columns(frame):
        return []
    return _column(frame, _index_name(frame), reading).astype(str).tolist()


def _sparse(node: h5py.Group, reading: Reading) -> Any:
    by_rows = (attribute(node, "encoding-type") or attribute(node, "h5sparse_format"))[:3] == "csr"
    shape = tuple(map(int, node.attrs.get("shape", node.attrs.get("h5sparse_shape"))))
    parts = [values(member(node, part), reading) for part in ("data", "indices", "indptr")]
    return sparse_matrix(parts, shape, by_rows=by_rows)


def _columns(frame: Any) -> list[str]:
    """Before AnnData 0.7, a data frame was one dataset of records, with the index first."""
    return list(frame.dtype.names or () if isinstance(frame, h5py.Dataset) else frame)


def _index_name(frame: Any) -> str:
    if isinstance(frame, h5py.Dataset):
        return next(iter(_columns(frame)), "")
    return attribute(frame, "_index") or "_index"


def _index(frame: h5py.Group, source: str, reading: Reading) -> list[str]:
    column = _column(frame, _index_name(frame), reading)
    ids = ["" if name is None else str(name).strip() for name in column.tolist()]
    check_ids(ids, lambda row: f"{source}, row {row + 1}")
    return ids


def _column(frame: h5py.Group, name: str, reading: Reading) -> np.ndarray:
    """A column of a data frame, with None or NaN where it has no value."""
    if isinstance(frame, h5py.Dataset):
        codes = values(frame, reading, name)
        if f"{name}_categories" not in members(frame.parent, "uns"):
            return codes
        known = values(member(frame.parent, f"uns/{name}_categories"), reading).ravel()
    elif isinstance(node := member(frame, name), h5py.Dataset):
        if "categories" not in node.attrs:  # which it had before AnnData 0.8
            return values(node, reading)
        codes, known = values(node, reading), values(member(frame, f"__categories/{name}"), reading)
    elif "codes" in node:
        codes, known = values(member(node, "codes"), reading), _column(node, "categories", reading)
    else:
        known = values(member(node, "values"), reading)
        codes = np.where(values(member(node, "mask"), reading), -1, np.arange(len(known)))
    if known.dtype.kind not in "UO":
        return np.append(known.astype(np.float64), np.nan)[codes]
    return as_text(np.array([*known.tolist(), ""], dtype=object)[codes], name, reading)


def _obs(frames: list[h5py.Group], source: str, reading: Reading) -> Contents:
    """The labels, and as covariates every other column of numbers or of recurring words."""
    held = {f: set(_columns(f)) - {_index_name(f), "_index", "__categories"} for f in frames}
    names = set[str]().union(*held.values())
    # MuData repeats each modality's columns in its own table, as modality:column.
    own = sorted(name for name in names if name.partition(":")[2] not in names)
    label = _label_column(names, own, source, reading)
    own = [] if reading.description.covariates is False else own
    reading.found.update(own)
    contents, index = Contents(), cache(lambda frame: _index(frame, source, reading))
    for name, frame in product(dict.fromkeys([label, *own]), frames):
        if name not in held[frame]:
            continue
        try:
            column = _column(frame, name, reading)
            if column.shape != (len(index(frame)),):
                raise ValueError(f"the column {name} is not as long as its index")
        except (KeyError, TypeError, ValueError):  # such as a nested frame: no view needs it
            if name == label:
                raise
            continue
        where, is_text = f"{source}, {frame.name.lstrip('/')}", column.dtype.kind in "UO"
        column = tidy_labels(column, where) if is_text or name == label else column
        table = frame.parent.name.rpartition("/")[2] or "obs"
        if name == label:
            contents.labels.append(SampleRows(where, index(frame), column, name=name))
        elif column.dtype.kind in "biuf" or len(set(column.flat)) < column.size:
            contents.covariates.append(SampleRows(where, index(frame), column, None, table, [name]))
    return contents


def _label_column(names: set[str], own: list[str], source: str, reading: Reading) -> str:
    """Empty if there is none."""
    description = reading.description
    if description.labels is False:
        return ""
    stated = description.labels or description.label_column
    if stated and stated not in names:
        raise unknown("obs column", stated, own)
    found = [stated] if stated else [n for n in own if LABEL_HEADING.fullmatch(plain(n))]
    if len(found) > 1:
        raise ambiguous(
            f"In {source}, the labels could be any of: {abbreviate(found)}.",
            setting("labels", *found, False),
        )
    if found:
        reading.note(f"Labels: the obs column {found[0]}.")
    elif own:
        reading.note(f"No labels; {setting('labels', own[0])} takes one of: {abbreviate(own, 12)}.")
    return "".join(found)


# MOFA


def load_mofa_or_tenx(file: h5py.File, name: str, reading: Reading) -> dict[str, SampleRows]:
    """No views for any other file, or if the dataset file picks variables of its own."""
    description, listed = reading.description, reading.description.named_views()
    names_variables = any(source.partition(".")[0] in file for _, source in listed)
    load = _load_mofa if _is_mofa(file) else _load_tenx if _tenx_groups(file) else None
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
    return _view(matrix, name, names, ids, source, reading)


# 10x Genomics: Matrix Market beside its features and barcodes, or HDF5

BARCODES = re.compile(r"(.*[-_.])?(barcodes|cells)", re.IGNORECASE)
FEATURES = re.compile(r"(.*[-_.])?(features|genes|peaks|motifs)", re.IGNORECASE)
BYTES_PER_ENTRY = 28  # as triplets, and then by rows
MOST_TYPES = 12  # a third column with more values describes the features in some other way


def load_matrices(
    files: Mapping[Path, str], source: str, reading: Reading
) -> tuple[dict[str, SampleRows], list[Path]]:
    """The views in the Matrix Market files, and the files that they took."""
    matrices = [path for path, kind in files.items() if kind == "mtx"]
    lists = [[p for p in files if name.fullmatch(p.stem)] for name in (FEATURES, BARCODES)]
    if not any(lists):
        return _unnamed_matrices(matrices, source, reading), matrices
    lists[0] = [path for path in lists[0] if path.suffix != ".bed"] or lists[0]
    if any(len(found) != 1 for found in (matrices, *lists)):
        raise InputError(
            f"{source} holds {abbreviate(p.name for p in chain(matrices, *lists))}. Give a folder "
            "with one Matrix Market file, one features.tsv (or genes.tsv, or peaks.bed) and one "
            "barcodes.tsv, as 10x writes it."
        )
    taken = [found[0] for found in (matrices, *lists)]
    return _tenx_folder(taken, reading), taken


def _matrix(path: Path, reading: Reading) -> Any:
    with parsing(path.name):
        *shape, n_entries = mminfo(path)[:3]
        reading.limit.check(BYTES_PER_ENTRY * n_entries + 8 * sum(shape), path.name)
        matrix = mmread(path)
    if matrix.dtype.kind == "c":
        raise InputError(f"{path.name} holds complex numbers; a view needs real numbers.")
    return sparse.coo_array(matrix, dtype=np.float32)


def _unnamed_matrices(paths: list[Path], source: str, reading: Reading) -> dict[str, SampleRows]:
    """A view for each. The samples lie along the side that they share."""
    matrices = {path: _matrix(path, reading) for path in paths}
    part = part_and_whole(paths[0].stem)[0]  # the others have other samples
    shapes = [X.shape for path, X in matrices.items() if part_and_whole(path.stem)[0] == part]
    n_rows, n_columns = zip(*shapes, strict=True)
    shared = [side for side, n in (("rows", n_rows), ("columns", n_columns)) if len(set(n)) == 1]
    if len(shared) != 1 and not reading.description.samples:
        raise ambiguous(
            f"In {source}, nothing says whether the samples are a matrix's rows or its columns. "
            "Give the folder that holds it beside features.tsv and barcodes.tsv, if there is one.",
            setting("samples", "rows", "columns"),
        )
    side = reading.description.samples or shared[0]
    reading.note(f"The samples are in the {side} of {abbreviate(path.name for path in paths)}.")
    return {
        path.stem: _view(X if side == "rows" else X.T, path.stem, [], None, path.name, reading)
        for path, X in matrices.items()
    }


def _tenx_folder(files: list[Path], reading: Reading) -> dict[str, SampleRows]:
    """A view for each type of feature."""
    path, *lists = files
    features, barcodes = (_tenx_list(file, reading) for file in lists)
    matrix = _matrix(path, reading)
    if sorted(matrix.shape) != sorted([len(features), len(barcodes)]):
        raise InputError(
            f"{path.name} is {matrix.shape[0]} x {matrix.shape[1]}, but {lists[0].name} has "
            f"{len(features)} lines and {lists[1].name} has {len(barcodes)}. "
            "Each needs one line for each name, and no header."
        )
    names = [cells[min(len(cells) - 1, 1)] for cells in features]
    types = [cells[2] if len(cells) > 2 else path.stem for cells in features]
    if all(len(cells) > 2 and (cells[1] + cells[2]).isdigit() for cells in features):
        names, types = ["{}:{}-{}".format(*cells) for cells in features], ["Peaks"] * len(types)
    elif len(set(types)) > MOST_TYPES:
        types = [path.stem] * len(types)
    matrix = (matrix.T if matrix.shape[0] == len(features) else matrix).tocsr()
    return _tenx_views(matrix, names, types, [cells[0] for cells in barcodes], path.name, reading)


def _tenx_groups(file: h5py.File) -> dict[str, list[str]]:
    """Each matrix, and its lists of features. Cell Ranger 2 wrote a matrix for each genome."""
    groups = {}
    for name in file:
        if {"barcodes", "indptr", "gene_names"} <= (held := set(members(file, name))):
            groups[name] = ["gene_names"]
        elif {"barcodes", "indptr"} <= held and "feature_type" in members(file, f"{name}/features"):
            groups[name] = ["features/name", "features/feature_type"]
    return groups


def _load_tenx(file: h5py.File, source: str, reading: Reading) -> dict[str, SampleRows]:
    views: dict[str, SampleRows] = {}
    for group, lists in _tenx_groups(file).items():
        parts = ("data", "indices", "indptr", "barcodes", *lists)
        arrays = [values(member(file, f"{group}/{part}"), reading) for part in parts]
        ids, names, *types = (array.tolist() for array in arrays[3:])
        matrix = sparse_matrix(arrays[:3], (len(ids), len(names)), by_rows=True)
        kinds = types[0] if types else [group] * len(names)
        views |= _tenx_views(matrix, names, kinds, ids, source, reading)
    return views


def _tenx_list(path: Path, reading: Reading) -> list[list[str]]:
    reading.limit.check(20 * path.stat().st_size, path.name)
    with parsing(path.name):
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    return [line.strip().split("\t") for line in lines if line.strip() and line[0] != "#"]


def _tenx_views(
    matrix: Any, names: list[str], types: list[str], ids: list[str], source: str, reading: Reading
) -> dict[str, SampleRows]:
    """`matrix` has a row for each barcode."""
    check_ids(ids, lambda row: f"{source}, barcode {row + 1}")
    views = {}
    for kind in dict.fromkeys(types):
        columns = np.flatnonzero(np.array(types) == kind)
        part = matrix if len(columns) == len(types) else matrix[:, columns]
        views[kind] = _view(part, kind, [names[at] for at in columns], ids, source, reading)
    reading.note(f"{source}: a 10x matrix, with a view for each type: {abbreviate(views)}.")
    return views
