"""The losses that several methods have in common."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import combinations

import torch
from torch import Tensor
from torch.nn.functional import mse_loss

FLOOR = 2.2e-16  # of a probability whose logarithm is taken


def mean(terms: Iterable[Tensor]) -> Tensor:
    return torch.stack(list(terms)).mean(dim=0)


def total(terms: Iterable[Tensor]) -> Tensor:
    return torch.stack(list(terms)).sum(dim=0)


def view_pairs(n_views: int) -> list[tuple[int, int]]:
    return list(combinations(range(n_views), 2))


def reconstruction_loss(
    decoders: Iterable[Callable[[Tensor], Tensor]], codes: Iterable[Tensor], Xs: Sequence[Tensor]
) -> Tensor:
    """The sum of the views' mean squared errors. A view without rows adds nothing."""
    parts = zip(decoders, codes, Xs, strict=True)
    return total(mse_loss(decode(Z), X) for decode, Z, X in parts if len(X))


def info_nce(
    A: Tensor, B: Tensor, temperature: float, positive: Callable[[Tensor], Tensor] | None = None
) -> Tensor:
    """The cross-entropy with which each row of A and B picks its counterpart among all others.

    The logits are inner products over `temperature`. `positive` alters those of counterparts.
    """
    rows, own = torch.cat([A, B]), (A * B).sum(dim=1)
    own = (positive(own) if positive else own) / temperature
    logits = rows @ (rows / temperature).T
    logits.diagonal().fill_(-math.inf)
    if positive:
        logits.diagonal(len(A)).copy_(own)
        logits.diagonal(-len(A)).copy_(own)
    return logits.logsumexp(dim=1).mean() - own.mean()


def information_loss(Z1: Tensor, Z2: Tensor, alpha: float) -> Tensor:
    """COMPLETER's: minus the codes' mutual information, minus alpha times both entropies."""
    joint = Z1.T @ Z2
    joint = (joint + joint.T) / (2 * joint.sum())
    log_marginal = joint.sum(dim=1).clamp(min=FLOOR).log()
    joint = joint.clamp(min=FLOOR)
    return -(joint * (joint.log() - (alpha + 1) * (log_marginal[:, None] + log_marginal))).sum()


def imbalance(assignments: Tensor) -> Tensor:
    """The divergence of the clusters' shares from equal ones, for (batch, clusters)."""
    shares = assignments.mean(dim=0)
    return math.log(len(shares)) + (shares * shares.clamp(min=FLOOR).log()).sum()
