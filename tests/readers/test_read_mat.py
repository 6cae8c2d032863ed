import subprocess
import sys
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.io import savemat

from mvbench import load_dataset
from readers.files import assert_views, cell, describe, refusal, save_mat73

N = 48
RNG = np.random.default_rng(0)
A, B = RNG.normal(size=(N, 5)), RNG.normal(size=(N, 60))
Y = np.arange(N) % 3
PRESENT = np.column_stack([np.arange(N) % 4 != 0, np.arange(N) % 4 != 1])
HIDDEN = [np.where(PRESENT[:, [v]], X, np.nan) for v, X in enumerate((A, B))]
ZEROED = [np.nan_to_num(X) for X in HIDDEN]
NUMBERS = cell(*(np.flatnonzero(column) + 1.0 for column in PRESENT.T))


def save_mat5(path, variables):
    savemat(path, variables, do_compression=True)


@pytest.fixture(params=[save_mat5, save_mat73])
def save(request, tmp_path):
    def save(variables):
        request.param(tmp_path / "data.mat", variables)
        return tmp_path / "data.mat"

    return save


LAYOUTS = {
    "cell": {"X": cell(A, B), "Y": Y + 1.0},
    "columns, labels per view": {"data": cell(A.T, B.T).T, "truelabel": cell(Y, Y[:, None])},
    "mixed orientation": {"fea": cell(A, B.T), "gnd": Y},
    "numbered": {"X10": B, "X2": A, "gt": Y},
    "named": {"colour": A, "texture": B, "truth": Y, "k": np.array([3.0])},
    "Y is a view": {"X": A, "Y": B, "label": Y},
    "sparse": {"X": cell(sparse.csc_array(A), sparse.csc_array(B.T)), "y": Y},
    "struct": {"set": {"X": cell(A, B), "labels": Y}},
    "struct of views": {"views": {"a": A, "b": B}, "Y": Y},
    "nested cells": {"X": cell(cell(A), cell(B)), "Y": cell(cell(Y))},
    "one cell per sample": {"a": cell(*A), "b": cell(*B), "Y": cell(*Y[:, None])},
    "one-hot": {"X": cell(A, B), "Y": np.eye(3)[Y]},
    "one-hot, signed and turned": {"X": cell(A, B), "Y": 2 * np.eye(3)[Y].T - 1},
    "labels repeated in a matrix": {"X": cell(A, B), "Y": np.column_stack([Y, Y])},
    "words": {"X": cell(A, B), "Y": cell(*np.array(["ant", "bee", "cat"])[Y].tolist())},
    "labels in the cell of views": {"data": cell(A, B, Y)},
    "array of structs": {"views": cell({"data": A, "name": "a"}, {"data": B, "name": "b"}), "Y": Y},
    "unusual label name": {"X": cell(A, B), "species": Y},
    "class names beside": {"X": cell(A, B), "Y": Y, "classes": cell("a", "b", "c")},
    "leftovers": {"X": cell(A, B), "Y": Y, "W": A @ A.T, "lenSmp": np.array([16.0, 16, 16])},
    "kernels beside": {"X": cell(A, B), "K": cell(A @ A.T, B @ B.T), "Y": Y},
    "a joined copy beside": {"X1": A, "X2": B, "all": np.hstack([A, B]), "Y": Y},
    "train and test": {
        **{"x1_train": A[:30], "x2_train": B[:30], "gt_train": Y[:30]},
        **{"x1_test": A[30:], "x2_test": B[30:], "gt_test": Y[30:]},
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_give_the_same_dataset(save, layout):
    dataset = load_dataset(save(LAYOUTS[layout]))
    assert_views(dataset, [A, B])
    assert dataset.classes.tolist() == Y.tolist()


ABSENCES = {
    "NaN": {"X": cell(*HIDDEN)},
    "index of present": {"X": cell(*ZEROED), "ind": PRESENT * 1.0},
    "index of absent": {"X": cell(*ZEROED), "missing": (~PRESENT).T * 1.0},
    "index over complete data": {"X": cell(A, B), "mask": PRESENT * 1.0},
    "sample numbers": {"X": cell(*ZEROED), "index": NUMBERS},
    "present samples only": {"X": cell(A[PRESENT[:, 0]].T, B[PRESENT[:, 1]].T), "index": NUMBERS},
    "wrong index beside NaN": {"X": cell(*HIDDEN), "MissingStatus": PRESENT[::-1] * 1.0},
}


@pytest.mark.parametrize("layout", ABSENCES)
def test_absent_views(save, layout):
    assert_views(load_dataset(save(ABSENCES[layout] | {"Y": Y})), HIDDEN)


def test_zero_rows_in_dense_data_are_absent_until_the_user_says_otherwise(save, tmp_path):
    assert_views(load_dataset(save({"X": cell(*ZEROED), "Y": Y})), HIDDEN)
    assert_views(load_dataset(describe(tmp_path, 'zero_rows = "data"')), ZEROED)


def test_images_get_channels_first(save):
    grey, colour = RNG.random((N, 8, 9)), RNG.random((N, 8, 9, 3))
    variables = {"X1": grey, "X2": colour, "X3": np.moveaxis(colour, 0, -1), "Y": Y}
    planes = np.moveaxis(colour, 3, 1)
    assert_views(load_dataset(save(variables)), [grey[:, None], planes, planes])


def test_a_thin_three_way_array_is_a_stack_of_views(save):
    assert_views(load_dataset(save({"X": np.stack([B, B + 1]), "Y": Y})), [B, B + 1])


def test_a_square_view_follows_the_others(save):
    square = RNG.normal(size=(N, N))
    assert_views(load_dataset(save({"X": cell(A.T, square.T), "Y": Y})), [A, square])


def test_names_ids_and_unknown_labels(save):
    ids = [f"{i:03}" for i in range(N)]
    labels = np.where(Y == 2, np.nan, Y)
    names = cell("colour", "shape")
    dataset = load_dataset(save({"X": cell(A, B), "Y": labels, "feas": names, "ids": cell(*ids)}))
    assert list(dataset.views) == ["colour", "shape"]
    assert dataset.ids.tolist() == ids
    assert dataset.classes.tolist() == np.where(Y == 2, -1, Y).tolist()


@pytest.mark.parametrize(
    ("variables", "line", "expected"),
    [
        ({"X": cell(A.T, -A.T)}, 'samples = "columns"', [A, -A]),
        ({"X": cell(A, B), "fea": cell(B, A), "Y": Y}, 'views = ["fea"]', [B, A]),
        ({"X": cell(A, B), "Y": Y, "gt": Y[::-1] // 2}, 'labels = "gt"', [A, B]),
        ({"X": cell(A, B), "Y": np.eye(3)[Y] + np.eye(3)[Y - 1]}, "labels = false", [A, B]),
        ({"X": cell(A, B), "Y": Y[1:]}, "labels = false", [A, B]),
        ({"K": cell(A @ A.T, B @ B.T), "Y": Y}, 'views = ["K"]', [A @ A.T, B @ B.T]),
        (
            {"X": cell(A, B), "Y": Y, "mask": np.eye(2)[Y % 2]},
            'mask_marks = "absent"',
            [np.where(Y[:, None] % 2 != v, X, np.nan) for v, X in enumerate((A, B))],
        ),
    ],
)
def test_the_line_in_a_refusal_settles_it(save, tmp_path, variables, line, expected):
    assert f"`{line}`" in refusal(save(variables))
    assert_views(load_dataset(describe(tmp_path, 'path = "data.mat"', line)), expected)


def changed(X, value):
    X = X.astype(type(value))
    X[6, 2] = value
    return X


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"KH": np.dstack([A @ A.T, B @ B.T]), "Y": Y}, "kernel matrices"),
        ({"X1": np.ones((70, 3)), "X2": np.ones((90, 3)), "truth": Y}, "triplets"),
        ({"folds": cell(PRESENT * 1.0, PRESENT * 1.0)}, "only masks"),
        ({"Y": Y}, "no matrix of features"),
        ({"X": cell(A, B[1:])}, "no number of samples in common"),
        ({"X": cell(A, B[1:]), "Y": Y}, "no number of samples in common"),
        ({"X1": A, "X2": B[1:], "Y": Y}, "no number of samples in common"),
        ({"X": cell(changed(A, np.inf), B)}, "X{1}, sample 7, feature 3: the value is infinite"),
        ({"X": cell(A, changed(B, 1e300))}, "X{2}, sample 7, feature 3: the value is infinite"),
        ({"X": cell(A, changed(B, np.nan).T)}, "X{2}, sample 7, feature 3: the value is missing"),
        ({"X": cell(A, changed(B, 1j))}, "complex"),
        ({"X": cell(A, B * np.nan)}, "no values for any sample"),
    ],
)
def test_what_is_not_a_dataset_is_refused_with_its_cause(save, variables, cause):
    assert cause in refusal(save(variables))


def test_junk_after_the_last_variable_is_noted(tmp_path):
    path = tmp_path / "data.mat"
    save_mat5(path, LAYOUTS["cell"])
    path.write_bytes(path.read_bytes() + b"left over from a longer file")
    dataset = load_dataset(path)
    assert_views(dataset, [A, B])
    assert "28 bytes of junk" in dataset.notes[0]


def test_content_decides_the_format_and_zips_are_opened(save, tmp_path):
    path = save(LAYOUTS["cell"])
    with zipfile.ZipFile(tmp_path / "pack.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(path, "pack/data.mat")
        archive.writestr("pack/README.txt", "About the data")
        archive.writestr("__MACOSX/pack/._data.mat", "resource fork")
    assert_views(load_dataset(tmp_path / "pack.zip"), [A, B])
    assert_views(load_dataset(path.rename(tmp_path / "data.csv")), [A, B])


def test_npz_and_a_folder_of_npy(tmp_path):
    np.savez(tmp_path / "data.npz", n_views=2, labels=Y, view_0=A, view_1=B)
    (tmp_path / "arrays").mkdir()
    for name, array in {"MFCC": A, "SIFT": B, "label": Y}.items():
        np.save(tmp_path / "arrays" / name, array)
    for name in ("data.npz", "arrays"):
        dataset = load_dataset(tmp_path / name)
        assert_views(dataset, [A, B])
        assert dataset.labels.tolist() == Y.tolist()


@given(
    n=st.integers(6, 14),
    dims=st.lists(st.sampled_from([1, 2, 3, 5, 20]), min_size=1, max_size=3),
    writer=st.sampled_from([savemat, save_mat5, save_mat73]),
    turned=st.booleans(),
    in_cell=st.booleans(),
    seed=st.integers(0, 99),
)
def test_round_trip(tmp_path_factory, n, dims, writer, turned, in_cell, seed):
    rng = np.random.default_rng(seed)
    views = [rng.normal(size=(n, d)) for d in (4, *dims)]
    for X in views[1:]:
        X[1:][rng.random(n - 1) < 0.3] = np.nan
    stored = [X.T if turned else X for X in views]
    variables = {"X": cell(*stored)} if in_cell else {f"X{v}": X for v, X in enumerate(stored)}
    labels = rng.integers(1, 4, n)
    path = tmp_path_factory.mktemp("mat") / "data.mat"
    writer(path, variables | {"Y": labels})
    dataset = load_dataset(path)
    assert_views(dataset, views)
    assert dataset.labels.tolist() == labels.tolist()


def test_a_mat_file_imports_no_other_format(tmp_path):
    save_mat5(tmp_path / "data.mat", LAYOUTS["cell"])
    script = "import sys, mvbench; mvbench.load_dataset(sys.argv[1]); print(*sys.modules)"
    command = [sys.executable, "-c", script, tmp_path / "data.mat"]
    modules = set(subprocess.run(command, capture_output=True, text=True).stdout.split())
    assert "scipy.io" in modules
    assert not modules & {"h5py", "pandas", "pyarrow", "openpyxl"}
