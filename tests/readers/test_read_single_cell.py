"""Sparse matrices, and the files of single-cell tools in their several layouts."""

import bz2
import gzip
import lzma
import tracemalloc

import h5py
import numpy as np
import pytest
from scipy import sparse
from scipy.io import mmwrite, savemat

from mvbench import load_dataset
from mvbench.data import views
from readers.files import advised_lines, assert_views, cell, describe, refusal, save_mat73

COUNTS = np.random.RandomState(1000).poisson(0.7, (24, 15)).astype(np.float32)
CELLS = [f"cell{number}" for number in range(24)]
GENES = [f"G{number}" for number in range(15)]


def add_matrix(group, matrix):
    for part in ("data", "indices", "indptr"):
        group[part] = getattr(matrix, part)


def add_anndata(group, X, cells, genes=None):
    add_matrix(group.create_group("X"), sparse.csr_array(X))
    group["X"].attrs.update({"encoding-type": "csr_matrix", "shape": X.shape})
    group["obs/_index"] = np.array(cells, "S")
    if genes:
        group["var/_index"] = np.array(genes, "S")


def names(count, prefix):
    return [f"{prefix}{number}" for number in range(count)]


def as_h5ad(folder, X):
    with h5py.File(folder / "a.h5ad", "w") as file:
        add_anndata(file, X, names(X.shape[0], "cell"))
    return folder / "a.h5ad"


def as_cell_ranger_2(folder, X):
    with h5py.File(folder / "a.h5", "w") as file:
        add_matrix(group := file.create_group("mm10"), X)
        group["shape"], group["barcodes"] = X.shape[::-1], np.array(names(X.shape[0], "c"), "S")
        group["genes"] = group["gene_names"] = np.array(names(X.shape[1], "G"), "S")
    return folder / "a.h5"


def as_tenx_folder(folder, X):
    mmwrite(folder / "matrix.mtx", X.T)
    (folder / "barcodes.tsv").write_text("\n".join(names(X.shape[0], "cell")))
    (folder / "genes.tsv").write_text("\n".join(names(X.shape[1], "G")))
    return folder


def as_mat5(folder, X):
    savemat(folder / "a.mat", {"X": X.T.astype(float), "y": np.arange(X.shape[0]) % 2})
    return folder / "a.mat"


def as_mat73(folder, X):
    save_mat73(folder / "a.mat", {"X": X, "y": np.arange(X.shape[0]) % 2})
    return folder / "a.mat"


def as_npz(folder, X):
    sparse.save_npz(folder / "words.npz", X)
    np.save(folder / "labels.npy", np.arange(X.shape[0]) % 2)
    return folder


@pytest.mark.parametrize(
    "write", [as_h5ad, as_cell_ranger_2, as_tenx_folder, as_mat5, as_mat73, as_npz]
)
def test_a_large_matrix_stays_sparse_and_a_small_one_does_not(write, tmp_path):
    X = sparse.random_array((5000, 20_000), density=2e-4, format="csr", dtype=np.float32, rng=1000)
    assert_views(load_dataset(write(tmp_path, X[:40, :900])), [X[:40, :900].toarray()])
    path = write(tmp_path, X)
    tracemalloc.start()
    (view,) = load_dataset(path).Xs
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (view != X).nnz == 0
    assert peak < views.dense_bytes(X) / 10


@pytest.fixture
def always_sparse(monkeypatch):
    monkeypatch.setattr(views, "SPARSE_ABOVE", 0)


def test_a_join_and_a_mask_leave_absent_rows_in_a_sparse_view(tmp_path, always_sparse):
    expected = np.where(np.arange(24)[:, None] < 4, np.nan, COUNTS)
    with h5py.File(tmp_path / "a.h5mu", "w") as file:
        add_anndata(file.create_group("mod/a"), COUNTS[:3:-1], CELLS[:3:-1])
        add_anndata(file.create_group("mod/b"), COUNTS, CELLS)
    mask = np.column_stack([np.arange(24) >= 4, np.ones(24)])
    X = sparse.csc_array(COUNTS.astype(float))
    savemat(tmp_path / "a.mat", {"X": cell(X, X), "mask": mask, "y": np.arange(24) % 2})
    for name in ("a.h5mu", "a.mat"):
        first = load_dataset(tmp_path / name).Xs[0]
        assert first.nnz == 4 + np.count_nonzero(COUNTS[4:])
        np.testing.assert_array_equal(views.dense(first), expected)


def test_parts_zero_rows_and_copies_of_the_labels_leave_a_view_sparse(tmp_path, always_sparse):
    y = np.arange(120) % 3
    counts = np.random.default_rng(0).poisson(1.5, (120, 40)) * (np.arange(120) > 3)[:, None]
    nearly = np.eye(3)[np.r_[y[:-1], 0]] * counts.any(axis=1, keepdims=True)
    X, other = sparse.csc_array(np.column_stack([nearly, counts])), counts[::-1, :5] + 0.5
    parts = {"train": slice(45), "test": slice(45, 120)}
    arrays = {"X1": X, "X2": other, "y": y}
    savemat(tmp_path / "a.mat", {f"{n}_{p}": V[parts[p]] for n, V in arrays.items() for p in parts})
    aside = advised_lines(refusal(tmp_path))[0]
    absent = advised_lines(refusal(describe(tmp_path, aside)))[0]
    first = load_dataset(describe(tmp_path, aside, absent)).Xs[0]
    assert first.nnz == 4 + np.count_nonzero(counts)
    np.testing.assert_array_equal(views.dense(first)[4:], counts[4:])


def test_missing_cells_of_a_sparse_matrix_are_filled_or_refused(tmp_path, always_sparse):
    X = COUNTS.copy()
    X[2, 3] = np.nan
    path = as_h5ad(tmp_path, X)
    assert "sample cell2, feature 4: the value is missing" in refusal(path)
    assert_views(load_dataset(path, fill="zero"), [np.nan_to_num(X)])


def test_a_declared_shape_counts_against_the_limit(tmp_path):
    sparse.save_npz(tmp_path / "a.npz", sparse.coo_array(([1.0], ([0], [0])), (10**9, 50)))
    assert "past the limit" in refusal(tmp_path / "a.npz")


@pytest.mark.parametrize("text", ["S8", h5py.string_dtype()])
def test_an_h5ad_of_the_older_layout(text, tmp_path):
    codes = np.arange(24) % 3 - 1
    with h5py.File(tmp_path / "old.h5ad", "w") as file:
        file["X"] = COUNTS
        file["obs"] = np.array(
            [*zip(CELLS, codes, strict=True)], [("index", text), ("label", "i1")]
        )
        file["var"] = np.array([(gene,) for gene in GENES], [("index", text)])
        file["uns/label_categories"] = np.array(["B", "T"], "S")
    dataset = load_dataset(tmp_path / "old.h5ad")
    assert_views(dataset, [COUNTS])
    assert (dataset.ids.tolist(), dataset.features["X"]) == (CELLS, tuple(GENES))
    assert dataset.labels.tolist() == [None, "B", "T"] * 8


@pytest.mark.parametrize("mode", ["r", "r+"])
def test_a_file_that_is_open_already(mode, tmp_path):
    with h5py.File(path := as_h5ad(tmp_path, COUNTS), mode):
        assert_views(load_dataset(path), [COUNTS])


def test_a_compression_that_needs_a_plugin_is_not_called_damage(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        X = file.create_dataset("X", (4, 3), "f4", compression=32015, allow_unknown_filter=True)
        X.id.write_direct_chunk((0, 0), b"packed")
    assert "Save it again with gzip" in refusal(tmp_path / "a.h5")


def test_the_batches_of_mudata_are_stacked_by_their_features_names(tmp_path):
    with h5py.File(tmp_path / "a.h5mu", "w") as file:
        file.attrs["axis"] = 1
        add_anndata(file.create_group("mod/day1"), COUNTS[:10], CELLS[:10], GENES)
        add_anndata(file.create_group("mod/day2"), COUNTS[10:, :0:-1], CELLS[10:], GENES[:0:-1])
    dataset = load_dataset(tmp_path / "a.h5mu")
    assert_views(dataset, [COUNTS[:, 1:]])
    assert dataset.features["X"] == tuple(GENES[1:])
    assert dataset.covariates["batch"].tolist() == ["day1"] * 10 + ["day2"] * 14


@pytest.mark.parametrize("name", ["peaks.bed", "peaks.bed.gz", "GSM1_peaks.bed", "features.tsv"])
def test_an_atac_folder(name, tmp_path):
    (as_tenx_folder(tmp_path, sparse.csr_array(COUNTS)) / "genes.tsv").unlink()
    regions = "".join(f"chr2\t{start}\t{start + 50}\n" for start in range(100, 1600, 100)).encode()
    (tmp_path / name).write_bytes(gzip.compress(regions) if name.endswith(".gz") else regions)
    dataset = load_dataset(tmp_path)
    assert_views(dataset, [COUNTS])
    assert dataset.features["Peaks"][:2] == ("chr2:100-150", "chr2:200-250")


def test_peaks_beside_the_features_are_not_read(tmp_path):
    as_tenx_folder(tmp_path, sparse.csr_array(COUNTS))
    (tmp_path / "atac_peaks.bed").write_text("chr1\t5\t9\n")
    assert_views(load_dataset(tmp_path), [COUNTS])


@pytest.mark.parametrize("space", [" ", "\t"])
def test_triplets_without_a_banner_are_refused_and_the_advice_works(space, tmp_path):
    texts = {}
    for name, X in (("words", COUNTS.T), ("tags", COUNTS.T[:9])):
        entries = [(i + 1, j + 1, X[i, j]) for i, j in zip(*X.nonzero(), strict=True)]
        rows = [(*X.shape, len(entries)), *entries]
        texts[name] = "".join(space.join(map(str, row)) + "\n" for row in rows)
        (tmp_path / f"{name}.mtx").write_text(texts[name])
    (tmp_path / "labels.csv").write_text("label\n" + "a\nb\n" * 12)
    banner = refusal(tmp_path).split("'")[1]
    for name, text in texts.items():
        (tmp_path / f"{name}.mtx").write_text(f"{banner}\n{text}")
    dataset = load_dataset(tmp_path)
    assert_views(dataset, [COUNTS[:, :9], COUNTS])
    assert dataset.labels.tolist() == ["a", "b"] * 12

    _, columns = advised_lines(refusal(tmp_path / "words.mtx"))
    assert_views(load_dataset(describe(tmp_path, 'path = "words.mtx"', columns)), [COUNTS])


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, bytes])
def test_r_data_is_known_however_it_is_compressed(pack, tmp_path):
    (tmp_path / "study.rda").write_bytes(pack(b"RDX3\nX\n\0\0\0\3"))
    assert "is an R data file" in refusal(tmp_path / "study.rda")


def test_a_sample_sheet_does_not_stand_in_for_views_in_another_unread_format(tmp_path):
    (tmp_path / "pheno.csv").write_text("id,age\na,50\nb,60\n")
    (tmp_path / "rna.feather").write_bytes(b"ARROW1")
    assert "cannot be read: rna.feather" in refusal(tmp_path)


@pytest.mark.parametrize("table", ["labels", "pheno"])
def test_a_label_table_does_not_stand_in_for_views_in_r_files(table, tmp_path):
    rows = "".join(f"{name},{number % 2}\n" for number, name in enumerate(CELLS))
    (tmp_path / f"{table}.csv").write_text("id,class\n" + rows)
    for name in ("rna", "meth"):
        (tmp_path / f"{name}.rds").write_bytes(gzip.compress(b"X\n\0\0\0\3"))
    assert "meth.rds, rna.rds. Write each view with write.csv" in refusal(tmp_path)
    for name in ("rna", "meth"):
        rows = "".join(f"{c},{a},{b}\n" for c, (a, b) in zip(CELLS, COUNTS[:, :2] + 1, strict=True))
        (tmp_path / f"{name}.csv").write_text(f"id,{name}1,{name}2\n" + rows)
    (tmp_path / "model.rds").write_bytes(b"X\n\0\0\0\3")
    assert list(load_dataset(tmp_path).views) == ["meth", "rna"]
