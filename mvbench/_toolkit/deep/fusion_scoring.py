"""A fusion network outside training: its outputs, its mean loss, and its best weights."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor, nn

from mvbench._toolkit.deep.devices import repeatable
from mvbench._toolkit.deep.divergence import Terms, divergence
from mvbench._toolkit.deep.loop import Record, seeded
from mvbench._toolkit.deep.samples import fixed_batches, shuffled_batches

CHUNK = 256  # rows encoded at once outside training
SCORING_PASSES = 10  # a batch's loss depends on who shares it, so a score averages many shuffles


def chunks(views: Sequence[Tensor]) -> Iterator[list[Tensor]]:
    """The views, a few rows at a time, in order."""
    for rows in fixed_batches(len(views[0]), CHUNK):
        yield [X[rows] for X in views]


@torch.no_grad()
def read_out(network: nn.Module, views: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """Every sample's hidden features and assignments. Leaves the network in evaluation mode."""
    network.eval()
    with repeatable(views[0].device):
        hidden, assignments = zip(*map(network, chunks(views)), strict=True)
    return torch.cat(hidden), torch.cat(assignments)


def scoring_batches(view: Tensor, batch_size: int, passes: int) -> Tensor:
    """Row numbers, (batches, size), the same in every call.

    They are shuffled, since a batch of one class, as in a sorted file, has a meaningless loss.
    """
    with seeded(0):
        batches = [shuffled_batches(len(view), batch_size) for _ in range(passes)]
    return torch.cat(batches).to(view.device)


def mean_terms(
    network: nn.Module, views: Sequence[Tensor], batch_size: int, passes: int = SCORING_PASSES
) -> Terms:
    """The divergence loss in evaluation mode, averaged over the scoring batches."""
    hidden, assignments = read_out(network, views)
    batches = scoring_batches(hidden, batch_size, passes)
    terms = [torch.stack(divergence(hidden[rows], assignments[rows])) for rows in batches]
    return Terms(*torch.stack(terms).mean(0))


def keep_best(
    network: nn.Module, epochs: Iterable[Record], score: Callable[[], float], every: int
) -> Iterator[Record]:
    """Pass on the records, then restore the weights that scored lowest.

    The weights are scored after every `every` epochs, and after the last.
    """
    lowest, weights, number = np.inf, network.state_dict(), 0
    for number, record in enumerate(epochs, start=1):
        yield record
        if number % every == 0 and (value := score()) < lowest:
            lowest, weights = value, deepcopy(network.state_dict())
    if number % every == 0 or score() >= lowest:
        network.load_state_dict(weights)
