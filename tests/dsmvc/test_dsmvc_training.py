from copy import deepcopy

import numpy as np
import pytest
import torch

import mvbench_dsmvc
from mvbench import InputError
from mvbench._toolkit.deep.fusion import divergence
from mvbench._toolkit.deep.training import seeded, shuffled_batches
from mvbench_dsmvc import DSMVC, estimator
from mvbench_dsmvc.network import SafeNetwork
from toy_data import blobs

WIDTHS = [16, 8]


def untrained(n_views=3):
    views = [torch.from_numpy(X) for X in blobs(60, dims=(5, 4, 3)[:n_views])[0]]
    with seeded(0):
        return SafeNetwork([X.shape[1:] for X in views], WIDTHS, 3), views


@pytest.mark.parametrize(
    ("corner", "name", "read"), [(0, "old", [0, 1]), (1, "all", [0, 1, 2]), (2, "new", [2])]
)
def test_lambda_at_a_corner_equals_that_branch(corner, name, read):
    network, views = untrained()
    network.safe.logits.data = torch.eye(3)[corner].log()
    alone = network.head(network.branches[name]([views[v] for v in read]))
    torch.testing.assert_close(network(views), alone)
    assert network.lambdas()[name] == 1


def test_each_phase_moves_only_its_own_parameters():
    network, views = untrained()
    everything = {name for name, _ in network.named_parameters()}
    # The new branch has one view, whose weight is 1 whatever its logit.
    learners = everything - {"safe.logits", "branches.new.fusion.logits"}
    before, moved = deepcopy(network.state_dict()), []
    with seeded(0):
        for _ in DSMVC(3, epochs=8, block_epochs=2, batch_size=20)._train(network, views):
            after = deepcopy(network.state_dict())
            moved.append({name for name in everything if not before[name].equal(after[name])})
            before = after
    assert moved == [learners, learners, {"safe.logits"}, {"safe.logits"}] * 2


@pytest.mark.parametrize("reset", [True, False], ids=["release", "paper"])
def test_training_equals_a_plain_loop(reset, monkeypatch):
    monkeypatch.setattr(estimator, "HALVING_EPOCHS", 3)
    network, views = untrained()
    network, views = network.double(), [X.double() for X in views]
    plain = deepcopy(network)
    with seeded(0):
        model = DSMVC(3, epochs=6, block_epochs=2, batch_size=20, tol=0, reset_adam=reset)
        list(model._train(network, views))

    groups = [[*plain.branches.parameters(), *plain.head.parameters()], [plain.safe.logits]]
    kept = [torch.optim.Adam(group) for group in groups]
    with seeded(0):
        for epoch in range(6):
            phase = epoch // 2 % 2
            kept[phase].param_groups[0]["lr"] = 1e-3 / 2 ** (epoch // 3)
            adam = torch.optim.Adam(groups[phase], 1e-3) if reset else kept[phase]
            for rows in shuffled_batches(60, 20):
                plain.zero_grad()
                divergence(*plain([X[rows] for X in views])).total.backward()
                adam.step()
    torch.testing.assert_close(network.state_dict(), plain.state_dict())


def test_cached_and_uncached_phases_agree(monkeypatch):
    Xs, _ = blobs(600)
    model = DSMVC(3, 0, epochs=8, block_epochs=2, widths=WIDTHS, precision="float32")
    cached = deepcopy(model.fit(Xs))
    monkeypatch.setattr(estimator, "cached_branches", estimator.live_branches)
    model.fit(Xs)
    assert abs(cached.curves_["lambda_all"][-1] - 1 / 3) > 1e-4
    for name, curve in cached.curves_.items():
        assert curve == pytest.approx(model.curves_[name], abs=1e-5)
    np.testing.assert_array_equal(cached.labels_, model.labels_)


@pytest.mark.parametrize("dims", [(8,), (8, 6)])
def test_lambda_is_logged_for_every_epoch(dims):
    curves = DSMVC(3, 0, epochs=5, block_epochs=2, widths=WIDTHS).fit(blobs(dims=dims)[0]).curves_
    lambdas = np.array([curves[f"lambda_{name}"] for name in ("old", "all", "new")])
    assert lambdas.sum(axis=0) == pytest.approx(np.ones(5))
    assert lambdas[:, 0] == pytest.approx([0, 0, 1] if len(dims) == 1 else [1 / 3] * 3)


def test_the_start_with_the_lowest_risk_is_kept():
    Xs, _ = blobs(noise=2)
    model = DSMVC(3, 0, n_init=4, epochs=3, widths=WIDTHS).fit(Xs)
    best = int(np.argmin(model.start_losses_))
    assert len(set(model.start_losses_)) == len(model.alternatives_) == 4
    assert model.risk(Xs) == model.start_losses_[best]
    np.testing.assert_array_equal(model.labels_, model.alternatives_[f"start {best + 1}"])
    single = DSMVC(3, 0, epochs=3, widths=WIDTHS).fit(Xs)
    np.testing.assert_array_equal(single.labels_, model.alternatives_["start 1"])


def test_only_the_oracle_restarts_by_default():
    plain, _corners, oracle = mvbench_dsmvc.mvbench_methods()
    assert (plain.oracle, plain.resolve()(**plain.params).n_init) == (False, 1)
    assert (oracle.oracle, oracle.resolve()(**oracle.params).n_init) == (True, 20)


@pytest.mark.parametrize("bad", [{"block_epochs": 0}, {"warmup_steps": -1}, {"reset_adam": "no"}])
def test_a_bad_schedule_is_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        DSMVC(3, **bad).fit(blobs()[0])
