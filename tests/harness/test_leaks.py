"""Neither the labels nor a hidden value reaches a method."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mvbench
from mvbench.data.draws import draw
from mvbench.data.views import FILLS, filled
from mvbench.experiment.plan import make_plan
from mvbench.experiment.spec import define
from mvbench.readers import _registered
from readers.files import advised_lines, describe
from toy_data import blobs

N = 60
CLASSES = np.arange(N) % 3
IDS = pd.Index([f"s{number:02}" for number in range(N)], name="id")


def with_gaps(seed):
    Xs, labels = blobs(N, dims=(5, 4, 3), noise=2, seed=seed)
    rng = np.random.default_rng(seed)
    for X in Xs:
        X[:, 1:][rng.random(X[:, 1:].shape) < 0.15] = np.nan
    return Xs, labels


def save(path, Xs, labels):
    np.savez(path, **{f"x{number}": X for number, X in enumerate(Xs, 1)}, labels=labels)


def first_draw(path, **keys):
    plan = make_plan(define(None, {"datasets": [path], "methods": ["kmeans"], "repeats": 1} | keys))
    (cell,) = plan.cells.values()
    return draw(plan.datasets[cell.dataset_id], cell.draw)


def altered(Xs, drawn):
    """Other values in every row that is hidden or held out."""
    order = drawn.rows.argsort()
    unseen = ~drawn.dataset.mask[order] | drawn.held_out[order, None]
    return [np.where(rows[:, None], 100 - 7 * X, X) for X, rows in zip(Xs, unseen.T, strict=True)]


@settings(max_examples=30)
@given(
    seed=st.integers(0, 1000),
    fill=st.sampled_from(FILLS),
    protocol=st.sampled_from(
        ["samples", "cells", "per-view", "by-class", "samples+misalign", "samples+noisy"]
    ),
    rate=st.sampled_from([0.2, 0.5]),
    holdout=st.sampled_from([0, 0.3]),
)
def test_hidden_values_change_nothing_that_a_method_is_given(
    tmp_path_factory, seed, fill, protocol, rate, holdout
):
    path, (Xs, labels) = tmp_path_factory.mktemp("d") / "d.npz", with_gaps(seed)
    holdout = 0 if "+" in protocol else holdout  # these corrupt a view with its held-out rows too
    keys = {"fill": fill, "protocols": [protocol], "rates": [rate], "holdout": holdout}
    save(path, Xs, labels)
    first = first_draw(path, seed=seed, **keys)
    save(path, altered(Xs, first), labels)
    second, training = first_draw(path, seed=seed, **keys), ~first.held_out
    for of_views in (None, *FILLS):
        given_Xs = (filled(each.dataset.Xs, of_views, training) for each in (first, second))
        for one, other in zip(*given_Xs, strict=True):
            np.testing.assert_array_equal(one[training], other[training])


def test_a_cell_takes_the_mean_of_the_visible_cells_of_its_feature(tmp_path):
    Xs, labels = with_gaps(0)
    save(tmp_path / "d.npz", Xs, labels)
    loaded = mvbench.load_dataset(tmp_path / "d.npz", fill="mean").take(np.arange(5, N))
    drawn = first_draw(loaded, rates=[0.5])
    for X, got, present in zip(Xs, drawn.dataset.Xs, drawn.dataset.mask.T, strict=True):
        visible = X[5:][drawn.rows][present]
        expected = np.where(np.isnan(visible), np.nanmean(visible, axis=0), visible)
        np.testing.assert_allclose(got[present], expected, rtol=1e-5)


def test_nor_when_the_user_hides_them(tmp_path):
    Xs, labels = with_gaps(0)
    mask = np.column_stack([np.arange(N) >= 20, np.ones((N, 2), bool)])
    draws = []
    for shift in (0, 100):
        save(tmp_path / "d.npz", [Xs[0] + shift * ~mask[:, :1], *Xs[1:]], labels)
        draws.append(first_draw(mvbench.load_dataset(tmp_path / "d.npz", fill="mean").hide(mask)))
    assert draws[0].data_id == draws[1].data_id


def test_where_nothing_is_hidden_the_values_are_those_that_were_read(tmp_path):
    save(tmp_path / "d.npz", *with_gaps(0))
    loaded = mvbench.load_dataset(tmp_path / "d.npz", fill="mean")
    plain = mvbench.Dataset(loaded.views, loaded.labels)
    for protocol in ("none", "noisy", "misalign"):
        assert len({first_draw(d, protocols=[protocol]).data_id for d in (loaded, plain)}) == 1


def test_dummy_columns_across_views(tmp_path):
    noise = np.random.default_rng(0).normal(size=(N, 3))
    save(tmp_path / "d.npz", [np.column_stack([noise, k == CLASSES]) for k in (0, 1)], CLASSES)
    assert [X.shape[1] for X in mvbench.load_dataset(tmp_path / "d.npz").Xs] == [3, 3]


def test_nor_do_they_change_a_score(workdir):
    Xs, labels = with_gaps(0)
    keys = {"fill": "mean", "rates": [0.5], "repeats": 1}
    save("a.npz", Xs, labels)
    save("b.npz", altered(Xs, first_draw("a.npz", **keys)), labels)
    methods, more = ["kmeans", "toy.py:NeedsComplete"], {"safeness": True, "metrics": "silhouette"}
    tables = [
        mvbench.run(name=f, datasets=[f], methods=methods, debug=True, **keys | more)
        for f in ("a.npz", "b.npz")
    ]
    pd.testing.assert_frame_equal(*(t.filter(regex="^(acc|nmi|silhouette)") for t in tables))


def study(folder, columns, heading="PAM50", turned=False):
    rng = np.random.default_rng(0)
    rna = pd.DataFrame(rng.normal(size=(N, 4)), IDS, [f"g{number}" for number in range(4)])
    rna = rna.assign(**columns).sample(frac=1, random_state=0)
    (rna.T if turned else rna).to_csv(folder / "rna.csv")
    pd.DataFrame(rng.normal(size=(N, 3)), IDS, list("uvw")).to_csv(folder / "protein.csv")
    names = np.array(["LumA", "Basal", "Her2"])[CLASSES]
    pd.DataFrame({heading: names}, IDS).to_csv(folder / "labels.csv")
    return mvbench.load_dataset(folder, fill="mean")


@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize(
    "columns",
    [
        {"PAM50": CLASSES},
        {"pam_50": np.where(np.arange(N) < 5, 9, CLASSES)},  # by its name alone
        {"code": np.array([0.25, -3, 7])[CLASSES]},
        {"code": np.where(np.arange(N) < 9, np.nan, CLASSES)},
        {f"is{k}": 1 * (k == CLASSES) for k in range(3)},
        {f"is{k}": 1 * (k == CLASSES) for k in range(2)},
    ],
)
def test_a_copy_of_the_labels_is_left_out_by_name(tmp_path, columns, turned):
    dataset = study(tmp_path, columns, turned=turned)
    assert dataset.views["rna"].shape == (N, 4)
    names = ", ".join(f"'{name}'" for name in columns)
    assert f"Left out as a copy of the labels: {names} of view rna." in dataset.notes


@pytest.mark.parametrize(
    ("columns", "heading"),
    [
        ({"marker": CLASSES + np.linspace(0, 0.1, N)}, "PAM50"),
        ({"mutated": 1 * (CLASSES == 0)}, "PAM50"),
        ({"ESR1": np.arange(N) ** 2}, "ESR1"),
        ({"x": np.arange(N) % 2}, "x"),
        ({"good_test": np.where(np.arange(N) % 7, CLASSES, 1)}, "PAM50"),
        ({"constant": 1}, "PAM50"),
    ],
)
def test_a_feature_that_only_tells_of_the_classes_stays(tmp_path, columns, heading):
    assert study(tmp_path, columns, heading).views["rna"].shape == (N, 5)


def with_slips(codes, n_slips):
    return np.where(np.arange(N) < n_slips, np.roll(codes, 1), codes)


@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize(("codes", "n_slips"), [(CLASSES, 1), (np.array([7, -0.5, 2])[CLASSES], 4)])
def test_a_near_copy_is_asked_about(tmp_path, codes, n_slips, turned):
    with pytest.raises(mvbench.InputError, match=f"'score' .in all samples but {n_slips}") as asked:
        study(tmp_path, {"score": with_slips(codes, n_slips)}, turned=turned)
    with pytest.raises(mvbench.InputError, match="The class can be read"):
        first_draw(tmp_path)
    aside, kept = advised_lines(str(asked.value))
    assert first_draw(describe(tmp_path, aside)).dataset.views["rna"].shape == (N, 4)
    assert first_draw(describe(tmp_path, kept)).dataset.views["rna"].shape == (N, 5)


@pytest.mark.parametrize("n_columns", [2, 3])
def test_a_near_copy_in_dummy_columns_is_asked_about(tmp_path, n_columns):
    columns = {f"is{k}": 1 * (with_slips(CLASSES, 2) == k) for k in range(n_columns)}
    with pytest.raises(mvbench.InputError, match="The class can be read from 'is0'") as asked:
        study(tmp_path, columns)
    aside = advised_lines(str(asked.value))[0]
    assert mvbench.load_dataset(describe(tmp_path, aside)).views["rna"].shape == (N, 4)


def test_a_near_copy_in_data_from_python():
    noise = np.random.default_rng(0).normal(size=(N, 3))
    views = {"a": np.column_stack([noise, with_slips(CLASSES, 2)]), "b": noise}
    with pytest.raises(mvbench.InputError, match=r"'a:4'.*trusted=True"):
        first_draw(mvbench.Dataset(views, CLASSES))
    assert first_draw(mvbench.Dataset(views, CLASSES, trusted=True)).dataset.Xs[0].shape == (N, 4)


def test_many_good_markers_are_measurements(tmp_path):
    classes = CLASSES % 2
    X = (classes[:, None] + (np.random.default_rng(0).random((N, 30)) < 0.06)) % 2
    X[0] = 1 - classes[0]  # so that none is an exact copy
    save(tmp_path / "d.npz", [X, X[::-1] + 0.5], classes)
    assert mvbench.load_dataset(tmp_path / "d.npz").Xs[0].shape == X.shape


def test_a_registered_dataset_is_never_asked_about(tmp_path):
    X = np.column_stack([np.random.default_rng(0).normal(8, size=(N, 5)), with_slips(CLASSES, 1)])
    X[3] = 0
    save(tmp_path / "d.npz", [X, X + 1], CLASSES - 1)
    entry = mvbench.DatasetEntry("own", "", lambda: mvbench.load_dataset(tmp_path / "d.npz"))
    dataset = first_draw(_registered(entry, {}, None), protocols=["none"]).dataset
    assert (dataset.Xs[0].shape, dataset.mask.all(), dataset.n_classes) == ((N, 6), True, 3)


def test_among_few_labels_a_match_is_chance(tmp_path):
    X = np.random.default_rng(0).integers(2, size=(N, 500))
    save(tmp_path / "d.npz", [X, X], np.where(np.arange(N) < 6, np.arange(N) % 2, np.nan))
    assert mvbench.load_dataset(tmp_path / "d.npz").Xs[0].shape == X.shape


def test_in_arrays_and_in_data_from_python(workdir, capfd):
    noise = np.random.default_rng(0).normal(size=(N, 3))
    Xs = [np.column_stack([noise, 50 * CLASSES]), noise, np.eye(3)[CLASSES]]
    save("d.npz", Xs, CLASSES)
    given = {
        "file": Path("d.npz"),
        "own": mvbench.Dataset(dict(zip("abc", Xs, strict=True)), CLASSES),
    }
    rows = mvbench.run(datasets=given, methods=["kmeans"], repeats=1, debug=True)
    assert (rows.views.tolist(), rows.ari.max() < 0.2) == ([2, 2], True)
    notes = capfd.readouterr().err
    assert "own: Left out as a copy of the labels: feature 4 of view a." in notes
    assert "file: Left out as a copy of the labels: the whole view x3" in notes
    save("d.npz", [Xs[2], Xs[2]], CLASSES)
    with pytest.raises(mvbench.InputError, match="Every feature repeats the labels"):
        mvbench.load_dataset("d.npz")


def test_generated_data_without_noise_stays_whole_with_a_note():
    dataset = first_draw("synthetic", set={"synthetic": {"noise": 0}}).dataset
    assert len(dataset.views) == 3
    assert "Every feature is a copy of the labels" in dataset.notes[-1]
