"""How DSMVC, SiMVC and CoMVC begin and end their training.

The divergence loss all but fixes the partition within a hundred steps, and then sharpens it.
So the first steps may be taken gently, and the later epochs left out.
"""

from collections.abc import Iterable, Iterator, Sequence

from torch import Tensor, nn

from mvbench._toolkit.deep.fusion_scoring import read_out
from mvbench._toolkit.deep.loop import Record

LONGEST_WARMUP_EPOCHS = 10  # or a small dataset would never reach the full rate
FEWEST_STEPS = 300  # before which labels that stand still prove little


def warmup(step: int, warmup_steps: int, steps_per_epoch: int) -> float:
    """The share of the learning rate for this step, counted from 1."""
    length = min(warmup_steps, LONGEST_WARMUP_EPOCHS * steps_per_epoch)
    return step / max(step, length)


def until_settled(
    network: nn.Module,
    views: Sequence[Tensor],
    epochs: Iterable[Record],
    tol: float,
    *,
    period: int,
    since: int,
    steps_per_period: int,
) -> Iterator[Record]:
    """Pass on the records, and stop at the end of a period in which the labels have settled.

    They have when a share below `tol` differs from those after the period's epoch `since`.
    """
    earlier = None
    for number, record in enumerate(epochs):
        yield record
        n_periods, epoch = number // period + 1, number % period + 1
        if tol > 0 and epoch in (since, period) and n_periods * steps_per_period >= FEWEST_STEPS:
            labels = read_out(network, views)[1].argmax(1)
            if epoch == period and earlier is not None and (labels != earlier).float().mean() < tol:
                return
            earlier = labels
