"""Damaged, oversized and unsafe files."""

import gzip
import pickle
import struct
import tracemalloc
import zipfile
from pathlib import Path

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse
from scipy.io import mmwrite, savemat

from mvbench import InputError, load_dataset
from readers.files import assert_views, cell, refusal, save_mat73


def write_zip(path, X):
    savemat(path.with_suffix(".mat"), {"X": X, "Y": np.arange(len(X)) % 2})
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(path.with_suffix(".mat"), "data.mat")


def write_xlsx(path, X):
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in X[:200].tolist():
        sheet.append(row)
    book.save(path)


def write_hdf5(path, X):
    with h5py.File(path, "w") as file:
        file.create_dataset("X", data=X, compression="gzip")


def write_text(path, X):
    text = "\n".join(",".join(map(str, row)) for row in X[:200].tolist()).encode()
    path.write_bytes(gzip.compress(text * (len(X) // 200 or 1)) if path.suffix == ".gz" else text)


def labelled(X):
    return {"X": cell(X), "Y": np.arange(X.shape[0]) % 2}


WRITERS = {
    "packed.mat": lambda path, X: savemat(path, labelled(X), do_compression=True),
    "plain.mat": lambda path, X: savemat(path, labelled(X)),
    "sparse.mat": lambda path, X: savemat(path, labelled(sparse.csc_array(X))),
    "v73.mat": lambda path, X: save_mat73(path, labelled(X)),
    "sparse73.mat": lambda path, X: save_mat73(path, labelled(sparse.csc_array(X))),
    "data.h5": write_hdf5,
    "data.npz": lambda path, X: np.savez_compressed(path, X=X),
    "data.npy": np.save,
    "data.zip": write_zip,
    "data.xlsx": write_xlsx,
    "data.parquet": lambda path, X: pd.DataFrame(X).add_prefix("f").to_parquet(path),
    "data.csv.gz": write_text,
    "data.csv": write_text,
}
SMALL = np.random.default_rng(0).normal(size=(10, 3))


@pytest.mark.parametrize("name", WRITERS)
def test_too_large_is_refused_before_the_memory_is_taken(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path, SMALL)
    assert_views(load_dataset(path, max_mb=0.2), [SMALL])
    WRITERS[name](path, np.zeros((20_000, 50)))  # 8 MB
    tracemalloc.start()
    message = refusal(path, max_mb=0.2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "past the limit of 0.2 MB" in message
    assert peak < 3e6


@pytest.mark.parametrize("name", [name for name in WRITERS if name != "data.csv"])
def test_truncated_files(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path, SMALL)
    whole = path.read_bytes()
    for size in (3, len(whole) // 2, len(whole) - 9):
        path.write_bytes(whole[:size])
        assert "truncated or damaged" in refusal(path)


@pytest.mark.parametrize("name", ["packed.mat", "plain.mat", "sparse.mat", "data.npz", "data.zip"])
def test_no_changed_byte_crashes(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path, SMALL)
    whole, n_refused = path.read_bytes(), 0
    for at in range(0, min(len(whole), 400), 2):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        try:
            load_dataset(path, max_mb=5)
        except InputError:
            n_refused += 1
    assert n_refused > 20


def test_a_cell_array_that_lies_about_its_size(tmp_path):
    path = tmp_path / "data.mat"
    savemat(path, {"X": cell(SMALL, SMALL)})
    huge = struct.pack("<4i", 5, 8, 50_000, 50_000)
    path.write_bytes(path.read_bytes().replace(struct.pack("<4i", 5, 8, 1, 2), huge))
    assert "lacks parts that it declares" in refusal(path)


def test_one_long_word_repeated_in_parquet(tmp_path):
    words = pa.DictionaryArray.from_arrays(np.zeros(1000, np.int32), ["x" * 100_000])
    pq.write_table(pa.table({"id": words}), tmp_path / "data.parquet", store_schema=False)
    assert "at least 100" in refusal(tmp_path / "data.parquet", max_mb=1)


def test_the_limit_comes_from_the_argument_then_the_environment(tmp_path, monkeypatch):
    np.save(tmp_path / "X.npy", np.ones((1000, 100)))
    monkeypatch.setenv("MVBENCH_MAX_MB", "0.5")
    assert "limit of 0.5 MB" in refusal(tmp_path)
    assert load_dataset(tmp_path, max_mb=2).n_samples == 1000
    monkeypatch.setenv("MVBENCH_MAX_MB", "lots")
    assert "MVBENCH_MAX_MB is 'lots'" in refusal(tmp_path)


class Touch:
    """Creates a file when it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_nothing_is_unpickled(tmp_path):
    objects = np.array([Touch(tmp_path / "ran")], dtype=object)
    np.savez(tmp_path / "data.npz", X=objects)
    np.save(tmp_path / "data.npy", objects)
    (tmp_path / "data.mat").write_bytes(pickle.dumps(objects))
    for name in ("data.npz", "data.npy", "data.mat"):
        assert "pickle" in refusal(tmp_path / name)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("route", ["link", "soft link to a link", "raw storage", "virtual"])
def test_hdf5_never_leads_outside_the_file(tmp_path, route):
    other = str(tmp_path / "other.h5")
    write_hdf5(other, SMALL)
    with h5py.File(tmp_path / "data.mat", "w") as file:
        if route == "link":
            file["X"] = h5py.ExternalLink(other, "X")
        elif route == "soft link to a link":
            file["#refs#/a"], file["X"] = h5py.ExternalLink(other, "X"), h5py.SoftLink("/#refs#/a")
        elif route == "raw storage":
            file.create_dataset("X", (10, 3), "u1", external=[(other, 0, 30)])
        else:
            layout = h5py.VirtualLayout((10, 3), "f8")
            layout[:] = h5py.VirtualSource(other, "X", (10, 3))
            file.create_virtual_dataset("X", layout)
    assert "never followed" in refusal(tmp_path / "data.mat")


def test_a_cell_that_contains_itself(tmp_path):
    with h5py.File(tmp_path / "data.mat", "w") as file:
        node = file.create_dataset("X", (2, 1), h5py.ref_dtype)
        node[0, 0] = node[1, 0] = node.ref
    assert "contain themselves" in refusal(tmp_path / "data.mat")


@pytest.mark.parametrize("route", ["relative", "absolute", "dataset file"])
def test_an_archive_never_leads_outside_itself(tmp_path, route):
    outside = tmp_path / "outside.csv"
    outside.write_text("id,a\nx,1\ny,2\n")
    name, content = {
        "relative": ("a/../../outside.csv", "changed"),
        "absolute": (outside.as_posix(), "changed"),
        "dataset file": ("dataset.toml", f"version = 1\npath = '{outside}'"),
    }[route]
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
        archive.writestr(name, content)
    assert "leads outside the archive" in refusal(tmp_path / "data.zip")
    assert outside.read_text() != "changed"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"\n<!DOCTYPE html><html>", "web page"),
        (b"Rar!\x1a\x07", "Unpack it first"),
    ],
)
def test_a_download_that_is_not_the_data(tmp_path, content, cause):
    (tmp_path / "data.mat").write_bytes(content)
    assert cause in refusal(tmp_path / "data.mat")


def test_an_archive_that_cannot_be_unpacked_in_steps(tmp_path):
    with zipfile.ZipFile(tmp_path / "data.zip", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("a.csv", "id,a\nx,1\ny,2\n")
    assert "unusual compression" in refusal(tmp_path / "data.zip")


def test_an_archive_that_was_packed_on_windows(tmp_path):
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
        archive.writestr("study\\a.csv", "id,a\nx,1\ny,2\n")
    assert list(load_dataset(tmp_path / "data.zip").views) == ["a"]


def test_values_that_are_no_real_numbers(tmp_path):
    mmwrite(tmp_path / "a.mtx", sparse.coo_array(SMALL * 1j))
    pd.DataFrame({"a": [[1, 2], [3]]}).to_parquet(tmp_path / "a.parquet")
    np.savez(tmp_path / "a.npz", X=SMALL, y=np.r_[np.arange(9) % 2, np.inf])
    assert "complex numbers" in refusal(tmp_path / "a.mtx")
    assert "holds lists" in refusal(tmp_path / "a.parquet")
    assert "Label 10 in y is infinite" in refusal(tmp_path / "a.npz")
