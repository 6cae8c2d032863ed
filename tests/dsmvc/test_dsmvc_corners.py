import numpy as np
import pytest

from mvbench_dsmvc import DSMVC
from mvbench_dsmvc.corners import DSMVCCorners
from toy_data import accuracy, blobs

SMALL = {"widths": [16], "epochs": 6, "block_epochs": 3, "batch_size": 20, "learning_rate": 1e-2}


@pytest.fixture(scope="module")
def data():
    Xs, truth = blobs(60, (8, 6))
    return [*Xs, np.random.default_rng(0).random((60, 40), np.float32)], truth


@pytest.fixture(scope="module")
def fitted(data, tmp_path_factory):
    return DSMVCCorners(3, 0, memory=tmp_path_factory.mktemp("kept"), **SMALL).fit(data[0])


def test_it_keeps_the_lowest_risk_which_leaves_a_noise_view_out(data, fitted):
    Xs, truth = data
    assert fitted.risk(Xs) == pytest.approx(min(fitted.risks_.values()))
    assert "3" not in fitted.choice_
    assert accuracy(truth, fitted.labels_) > 0.95
    np.testing.assert_array_equal(fitted.labels_, fitted.alternatives_[fitted.choice_])
    np.testing.assert_array_equal(fitted.predict([*Xs[:2], -Xs[2]]), fitted.labels_)


def test_its_candidates_hold_dsmvc_and_its_own_on_the_old_views_and_on_the_new(data, fitted):
    Xs, _ = data
    assert fitted.risks_["dsmvc on views 1 to 3"] == DSMVC(3, 0, **SMALL).fit(Xs).risk(Xs)
    assert DSMVCCorners(3, 0, **SMALL).fit(Xs[:2]).risks_.items() <= fitted.risks_.items()
    assert DSMVCCorners(3, 0, **SMALL).fit(Xs[2:]).risk(Xs[2:]) == fitted.risks_["view 3"]


def test_a_memory_saves_the_training_of_the_old_views(data, fitted):
    def kept():
        return {path: path.stat().st_mtime_ns for path in fitted.memory.glob("mvbench/*")}

    before, again = kept(), DSMVCCorners(**fitted.get_params()).fit(data[0][:2])
    assert (len(before), kept()) == (len(fitted.risks_), before)  # each training writes a file
    assert again.risks_.items() <= fitted.risks_.items()
