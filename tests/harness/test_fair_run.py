"""The rules of a fair run, with a real store."""

import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient

import mvbench
from mvbench.data.draws import DrawSpec, Step, draw
from mvbench.plugins.catalog import catalog
from toy_data import accuracy, blobs


def run(*methods, **settings):
    defaults = {
        "datasets": ["synthetic"],
        "rates": [0.5],
        "repeats": 2,
        "seed": 1000,
        "debug": True,
    }
    return mvbench.run(methods=list(methods), progress=False, **defaults | settings)


def artifact(run_id, name):
    return pd.read_csv(
        io.StringIO(Path(MlflowClient().download_artifacts(run_id, name)).read_text())
    )


@pytest.fixture(autouse=True)
def store(workdir, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{workdir}/mlflow.db")


def test_a_run_records_what_lets_anyone_score_it_again():
    row = run("toy.py:Plain", repeats=1).iloc[0]
    truth = mvbench.load_dataset("synthetic").classes
    labels, mask = artifact(row.run_id, "labels.csv"), artifact(row.run_id, "mask.csv")
    has = mask.filter(like="has_").to_numpy(bool)
    complete = has.all(axis=1)
    assert row.acc == pytest.approx(accuracy(truth, labels.cluster))
    assert row.acc_complete == pytest.approx(accuracy(truth[complete], labels.cluster[complete]))
    assert row.acc_incomplete == pytest.approx(
        accuracy(truth[~complete], labels.cluster[~complete])
    )
    assert (row.missing_samples, row.missing_cells) == (0.5, pytest.approx(1 - has.mean()))
    assert row.cpu_seconds > 0
    assert row.peak_mb > 20
    stored = MlflowClient().get_run(row.run_id).data
    assert stored.params["method.n_init"] == "3"
    assert stored.tags["version.numpy"] == np.__version__
    curve = MlflowClient().get_metric_history(row.run_id, "curve/loss__sum_")
    assert [point.value for point in sorted(curve, key=lambda point: point.step)] == [3, 2, 1]


def test_methods_meet_the_same_shuffled_rows_even_after_one_destroys_its_input(workdir):
    for name in ("first", "second"):
        (workdir / name).mkdir()
    rows = run(
        {"name": "toy.py:Vandal", "params": {"folder": "first"}},
        {"name": "toy.py:Plain", "params": {"folder": "second"}},
    )
    seen = [
        [np.load(f)["arr_0"] for f in sorted((workdir / n).iterdir())] for n in ("first", "second")
    ]
    np.testing.assert_array_equal(*seen)
    assert rows.groupby("repeat").mask_id.nunique().tolist() == [1, 1]
    assert rows.mask_id.nunique() == 2
    mask = artifact(rows.run_id[0], "mask.csv")
    assert mask.position.tolist() != sorted(mask.position)
    original, given = mvbench.load_dataset("synthetic").Xs[0], seen[0][0][mask.position]
    present = mask.filter(like="has_").iloc[:, 0] == 1
    np.testing.assert_array_equal(given[present], original[present])
    assert np.isnan(given[~present]).all()


def test_hidden_values_change_no_output():
    Xs, labels = blobs(noise=2)
    dataset = mvbench.Dataset({"a": Xs[0], "b": Xs[1]}, labels)
    first = run("kmeans", datasets=[dataset], repeats=1, name="first").iloc[0]
    mask = artifact(first.run_id, "mask.csv")
    altered = {n: np.where(mask[[f"has_{n}"]], X, 1e6) for n, X in dataset.views.items()}
    assert (altered["a"] == 1e6).any()
    second = run("kmeans", datasets=[replace(dataset, views=altered)], repeats=1, name="b").iloc[0]
    assert first.run_id != second.run_id
    assert artifact(first.run_id, "labels.csv").equals(artifact(second.run_id, "labels.csv"))


@pytest.mark.parametrize(
    ("seed", "repeat", "rate", "mask_id"),
    [
        (0, 0, 0.5, "ba180f5d1a51ab62"),
        (0, 1, 0.5, "6f7894dde41c8163"),
        (1000, 0, 0.3, "a85124ed65d76630"),
    ],
)
def test_shuffle_and_mask_are_pinned(seed, repeat, rate, mask_id):
    digit = mvbench.load_dataset("digit")
    steps = (Step(catalog().get(mvbench.ProtocolEntry, "samples"), rate, {}),)
    assert draw(digit, DrawSpec(tuple(digit.views), steps, 0.0, seed, repeat)).mask_id == mask_id


def test_labels_depend_neither_on_jobs_nor_on_the_rest_of_the_matrix():
    alone = run("toy.py:Unseeded", name="alone")
    among = run("kmeans", "toy.py:Unseeded", rates=[0.1, 0.5], jobs=2, debug=False, name="among")
    among = among[(among.method == "toy.py:Unseeded") & (among.rate == 0.5)]
    for one, other in zip(alone.run_id, among.run_id, strict=True):
        assert artifact(one, "labels.csv").equals(artifact(other, "labels.csv"))


def test_only_an_oracle_picks_by_labels_and_it_is_marked():
    rows = run("toy.py:Offers", {"name": "toy.py:Offers", "oracle": True}, "bsv", rates=[])
    fair, oracle, bsv = (group for _, group in rows.groupby("label", sort=False))
    assert fair.acc.max() < 0.6
    assert not fair.oracle.any()
    assert set(zip(oracle.acc, oracle.oracle, oracle.oracle_choice, strict=True)) == {
        (1, True, "good")
    }
    assert set(bsv.label) == {"bsv (oracle)"}


def test_a_method_for_complete_data_needs_a_named_fill():
    skipped = run("toy.py:NeedsComplete")
    assert set(skipped.status) == {"skipped"}
    assert "--fill mean" in skipped.reason[0]
    rows = run("toy.py:NeedsComplete", "toy.py:Plain", fill="mean", name="filled")
    assert set(rows.status) == {"finished"}
    assert set(rows.label) == {"toy.py:NeedsComplete (mean fill)", "toy.py:Plain"}


def test_a_class_an_estimator_and_a_name_give_the_same_labels_as_a_notebook():
    from mvbench_baselines.kmeans import ConcatKMeans

    Xs, labels = blobs(noise=3)
    data = mvbench.Dataset({"a": Xs[0], "b": Xs[1]}, labels)
    methods = ["kmeans", ConcatKMeans, {"name": ConcatKMeans(5), "label": "mine"}]
    rows = run(*methods, datasets=[data], rates=[], repeats=1)
    assert len(rows) == 3
    assert rows.run_id.nunique() == 1
    order = artifact(rows.run_id[0], "mask.csv").position.argsort()
    seed = int(MlflowClient().get_run(rows.run_id[0]).data.params["random_state"])
    expected = ConcatKMeans(3, seed).fit_predict([X[order] for X in Xs])
    assert artifact(rows.run_id[0], "labels.csv").cluster[order].tolist() == expected.tolist()


def test_data_without_labels_is_scored_without_them():
    data = mvbench.Dataset(dict(zip("ab", blobs()[0], strict=True)))
    with pytest.raises(mvbench.InputError, match="--clusters"):
        run("kmeans", datasets=[data])
    rows = run("kmeans", "bsv", datasets=[data], clusters=3, rates=[], repeats=1)
    assert rows.status.tolist() == ["finished", "skipped"]
    assert rows.silhouette[0] > 0.5
    assert rows.acc.isna().all()
