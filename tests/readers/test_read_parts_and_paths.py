"""Training and test parts, labels in several tables, paths, and keys that cannot apply."""

import gzip

import h5py
import numpy as np
import pytest

from mvbench import load_dataset
from mvbench.data.files import write_whole
from readers.files import assert_views, describe, refusal, write_files

A, B = (np.random.default_rng(0).random((40, width)) for width in (5, 7))
TABLE = "id,a,b\ns1,0.5,1.5\ns2,2.5,3.5\ns3,4.5,5.5\n"


def save_halves(folder, **arrays):
    """With the samples in columns."""
    halves = {"train": slice(20), "test": slice(20, 40)}
    parts = {f"{n}_{p}": X[rows].T for n, X in arrays.items() for p, rows in halves.items()}
    np.savez(folder / "parts.npz", **parts)


@pytest.mark.parametrize(
    ("views", "labels", "lines"),
    [
        ([A, B], {}, []),
        ([A, np.hstack([A] * 4)], {}, []),
        ([A], {"y": np.arange(40) % 3}, []),
        ([A], {}, ["samples = 'columns'"]),
    ],
)
def test_parts_of_equal_size_are_stacked_along_the_samples(tmp_path, views, labels, lines):
    save_halves(tmp_path, **{f"X{number}": X for number, X in enumerate(views)}, **labels)
    dataset = load_dataset(describe(tmp_path, *lines))
    assert_views(dataset, views)
    np.testing.assert_array_equal(dataset.labels, labels.get("y"))


def test_equal_parts_without_a_clue_are_queried(tmp_path):
    save_halves(tmp_path, X=A)
    assert '`samples = "columns"`' in refusal(tmp_path)


def test_a_blank_label_is_no_disagreement_without_ids(tmp_path):
    rows = "{0}.5,1.5,{1}\n2.5,3.5,1\n4.5,5.5,0\n6.5,0.5,1\n"
    write_files(tmp_path, u="a,b,label\n" + rows.format(0, ""), v="c,d,label\n" + rows.format(1, 0))
    assert load_dataset(tmp_path).labels.tolist() == [0, 1, 0, 1]
    write_files(tmp_path, u="a,b,label\n" + rows.format(0, 1))
    assert "labels of sample 1 differ" in refusal(tmp_path)


def test_a_path_may_begin_at_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(write_files(tmp_path, u=TABLE)))
    assert load_dataset("~/u.csv").n_samples == 3
    assert load_dataset(describe(tmp_path, "path = '~/u.csv'")).n_samples == 3
    assert "There is no file" in refusal("~no-such-user.csv")


def test_tables_may_be_listed_by_their_gzip_files(tmp_path):
    for name, text in {"u": TABLE, "v": "x", "kinds": "id,kind\ns1,a\ns2,b\ns3,a\n"}.items():
        (tmp_path / f"{name}.csv.gz").write_bytes(gzip.compress(text.encode()))
    dataset = load_dataset(describe(tmp_path, "views = ['u.csv.gz']", "labels = 'kinds.csv.gz'"))
    assert (list(dataset.views), dataset.labels.tolist()) == (["u"], ["a", "b", "a"])


@pytest.mark.parametrize("line", ["drop = ['a']", "mask = 'm'", "label_column = 'q'"])
def test_a_mofa_file_refuses_keys_that_it_cannot_obey(tmp_path, line):
    with h5py.File(tmp_path / "model.hdf5", "w") as file:
        file["samples/g"], file["data/u/g"] = np.arange(40).astype("S"), A
    assert_views(load_dataset(describe(tmp_path, "fill = 'zero'")), [A])
    assert f"`{line.split()[0]}` does not apply" in refusal(describe(tmp_path, line))


def test_a_10x_folder_refuses_keys_for_tables(tmp_path):
    matrix = "%%MatrixMarket matrix coordinate integer general\n1 2 2\n1 1 3\n1 2 4\n"
    for name, text in {"matrix.mtx": matrix, "genes.tsv": "a\n", "barcodes.tsv": "A\nC\n"}.items():
        (tmp_path / name).write_text(text)
    assert "`drop` does not apply" in refusal(describe(tmp_path, "drop = ['a']"))


def test_a_link_is_written_through(tmp_path):
    real, link = write_files(tmp_path, real="old") / "real.csv", tmp_path / "link.csv"
    real.chmod(0o600)
    link.symlink_to(real.name)
    write_whole({link: "new"})
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (
        True,
        "new",
        0o600,
    )
