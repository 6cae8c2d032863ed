"""What the worker makes of a method's snapshots."""

from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.neighbors import NearestNeighbors

from mvbench import Dataset
from mvbench.data.draws import Draw
from mvbench.experiment.settings import metrics_for
from mvbench.fitting.diagnosis import Diagnosis, diagnose
from mvbench.reporting.diagnostics import training_figures
from toy_data import accuracy, blobs


def diagnosed(method, Xs, labels, held_out=()):
    dataset = Dataset({f"v{i}": X for i, X in enumerate(Xs)}, labels)
    rows = np.arange(dataset.n_samples)
    held = np.isin(rows, held_out)
    draw = Draw(dataset, rows, dataset.mask.all(axis=1), held)
    found = diagnose(method, getattr(method, "curves_", {}), draw, ~held, metrics_for(dataset, []))
    return Diagnosis.model_validate_json(found.model_dump_json())


def snapshots(*items, **attributes):
    return SimpleNamespace(snapshots_=list(items), **attributes)


def test_a_case_worked_by_hand_with_a_held_out_and_an_unlabelled_sample():
    labels = np.array([1, 0, 0, 1, 1, np.nan])  # the method's rows are 0, 0, 1, 1, unknown
    method = snapshots(
        {"step": 0, "labels": [5, 5, 5, 7, 7], "neighbours": [[0, 2], [0, 3], [2, 1], [2, 3]]},
        {"step": 9, "labels": [5, 5, 7, 7, 7], "neighbours": [[0, 1], [0, 2], [2, 3], [4, 0]]},
        sample_weights_=[0.1, np.nan, 0.3, np.nan, 0.5],
    )
    found = diagnosed(method, [np.eye(6)], labels, held_out=[0])
    assert found.scores["acc"] == {0: 0.75, 9: 1.0}
    assert found.consistency == {0: 1 / 4, 9: 2 / 3}
    assert found.weights == [0.1, 0.3, 0.5]
    assert found.weights_consistency == [0.5, 1.0, None]


def test_without_labels_only_what_needs_none_is_drawn():
    Xs, truth = blobs(30)
    snapshot = {"step": 1, "labels": truth, "neighbours": [[0, 1]], "features": Xs[0]}
    found = diagnosed(snapshots(snapshot, sample_weights_=np.ones(30)), Xs, None)
    assert list(found.scores) == ["silhouette"]
    assert list(training_figures(found, "$_{ <b>")) == ["convergence", "weights", "tsne"]


def test_maps_keep_each_sample_with_its_class_at_four_steps():
    Xs, truth = blobs(45)
    found = diagnosed(snapshots(*({"step": s, "features": Xs[0]} for s in range(10))), Xs, truth)
    assert list(found.maps) == [0, 3, 6, 9]
    nearest = NearestNeighbors(n_neighbors=1).fit(found.maps[9]).kneighbors()[1].ravel()
    assert np.array_equal(np.array(found.map_classes)[nearest], truth)


@pytest.mark.parametrize("features", [np.zeros((12, 3)), np.full((12, 3), np.nan), np.arange(12.0)])
def test_collapsed_or_broken_features_cost_no_other_figure(features):
    Xs, truth = blobs(12)
    found = diagnosed(snapshots({"step": 0, "features": features, "labels": truth}), Xs, truth)
    assert found.scores["acc"] == {0: 1.0}
    assert all(np.isfinite(places).all() for places in found.maps.values())


@pytest.mark.parametrize(
    ("snapshot", "words"),
    [
        ({"labels": [0] * 9}, '"step"'),
        ({"step": 0, "labels": [0] * 8}, "for 9 samples"),
        ({"step": 0, "neighbours": [[0, -1]]}, "row numbers"),
        ({"step": 0, "neighbours": [[0, 1, 2]]}, "row numbers"),
    ],
)
def test_a_malformed_snapshot_is_named(snapshot, words):
    with pytest.raises(ValueError, match=words):
        diagnosed(snapshots(snapshot), *blobs(9))


def test_dsimvc_gives_all_four_figures():
    from mvbench_dsimvc import DSIMVC

    Xs, truth = blobs(48, missing=0.5)
    steps = {"pretrain_steps": 3, "warmup_steps": 2, "iterations": 4, "n_snapshots": 2}
    method = DSIMVC(3, 1000, widths=(8,), feature_dim=4, **steps).fit(Xs)
    found = diagnosed(method, Xs, truth)
    assert found.scores["acc"][4] == pytest.approx(accuracy(truth, method.labels_))
    assert {len(curve) for curve in found.objectives.values()} == {4}
    assert len(found.weights) == 24
    assert list(training_figures(found, "")) == ["convergence", "consistency", "weights", "tsne"]
