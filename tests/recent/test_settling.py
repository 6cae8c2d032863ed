"""A deep method stops once its labels have settled, and looking at them changes nothing."""

import numpy as np
import pytest
import torch

from mvbench import InputError, MethodEntry
from mvbench._toolkit.deep.layers import computing_in
from mvbench.plugins.catalog import catalog
from mvbench_baselines.cpspan import CPSPAN
from mvbench_baselines.shared.embedding import continue_kmeans
from small_settings import SMALL
from toy_data import blobs

# Each stage's length, and the curve's length if every stage ends at its first chance.
STAGES = {
    "proimp": ({"warmup_epochs": 5, "epochs": 45}, "loss", 35),
    "divide": ({"identity_epochs": 40, "epochs": 80}, "loss", 60),
    "completer": ({"warmup_epochs": 5, "epochs": 45}, "loss", 35),
    "dcg": ({"epochs": 40}, "loss", 30),
    "cpspan": ({"pretrain_epochs": 5, "epochs": 40}, "loss", 30),
    "dvimc": ({"pretrain_epochs": 5, "epochs": 40}, "loss", 30),
    "freecsl": ({"pretrain_epochs": 5, "epochs": 40}, "loss", 30),
    "cdimc-net": ({"pretrain_epochs": 180}, "pretraining_loss", 170),
}


@pytest.mark.parametrize("name", STAGES)
def test_a_run_that_stops_early_begins_as_the_whole_schedule_does(name):
    stages, curve, shortest = STAGES[name]
    kind, Xs = catalog().get(MethodEntry, name).resolve(), blobs(30, missing=0.3)[0]
    whole, early = (
        kind(3, 0, **SMALL[name] | stages, tol=t).fit(Xs).curves_[curve] for t in (0, 1)
    )
    assert (len(whole), len(early)) == (max(stages.values()), shortest)
    assert early[:30] == whole[:30]
    with pytest.raises(InputError, match="tol must"):
        kind(tol=-1).check_params()


@pytest.mark.parametrize(
    ("moves", "last_epoch"),
    [([0, 0, 0, 0], 30), ([9, 4, 4, 0], 40), ([0, 9, 0, 0], 50), ([5, 5, 5, 5, 5], 60)],
)
def test_two_quiet_looks_in_a_row_end_a_stage(moves, last_epoch):
    labelings = iter(np.arange(100) < moved for moved in np.cumsum([0, *moves]))
    model = CPSPAN(tol=0.05)
    model._look = lambda samples: None
    epochs = model._until_settled(iter([{}] * 60), None, lambda _: next(labelings))
    assert len(list(epochs)) == last_epoch


def test_continued_kmeans_keeps_the_clusters_numbers_though_one_is_empty():
    X = np.array([[0.0], [1], [9], [10], [11]])
    assert continue_kmeans(X, np.array([3, 3, 3, 0, 0])).tolist() == [3, 3, 0, 0, 0]


def test_on_cuda_sums_are_ordered_and_exact_and_the_callers_settings_come_back(request):
    def settings():
        cudnn, matmul = torch.backends.cudnn, torch.backends.cuda.matmul
        ordered = torch.are_deterministic_algorithms_enabled(), cudnn.deterministic
        return *ordered, cudnn.allow_tf32, matmul.allow_tf32

    torch.backends.cuda.matmul.allow_tf32 = True
    request.addfinalizer(lambda: setattr(torch.backends.cuda.matmul, "allow_tf32", False))
    before = settings()
    with computing_in("float32", torch.device("cuda")):
        assert settings() == (True, True, False, False)
    assert settings() == before == (False, False, True, True)
    with computing_in("float32", torch.device("cpu")):
        assert settings() == before
