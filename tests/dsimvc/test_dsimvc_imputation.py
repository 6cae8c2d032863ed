import numpy as np
import pytest
import torch
from torch.testing import assert_close

from mvbench._toolkit import graphs
from mvbench._toolkit.deep.training import seeded
from mvbench.toolkit import presence
from mvbench_dsimvc import DSIMVC, imputation
from mvbench_dsimvc.imputation import Imputer
from mvbench_dsimvc.network import Learner
from toy_data import blobs

DIMS = (8, 6, 5)


def new_learner(seed):
    with seeded(seed):
        return Learner(DIMS, (16,), 8, 3)


@pytest.fixture
def imputer():
    Xs, _ = blobs(40, DIMS, noise=2)
    for row, kept in enumerate([(0,), (1,), (2,), (0, 1), (0, 2), (1, 2)] * 4):
        for view in {0, 1, 2} - set(kept):
            Xs[view][row] = np.nan
    views = [torch.tensor(X) for X in Xs]
    return Imputer(new_learner(0), views, torch.tensor(presence(Xs)), 3, gamma=0.3)


def unit_features(learner, view, X):
    z = learner.features(learner.encoders[view](X)).detach()
    return z, z / z.norm(dim=1, keepdim=True)


def test_an_absent_view_is_the_mean_of_its_neighbours(imputer):
    views, mask = imputer.views, imputer.mask.numpy()
    units = [unit_features(imputer.learner, view, X)[1] for view, X in enumerate(views)]
    rows = list(range(29, -1, -1))
    expected, pairs = [X[rows] for X in views], []
    for place, i in enumerate(rows):
        for absent in np.flatnonzero(~mask[i]):
            donors = []
            for seen in np.flatnonzero(mask[i]):
                able = np.flatnonzero(mask[:, absent] & mask[:, seen]).tolist()
                donors += sorted(able, key=(-units[seen] @ units[seen][i]).tolist().__getitem__)[:3]
            expected[absent][place] = views[absent][donors].mean(dim=0)
            pairs += [[i, donor] for donor in donors]
    assert_close(imputer.impute(torch.tensor(rows)), expected)
    assert sorted(imputer.pairs(torch.tensor(rows)).tolist()) == sorted(pairs)
    assert [X.isnan().any(dim=1).sum() for X in views] == [12, 12, 12]  # not overwritten


def test_imputations_follow_the_moving_average_of_the_features(imputer):
    rows, seen = torch.arange(24), imputer.mask[:, 0]
    before = imputer.impute(rows)
    _, old = unit_features(imputer.learner, 0, imputer.views[0][seen])
    imputer.learner.load_state_dict(new_learner(1).state_dict())
    assert_close(imputer.impute(rows), before)

    imputer.refresh()
    blend = 0.7 * old + 0.3 * unit_features(imputer.learner, 0, imputer.views[0][seen])[0]
    assert_close(imputer.features[0, seen], blend / blend.norm(dim=1, keepdim=True))
    assert not torch.equal(imputer.impute(rows)[0], before[0])


@pytest.mark.parametrize("refresh", ["iteration", "epoch"])
def test_renewed_neighbours_reach_training_and_frozen_ones_stay(refresh):
    Xs, _ = blobs(80, missing=0.5, noise=1)
    settings = {"widths": [16], "pretrain_steps": 0, "warmup_steps": 0, "iterations": 8}
    settings |= {"batch_size": 20, "learning_rate": 1e-2, "n_snapshots": 2}
    live, frozen = (DSIMVC(3, 0, refresh=how, **settings).fit(Xs) for how in (refresh, "never"))
    first = frozen.snapshots_[0]["neighbours"]
    assert np.array_equal(frozen.snapshots_[-1]["neighbours"], first)
    assert np.array_equal(live.snapshots_[0]["neighbours"], first)
    assert not np.array_equal(live.snapshots_[-1]["neighbours"], first)

    # The two differ in nothing else, so they part only after the first refresh.
    shared = {"iteration": 1, "epoch": 2}[refresh]
    assert live.curves_["imputed_loss"][:shared] == frozen.curves_["imputed_loss"][:shared]
    assert live.curves_["imputed_loss"][shared] != frozen.curves_["imputed_loss"][shared]
    assert live.curves_["complete_loss"][-1] != frozen.curves_["complete_loss"][-1]


@pytest.mark.parametrize(("n_queries", "n_candidates"), [(30, 50), (4, 2), (0, 5)])
def test_every_neighbour_route_agrees_with_a_full_sort(n_queries, n_candidates, monkeypatch):
    rng = np.random.default_rng(0)
    queries, candidates = (rng.normal(size=(n, 6)).astype("f") for n in (n_queries, n_candidates))
    expected = np.argsort(-queries @ candidates.T)[:, :3]
    tensors = torch.tensor(queries), torch.tensor(candidates)
    monkeypatch.setattr(graphs, "_SCORES_AT_ONCE", 400)  # several blocks

    assert np.array_equal(graphs.nearest(queries, candidates, 3), expected)
    assert np.array_equal(imputation.nearest_tensor(*tensors, 3), expected)
    assert np.array_equal(imputation._by_topk(*tensors, expected.shape[1]), expected)
    with monkeypatch.context() as on_macos:
        on_macos.setattr(graphs.sys, "platform", "darwin")
        on_macos.delattr(graphs, "_by_faiss")
        assert np.array_equal(graphs.nearest(queries, candidates, 3), expected)
