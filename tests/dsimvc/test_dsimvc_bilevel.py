"""The fast bi-level step against the same step written with second-order autograd."""

from copy import deepcopy

import pytest
import torch
from torch.func import functional_call
from torch.testing import assert_close

from mvbench._toolkit.deep import layers
from mvbench._toolkit.deep.training import seeded
from mvbench.toolkit import presence
from mvbench_dsimvc.losses import sample_losses
from mvbench_dsimvc.network import Learner, Weighting
from mvbench_dsimvc.training import Trainer, Training, lookahead_objective
from toy_data import blobs


def plain_hypergradient(learner, weighting, complete, imputed, rate):
    """Eq. 5 as printed: differentiate the complete loss through the look-ahead step."""
    now = dict(learner.named_parameters())
    z, q = learner(imputed)
    lower = sample_losses(*learner(complete)).mean() + (weighting(q) * sample_losses(z, q)).mean()
    gradients = torch.autograd.grad(lower, list(now.values()), create_graph=True)
    ahead = {name: now[name] - rate * g for name, g in zip(now, gradients, strict=True)}
    upper = sample_losses(*functional_call(learner, ahead, (complete,))).mean()
    return torch.autograd.grad(upper, list(weighting.parameters()))


def fast_hypergradient(learner, weighting, complete, imputed, rate):
    learner.zero_grad()
    sample_losses(*learner(complete)).mean().backward()
    z, q = learner(imputed)
    objective = lookahead_objective(
        learner, complete, imputed, sample_losses(z, q), weighting(q), rate
    )
    return torch.autograd.grad(objective, list(weighting.parameters()))


def problem(dims, widths, size, dtype):
    with seeded(0):
        learner, weighting = Learner(dims, widths, 6, 4).to(dtype), Weighting(4).to(dtype)
        complete, imputed = (
            [20 * torch.randn(n, dim).to(dtype) for dim in dims] for n in (size, size - 3)
        )
    return learner, weighting, complete, imputed


@pytest.mark.parametrize("dims", [(5, 7), (5, 7, 3, 4)])
@pytest.mark.parametrize("rate", [1e-3, 0.3])
def test_hypergradient_equals_second_order_autograd(dims, rate):
    learner, *rest = problem(dims, (9, 8), 16, torch.float64)
    lengths = learner(rest[2])[0].norm(dim=-1)
    assert lengths.min() < 1.7 < lengths.max()  # both sides of the clip take part
    expected = plain_hypergradient(learner, *rest, rate)
    assert all(gradient.norm() > 1e-6 for gradient in expected)
    assert_close(fast_hypergradient(learner, *rest, rate), expected, rtol=1e-8, atol=1e-14)


@pytest.mark.skipif(not layers.HAS_ONEDNN, reason="needs oneDNN and AVX-512")
def test_onednn_layers_give_the_same_gradients(monkeypatch):
    monkeypatch.setattr(layers, "USES_ONEDNN", True)
    monkeypatch.setattr(layers, "_LEAST_WORK", 0)
    fast, exact = (problem((5, 7), (9, 8), 16, dtype) for dtype in (torch.float32, torch.float64))
    assert "Affine" in fast[0].encoders[0](fast[2][0]).grad_fn.next_functions[0][0].name()
    close = {"rtol": 1e-3, "atol": 1e-5, "check_dtype": False}
    assert_close(fast_hypergradient(*fast, 0.3), fast_hypergradient(*exact, 0.3), **close)
    assert_close(*([w.grad for w in case[0].parameters()] for case in (fast, exact)), **close)


def new_trainer(rows=slice(None), **changes):
    Xs = [X[rows] for X in blobs(40, missing=0.5)[0]]
    with seeded(0):
        learner = Learner((8, 6), (9, 8), 6, 3).double()
    settings = {
        "iterations": 3,
        "batch_size": 8,
        "learning_rate": 1e-2,
        "weighted": True,
        "weighting_rate": 2e-2,
        "lookahead_rate": 0.1,
        "n_neighbours": 3,
        "gamma": 0.5,
        "refresh": "iteration",
    }
    views, mask = [torch.tensor(X).double() for X in Xs], torch.tensor(presence(Xs))
    return Trainer(learner, views, mask, Training(**settings | changes), seed=1)


@pytest.mark.parametrize("weighted", [True, False])
def test_the_loop_is_algorithm_1(weighted):
    trainer, plain = new_trainer(weighted=weighted), new_trainer()
    list(trainer.run())

    learner, weighting = plain.learner, plain.weighting
    for_learner = torch.optim.Adam(learner.parameters(), 1e-2)
    for_weighting = torch.optim.Adam(weighting.parameters(), 2e-2)
    for _ in range(3):
        rows = next(plain.complete_batches)
        complete = [X[rows] for X in plain.views]
        imputed = plain.imputer.impute(next(plain.incomplete_batches))
        if weighted:
            gradients = plain_hypergradient(learner, weighting, complete, imputed, 0.1)
            for parameter, gradient in zip(weighting.parameters(), gradients, strict=True):
                parameter.grad = gradient
            for_weighting.step()
        z, q = learner(imputed)
        g = weighting(q).detach() if weighted else 1
        for_learner.zero_grad()
        (sample_losses(*learner(complete)).mean() + (g * sample_losses(z, q)).mean()).backward()
        for_learner.step()
        plain.imputer.refresh()

    assert_close(trainer.learner.state_dict(), learner.state_dict())
    assert_close(trainer.weighting.state_dict(), weighting.state_dict())
    assert_close(trainer.imputer.features, plain.imputer.features)


def test_at_zero_weight_the_learner_is_the_complete_only_one():
    full = new_trainer(iterations=7)
    alone = new_trainer(full.complete.numpy(), iterations=7)
    start = deepcopy(full.learner.cluster_head[0].weight)
    torch.nn.init.constant_(full.weighting.layers[-1].bias, -1e4)
    list(full.run())
    list(alone.run())
    assert_close(full.learner.state_dict(), alone.learner.state_dict(), rtol=0, atol=0)
    assert not torch.equal(full.learner.cluster_head[0].weight, start)
