"""Writers and checks that the readers' tests share."""

import csv
import io
import re

import h5py
import numpy as np
import pytest
from scipy import sparse

from mvbench import InputError, load_dataset


def refusal(path, **options):
    with pytest.raises(InputError) as caught:
        load_dataset(path, **options)
    return str(caught.value)


def advised_lines(message):
    """The lines of a dataset file that a refusal offers."""
    return re.findall(r"`([^`]+ = [^`]+)`", message.partition(" in a dataset file")[0])


def assert_views(dataset, expected):
    assert len(dataset.Xs) == len(expected)
    for found, wanted in zip(dataset.Xs, expected, strict=True):
        np.testing.assert_array_equal(found, np.asarray(wanted, np.float32))


def describe(folder, *lines):
    path = folder / "dataset.toml"
    path.write_text("\n".join(["version = 1", *lines]), encoding="utf-8")
    return path


def write_rows(path, rows, encoding="utf-8", above="", **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    path.write_bytes((above + text.getvalue()).encode(encoding))
    return path


def write_files(folder, **texts):
    for name, text in texts.items():
        (folder / f"{name}.csv").write_text(text, encoding="utf-8")
    return folder


def cell(*items):
    array = np.empty((1, len(items)), dtype=object)
    for number, item in enumerate(items):
        array[0, number] = item
    return array


def save_mat73(path, variables):
    """What MATLAB's `save -v7.3` writes for arrays, text, cells, structs and sparse matrices."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            _store(file, name, value)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def _store(group, name, value):
    if isinstance(value, dict):
        node, kind = group.create_group(name), "struct"
        for field, child in value.items():
            _store(node, field, child)
    elif sparse.issparse(value):
        node, kind, value = group.create_group(name), "double", sparse.csc_array(value)
        node["data"], node["ir"], node["jc"] = value.data, value.indices, value.indptr
        node.attrs["MATLAB_sparse"] = value.shape[0]
    elif isinstance(value, str):
        codes = np.frombuffer(value.encode("utf-16-le"), "<u2")[:, None]
        node, kind = group.create_dataset(name, data=codes), "char"
    elif value.dtype == object:
        store = group.file.require_group("#refs#")
        node, kind = group.create_dataset(name, value.shape[::-1], h5py.ref_dtype), "cell"
        for at, item in np.ndenumerate(value):
            node[at[::-1]] = _store(store, str(len(store)), item).ref
    else:
        node, kind = group.create_dataset(name, data=np.atleast_2d(value).T), "double"
    node.attrs["MATLAB_class"] = np.bytes_(kind)
    return node
