"""Keep denormal floats, which a CPU handles many times slower, out of training."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def flushed_denormals() -> Iterator[None]:
    """Round denormals to zero on this thread, and put the setting back afterwards.

    They arise from a saturated softmax, and as the momentum of a dead ReLU's weights decays.
    """
    # torch can set the mode but not read it.
    was_flushing = (torch.tensor(torch.finfo(torch.float32).tiny) / 2).item() == 0
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(was_flushing)
