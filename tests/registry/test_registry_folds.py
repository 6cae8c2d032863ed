import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

from mvbench import Dataset, InputError
from mvbench_registry.protocols.folds import folds

DATASET = Dataset({name: np.ones((8, 2)) for name in "abc"})
FULL = np.ones((8, 3))


def save_v5(path, masks):
    cells = np.empty((1, len(masks)), object)
    for number, mask in enumerate(masks):
        cells[0, number] = mask
    savemat(path, {"folds": cells})
    return str(path)


def save_v73(path, masks):
    with h5py.File(path, "w", userblock_size=512) as file:
        refs = [[file.create_dataset(f"#refs#/{i}", data=m.T).ref] for i, m in enumerate(masks)]
        file.create_dataset("folds", data=refs, dtype=h5py.ref_dtype)
    return str(path)


@pytest.mark.parametrize("save", [save_v5, save_v73])
@given(st.integers(0, 2**32 - 1), st.booleans(), st.sampled_from([np.uint8, float]))
def test_each_repeat_takes_its_own_fold(tmp_path_factory, save, seed, transposed, dtype):
    masks = (np.random.RandomState(seed).randint(1, 8, (3, 8, 1)) >> np.arange(3)) % 2
    stored = [(mask.T if transposed else mask).astype(dtype) for mask in masks]
    path = save(tmp_path_factory.getbasetemp() / "folds.mat", stored)
    for repeat, mask in enumerate(masks):
        np.testing.assert_array_equal(folds(DATASET, None, None, repeat, path).mask, mask)


@pytest.mark.parametrize(
    ("mask", "repeat", "message"),
    [
        (FULL, 1, "no more than 1 repeats"),
        (FULL[:, :2], 0, "8 by 2, but the data has 8 samples and 3 views"),
        (2 * FULL, 0, "other values"),
        ("text", 0, "not a dense matrix"),
        (np.eye(8, 3), 0, "5 samples with no view, the first in row 4"),
    ],
)
def test_a_fold_that_does_not_fit_is_refused(tmp_path, mask, repeat, message):
    with pytest.raises(InputError, match=message):
        folds(DATASET, None, None, repeat, save_v5(tmp_path / "folds.mat", [mask]))


def test_a_file_without_folds_is_refused(tmp_path):
    savemat(tmp_path / "features.mat", {"X": FULL})
    save_v5(tmp_path / "whole.mat", [FULL])
    (tmp_path / "cut.mat").write_bytes((tmp_path / "whole.mat").read_bytes()[:-50])
    messages = {"features.mat": "no cell array", "cut.mat": "damaged", "lost.mat": "no folds file"}
    for name, message in messages.items():
        with pytest.raises(InputError, match=message):
            folds(DATASET, None, None, 0, str(tmp_path / name))
    with pytest.raises(InputError, match="no folds file ~no-such-user"):
        folds(DATASET, None, None, 0, "~no-such-user.mat")
    with pytest.raises(InputError, match=r"--set folds\.path"):
        folds(DATASET, None, None, 0)
