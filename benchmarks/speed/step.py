"""Time one bi-level step of `dsimvc` beside the same step in plain second-order autograd."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import fields
from functools import partial
from pathlib import Path
from runpy import run_path
from statistics import median
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.speed.measuring import SEED, Options, Rows, first_repeat, seconds
from mvbench._toolkit.deep import layers
from mvbench._toolkit.deep.layers import flushed_denormals
from mvbench._toolkit.deep.training import seeded
from mvbench_dsimvc import DSIMVC
from mvbench_dsimvc.losses import sample_losses
from mvbench_dsimvc.network import Learner
from mvbench_dsimvc.training import Trainer, Training

TESTS = Path(__file__).parents[2] / "tests"
N_STEPS = 9

Kernels = Callable[[], AbstractContextManager[Any]]


def step(options: Options) -> Rows:
    (cell,), drawn = first_repeat("bdgp", "dsimvc")
    new_trainer = trainers_for(DSIMVC(cell.n_clusters), drawn.dataset.Xs)
    default: Kernels = partial(patch.object, layers, "USES_ONEDNN", False)
    onednn: Kernels = partial(patch.object, layers, "_Affine", TwiceDifferentiable)
    pairs: dict[str, tuple[Kernels, Kernels]] = {"torch's default for both": (default, default)}
    if layers.USES_ONEDNN:
        pairs["oneDNN for both"] = (nullcontext, onednn)
        pairs["oneDNN, and torch's default for plain autograd"] = (nullcontext, default)

    with flushed_denormals():
        with default():
            work = [_gflop(steps(new_trainer())) for steps in (own_steps, plain_steps)]
        for name, kernels in pairs.items():
            own, plain, difference = side_by_side(new_trainer, *kernels)
            yield {
                "Dense kernels": name,
                "dsimvc, ms": f"{1000 * own:.0f}",
                "Plain, ms": f"{1000 * plain:.0f}",
                "Times faster": f"{plain / own:.2f}",
                "GFLOP": "{:.1f} and {:.1f}".format(*work),
                "Gradients' relative difference": f"{difference:.0e}",
            }


def trainers_for(model: DSIMVC, Xs: Any) -> Callable[[], Trainer]:
    """Return a maker of equal, untrained trainers, which never renew their neighbours."""
    views = [torch.from_numpy(X) for X in model.prepare(Xs)]
    mask = torch.stack([~X[:, 0].isnan() for X in views], dim=1)
    params = model.get_params() | {"iterations": N_STEPS + 1, "refresh": "never"}
    settings = Training(**{field.name: params[field.name] for field in fields(Training)})

    def new_trainer() -> Trainer:
        with seeded(SEED):
            dims = [X.shape[1] for X in views]
            learner = Learner(dims, model.widths, model.feature_dim, model.n_clusters)
        return Trainer(learner, views, mask, settings, SEED)

    return new_trainer


def side_by_side(
    new_trainer: Callable[[], Trainer], own_kernels: Kernels, plain_kernels: Kernels
) -> tuple[float, float, float]:
    """Median seconds of the two steps, taken in turn, and how far their first gradients differ."""
    own, plain = new_trainer(), new_trainer()
    sides = [(own_steps(own), own_kernels), (plain_steps(plain), plain_kernels)]

    def one_round() -> Iterator[float]:
        for steps, kernels in sides:
            with kernels():
                elapsed = seconds(partial(next, steps))
            yield elapsed

    list(one_round())
    difference = max(
        _difference(own.weighting, plain.weighting), _difference(own.learner, plain.learner)
    )
    own_times, plain_times = zip(*(one_round() for _ in range(N_STEPS)), strict=True)
    return median(own_times), median(plain_times), difference


def own_steps(trainer: Trainer) -> Iterator[object]:
    steps = trainer.run()
    next(steps)
    return steps


def plain_steps(trainer: Trainer) -> Iterator[object]:
    """Algorithm 1 as printed, with the trainer's batches, imputation and fused optimisers."""
    with patch.object(sys, "path", [*sys.path, str(TESTS)]):
        oracle = run_path(str(TESTS / "dsimvc" / "test_dsimvc_bilevel.py"))["plain_hypergradient"]
    learner, weighting = trainer.learner, trainer.weighting
    assert trainer.imputer is not None
    for rows, others in zip(trainer.complete_batches, trainer.incomplete_batches, strict=True):
        complete, imputed = [X[rows] for X in trainer.views], trainer.imputer.impute(others)
        gradients = oracle(learner, weighting, complete, imputed, trainer.settings.lookahead_rate)
        for parameter, gradient in zip(weighting.parameters(), gradients, strict=True):
            parameter.grad = gradient
        trainer.weighting_optimiser.step()
        z, q = learner(imputed)
        weighted = (weighting(q).detach() * sample_losses(z, q)).mean()
        trainer.optimiser.zero_grad()
        (sample_losses(*learner(complete)).mean() + weighted).backward()
        trainer.optimiser.step()
        yield None


class TwiceDifferentiable(torch.autograd.Function):
    """x W' + b through oneDNN, with the second derivative that `dsimvc`'s own layer lacks."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return layers._product(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        product = TwiceDifferentiable.apply
        # As torch's own layers do, skip the gradients that this backward pass does not ask for.
        for_x, for_weight = (
            node is not None and _is_asked_for(node) for node, _ in ctx.next_functions[:2]
        )
        return (
            product(gradient, weight.T, None) if for_x else None,
            product(gradient.T, x.T, None) if for_weight else None,
            gradient.sum(dim=0) if ctx.needs_input_grad[2] else None,
        )


def _is_asked_for(node: Any) -> bool:
    try:
        return torch._C._will_engine_execute_node(node)
    except RuntimeError:  # raised for a leaf whose gradient `autograd.grad` is to return
        return True


def _gflop(steps: Iterator[object]) -> float:
    with FlopCounterMode(display=False) as counter:
        next(steps)
    return counter.get_total_flops() / 1e9


def _difference(one: nn.Module, other: nn.Module) -> float:
    a, b = (torch.cat([w.grad.flatten() for w in m.parameters()]) for m in (one, other))
    return float((a - b).norm() / b.norm())
