"""What every torch trainer needs: a device, a private seed, batches and a guard on the loss."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch

from mvbench import InputError


def choose_device(name: str) -> torch.device:
    """The named torch device; "auto" is a CUDA GPU if there is one."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError, TypeError, ImportError):
        raise InputError(f"device {name!r} is not available here. Use 'cpu' or 'auto'.") from None
    return device


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch's CPU generator, which initialises layers, and put it back afterwards."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def to_tensors(Xs: Sequence[np.ndarray], device: torch.device) -> list[torch.Tensor]:
    return [torch.from_numpy(X).to(device) for X in Xs]


def shuffled_batches(n_samples: int, batch_size: int, device: torch.device) -> torch.Tensor:
    """One epoch of row numbers, (batches, size), without the last partial batch.

    Fewer samples than a batch make one batch. The order comes from torch's CPU generator.
    """
    size = min(batch_size, n_samples)
    return torch.randperm(n_samples)[: n_samples - n_samples % size].view(-1, size).to(device)


def fixed_batches(n_samples: int, batch_size: int) -> list[slice]:
    """Consecutive batches of nearly equal size, none below `batch_size`, that cover every row."""
    bounds = np.linspace(0, n_samples, max(n_samples // batch_size, 1) + 1).astype(int)
    return [slice(start, stop) for start, stop in pairwise(bounds.tolist())]


def check_finite(loss: float | torch.Tensor, stage: str) -> None:
    if not torch.as_tensor(loss).isfinite().all():
        raise FloatingPointError(f"The loss turned NaN or infinite during {stage}.")
