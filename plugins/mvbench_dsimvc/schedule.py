"""How long each stage runs, and the batches it draws."""

from collections.abc import Iterator

import torch
from torch import Tensor


def default_steps(n_complete: int) -> dict[str, int]:
    """The length of each stage, by the name of its parameter.

    Only the complete samples count, so a run and its complete-only variant train equally long.
    """
    size = min(max(n_complete, 1000), 5000)
    return {
        "pretrain_steps": round(0.4 * size),
        "warmup_steps": round(0.04 * size),
        "iterations": round(0.056 * size),
    }


def batches(rows: Tensor, batch_size: int, seed: int) -> Iterator[Tensor]:
    """Endless shuffled batches of `rows`, all of one size, from a random stream of their own."""
    generator = torch.Generator().manual_seed(seed)
    size = min(batch_size, len(rows))
    while True:
        order = torch.randperm(len(rows), generator=generator)
        yield from rows[order[: len(rows) - len(rows) % size]].view(-1, size)
