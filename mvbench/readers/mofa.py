"""The data within a MOFA model file, which also holds the model's weights and factors."""

import h5py
import numpy as np

from mvbench.errors import abbreviate
from mvbench.readers.assemble import check_cells
from mvbench.readers.hdf5 import member, members, values
from mvbench.readers.join import SampleRows, check_ids
from mvbench.readers.precision import single_precision
from mvbench.readers.reading import Reading


def is_mofa(file: h5py.File) -> bool:
    """Whether it has data/VIEW/GROUP, with the ids in samples/GROUP."""
    groups, views = members(file, "samples"), members(file, "data")
    return bool(groups and views) and all(members(file, f"data/{v}") == groups for v in views)


def load_mofa(file: h5py.File, source: str, reading: Reading) -> dict[str, SampleRows]:
    groups = members(file, "samples")
    ids = {g: values(member(file, f"samples/{g}"), reading).astype(str).tolist() for g in groups}
    views = {
        name: _view(file, name, ids, f"{source}, {name}", reading) for name in members(file, "data")
    }
    reading.note(f"Views: {abbreviate(views, 12)} (the group data; the model is not read).")
    return views


def _view(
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
