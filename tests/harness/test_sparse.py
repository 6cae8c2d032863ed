"""A large sparse view, from `Dataset` through the draws to a method or a refusal."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import mvbench
from mvbench import Dataset, InputError, Unsuitable
from mvbench.data import views
from mvbench.data.dataset import without_label_copies
from mvbench.data.digests import digest
from mvbench.data.views import dense
from mvbench.fitting.scoring import extended
from mvbench.methods import needs
from mvbench.methods.base import fit_scaling
from mvbench_baselines.kmeans import ConcatKMeans


def counts(n, width, seed=1000):
    """Each of three classes draws 30 words from 40 of its own, and 10 from all."""
    rng, classes = np.random.RandomState(seed), np.arange(n) % 3
    own = rng.randint(40, size=(n, 30)) + 40 * classes[:, None]
    columns = np.hstack([own, rng.randint(width, size=(n, 10))]).ravel()
    places = np.arange(n).repeat(40), columns
    return sparse.coo_array((np.ones(40 * n), places), (n, width)), classes


@pytest.fixture
def twins(monkeypatch):
    """The same data, held as a sparse array and as a dense one."""
    monkeypatch.setattr(views, "SPARSE_ABOVE", 0)
    X, classes = counts(90, 600)
    other = np.random.RandomState(1001).rand(90, 3)
    return [Dataset({"other": other, "words": form}, classes) for form in (X, X.toarray())]


def test_only_a_large_matrix_stays_sparse():
    assert isinstance(Dataset({"a": counts(100, 500_000)[0]}).Xs[0], np.ndarray)
    given = counts(101, 500_000)[0].tocsr().astype(np.float32)
    (X,) = Dataset({"a": given}).Xs
    assert sparse.issparse(X)
    assert given.data.flags.writeable
    assert not X.data.flags.writeable


@pytest.mark.parametrize("protocol", ["samples", "misalign", "noisy", "by-value", "noise-view"])
def test_a_draw_is_the_same_in_both_forms(twins, protocol):
    options = {"rate": None if protocol == "noise-view" else 0.4, "holdout": 0.2, "seed": 1000}
    held, plain = (mvbench.draw(data, protocol=protocol, **options) for data in twins)
    assert sparse.issparse(held.views["words"]) == (protocol != "noisy")
    for X, expected in zip(held.Xs, plain.Xs, strict=True):
        np.testing.assert_array_equal(dense(X), expected)


def test_nothing_of_a_hidden_row_is_left(twins):
    mask = np.ones((90, 2), bool)
    mask[::3, 1] = False
    other = twins[1].views["words"].copy()
    other[::3] = 7
    changed = Dataset({**twins[0].views, "words": sparse.csr_array(other)})
    first, second = (data.hide(mask).views["words"] for data in (twins[0], changed))
    assert digest(first) == digest(second) != digest(twins[0].views["words"])
    assert len(first.data if first.data.base is None else first.data.base) == first.nnz
    np.testing.assert_array_equal(twins[0].hide(mask).mask, mask)


def test_rows_of_nan_are_absent_and_scattered_ones_are_refused(twins):
    X = twins[1].views["words"].copy()
    X[4] = np.nan
    assert Dataset({**twins[0].views, "words": sparse.csc_array(X)}).mask.sum() == 179
    X[6, 0] = np.nan
    with pytest.raises(InputError, match="Row 7 of view words holds an infinity or scattered NaN"):
        Dataset({"words": sparse.csc_array(X)})


def test_a_copy_of_the_labels_is_left_out(twins):
    X = np.column_stack([twins[1].classes, twins[1].views["words"]])
    X[5] = np.nan
    kept, _, notes = without_label_copies({"a": views.as_csr(X)}, twins[0].classes)
    assert "feature 1 of view a" in notes[0]
    np.testing.assert_array_equal(dense(kept["a"]), X[:, 1:])


def test_labels_are_extended_alike(twins):
    mask = np.ones((90, 2), bool)
    mask[:20, 0] = mask[20:40, 1] = False
    labels = np.where(mask.all(axis=1), twins[0].classes, -1)
    held, plain = (extended(data.hide(mask).Xs, labels, labels < 0) for data in twins)
    np.testing.assert_array_equal(held, plain)


def test_the_reduction_is_that_of_the_dense_array(twins):
    held, plain = (data.views["words"] for data in twins)
    reductions = [fit_scaling(X, "reduced", 3) for X in (held, plain)]
    cosines = np.abs(reductions[0].axes.T @ reductions[1].axes).diagonal()
    assert cosines[:2] == pytest.approx(1, abs=1e-3)
    absent = views.hidden(held, np.arange(90) < 2)
    for reduce in reductions:  # each takes either form
        np.testing.assert_allclose(reduce(absent), reduce(dense(absent)), atol=1e-4)
        assert np.isnan(reduce(absent)).all(axis=1).sum() == 2
    assert not fit_scaling(held[[0, 0, 0]], "reduced", 2)(held).any()


def test_a_view_that_fits_gives_the_labels_of_its_dense_array(twins):
    for scaling in ("auto", "reduced"):
        held, plain = (ConcatKMeans(5, 1000, scaling=scaling).fit_predict(d.Xs) for d in twins)
        np.testing.assert_array_equal(held, plain)


def test_a_refusal_comes_before_the_memory_is_taken(monkeypatch):
    monkeypatch.delenv(needs.VARIABLE, raising=False)
    X = counts(300, 1_000_000)[0]
    tracemalloc.start()
    with pytest.raises(Unsuitable, match=r"300 x 1,000,000 would then take about 3\.6 GB"):
        ConcatKMeans(3).fit([X])
    with pytest.raises(InputError, match=r"3\.6 GB"):
        mvbench.draw(Dataset({"a": X}), protocol="noisy")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6


def test_a_run_fits_a_method_that_reduces_and_skips_the_others():
    X, classes = counts(2400, 150_000)
    data = Dataset({"words": X, "tags": counts(2400, 120, seed=1001)[0]}, classes)
    options = {"rates": 0.4, "repeats": 1, "seed": 1000, "set": {"kmeans": {"scaling": "reduced"}}}
    rows = mvbench.run(datasets=data, methods=["graph", "kmeans"], **options).set_index("method")
    assert rows.status["graph"] == "skipped"
    assert "2,400 x 150,000" in rows.reason["graph"]
    assert rows.ari["kmeans"] > 0.95
