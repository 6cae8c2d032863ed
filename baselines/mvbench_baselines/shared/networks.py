"""The layers and losses that several deep baselines have in common."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import combinations, pairwise
from typing import TYPE_CHECKING, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from mvbench._toolkit.deep.layers import Dense, Layers

Member = TypeVar("Member", bound=nn.Module)

if TYPE_CHECKING:

    class ModuleList(list[Member], nn.Module):
        """torch's own does not tell a type checker what it holds."""

else:
    ModuleList = nn.ModuleList


class Dropout(nn.Module):
    """Draws on the CPU, as all else does, so that one seed serves every device."""

    def __init__(self, share: float) -> None:
        super().__init__()
        self.share = share

    def forward(self, X: Tensor) -> Tensor:
        if not self.training:
            return X
        return X * torch.rand(X.shape).ge_(self.share).div_(1 - self.share).to(X)


def blocks(
    *widths: int, bias: bool = True, dropout: float = 0, sigmoid: bool = False
) -> list[nn.Module]:
    """A dense layer, batch norm and a ReLU for each step in width, with dropout between steps."""
    layers: list[nn.Module] = []
    for fan_in, fan_out in pairwise(widths):
        if layers and dropout:
            layers.append(Dropout(dropout))
        activation = nn.Sigmoid() if sigmoid else nn.ReLU(inplace=True)
        layers += [Dense(fan_in, fan_out, bias), nn.BatchNorm1d(fan_out), activation]
    return layers


def normed_mlp(*widths: int, dropout: float = 0, sigmoid: bool = False) -> Layers:
    """`blocks`, except that the last step is a dense layer alone."""
    hidden = blocks(*widths[:-1], dropout=dropout, sigmoid=sigmoid)
    return Layers(*hidden, Dense(widths[-2], widths[-1]))


@contextmanager
def fitting_batch_norm(module: nn.Module) -> Iterator[None]:
    """Within it, each batch norm keeps the mean and variance of its input for evaluation.

    One pass over all samples then normalises as training mode would with them as a batch, and a
    later sample's output does not depend on those that come with it.
    """

    def keep(layer: nn.BatchNorm1d, inputs: tuple[Tensor]) -> None:
        layer.running_var, layer.running_mean = torch.var_mean(inputs[0], 0, correction=0)

    with ExitStack() as hooks:
        for layer in module.eval().modules():
            if isinstance(layer, nn.BatchNorm1d):
                hooks.enter_context(layer.register_forward_pre_hook(keep))
        yield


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
