import h5py
import numpy as np
import pytest
from scipy import sparse

from mvbench import load_dataset
from readers.files import assert_views, describe, refusal

RNA = np.array([[0, 1.5, 0], [2, 0, 0], [0, 0, 3]])
ATAC = np.array([[5.0, 6], [7, 8]])


def add_frame(parent, ids, **columns):
    frame = parent.create_group("obs")
    frame.attrs["_index"] = "barcode"
    frame.create_dataset("barcode", data=ids, dtype=h5py.string_dtype())
    for name, codes in columns.items():
        frame[f"{name}/codes"] = np.array(codes, np.int8)
        frame.create_dataset(f"{name}/categories", data=["B", "T"], dtype=h5py.string_dtype())


@pytest.fixture(params=["csr", "csc"])
def path(request, tmp_path):
    with h5py.File(tmp_path / "cells.h5mu", "w", userblock_size=512) as file:
        file.attrs["encoding-type"] = "MuData"
        add_frame(file, ["c3", "c2", "c1"], cell_type=[0, -1, 1], batch=[0, 1, 1])
        add_frame(file.create_group("mod/rna"), ["c1", "c2", "c3"])
        add_frame(file.create_group("mod/atac"), ["c3", "c1"])
        file["mod"].attrs["mod-order"] = ["rna", "atac"]
        file["mod/atac/X"] = ATAC
        matrix = sparse.coo_array(RNA).asformat(request.param)
        for part in ("data", "indices", "indptr"):
            file[f"mod/rna/X/{part}"] = getattr(matrix, part)
        file["mod/rna/X"].attrs["encoding-type"] = f"{request.param}_matrix"
        file["mod/rna/X"].attrs["shape"] = RNA.shape
    return tmp_path / "cells.h5mu"


def test_modalities_are_joined_by_name(path):
    dataset = load_dataset(path)
    assert list(dataset.views) == ["rna", "atac"]
    assert_views(dataset, [RNA, [ATAC[1], [np.nan] * 2, ATAC[0]]])
    assert dataset.labels.tolist() == ["T", None, "B"]


def test_the_other_obs_columns_are_covariates(path):
    with h5py.File(path, "r+") as file:
        file["mod/atac/obs/depth"] = [30, 10]
    covariates = load_dataset(path).covariates
    assert list(covariates) == ["batch", "depth"]
    assert covariates["batch"].tolist() == ["T", "T", "B"]
    np.testing.assert_array_equal(covariates["depth"], [10, np.nan, 30])


def test_a_dataset_file_picks_modalities_and_labels(path):
    dataset = load_dataset(describe(path.parent, 'views = ["rna"]', 'labels = "batch"'))
    assert_views(dataset, [RNA])
    assert dataset.labels.tolist() == ["T", "T", "B"]


def test_duplicate_names(path):
    with h5py.File(path, "r+") as file:
        file["mod/atac/obs/barcode"][1] = "c3"
    assert "cells.h5mu, atac, row 2: duplicate id 'c3'" in refusal(path)


def test_a_sparse_index_out_of_range(path):
    with h5py.File(path, "r+") as file:
        file["mod/rna/X/indices"][0] = 10**6
    assert "damaged" in refusal(path)


def test_a_modality_without_features_is_left_out(path):
    with h5py.File(path, "r+") as file:
        del file["mod/atac/X"]
        file["mod/atac/X"] = np.empty((2, 0))
    dataset = load_dataset(path)
    assert_views(dataset, [RNA])
    assert "no matrix X: atac" in dataset.notes[0]
    assert "has no matrix X" in refusal(describe(path.parent, 'views = ["atac"]'))
