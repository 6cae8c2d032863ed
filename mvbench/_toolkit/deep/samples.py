"""Samples as tensors, and the batches that they are taken in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from mvbench._toolkit.views import Views, presence

_CHUNK = 1024  # rows at once outside training


@dataclass(frozen=True)
class Samples:
    """Absent rows stay NaN, so a loss that read one would show it.

    The (samples, views) mask stays on the CPU, so that choosing rows never waits for a GPU.
    """

    views: list[Tensor]
    mask: Tensor

    @classmethod
    def of(cls, Xs: Views, device: torch.device) -> "Samples":
        return cls(to_tensors(Xs, device), torch.from_numpy(presence(Xs)))

    def __len__(self) -> int:
        return len(self.mask)

    def take(self, rows: Tensor | slice) -> "Samples":
        return Samples([X[rows] for X in self.views], self.mask[rows])

    def complete(self) -> "Samples":
        return self.take(self.mask.all(dim=1))

    def observed(self) -> list[Tensor]:
        """Each view at the samples that have it."""
        return [X[has] for X, has in zip(self.views, self.mask.T, strict=True)]

    def spread(self, observed: Sequence[Tensor]) -> Tensor:
        """From each view's output for its observed rows to (views, samples, ...), with zeros."""
        outputs = observed[0].new_zeros(len(observed), len(self), *observed[0].shape[1:])
        outputs[self.mask.T] = torch.cat(list(observed))
        return outputs

    def view_mean(self, observed: Sequence[Tensor]) -> Tensor:
        """Each sample's mean over its own views of their outputs; zero if it has none."""
        return self.spread(observed).sum(dim=0) / self.weights().sum(dim=0).clamp(min=1)

    def weights(self) -> Tensor:
        """(views, samples, 1), on the device: 1 where the view is observed, else 0."""
        return self.mask.T[:, :, None].to(self.views[0])

    def batches(self, size: int) -> Iterator["Samples"]:
        """One shuffled epoch. The last short batch is kept, unless it is one sample."""
        for rows in torch.randperm(len(self)).split(size):
            if len(rows) > 1:  # batch norm needs two
                yield self.take(rows)

    def chunks(self) -> Iterator["Samples"]:
        return map(self.take, fixed_batches(len(self), _CHUNK))


def to_tensors(Xs: Sequence[np.ndarray], device: torch.device) -> list[Tensor]:
    return [torch.from_numpy(X).to(device) for X in Xs]


def shuffled_batches(n_samples: int, batch_size: int) -> Tensor:
    """One epoch of row numbers, (batches, size), on the CPU, without the last partial batch.

    Fewer samples than a batch make one batch.
    """
    size = min(batch_size, n_samples)
    return torch.randperm(n_samples)[: n_samples - n_samples % size].view(-1, size)


def fixed_batches(n_samples: int, batch_size: int) -> list[slice]:
    """Consecutive batches of nearly equal size, none below `batch_size`, that cover every row."""
    bounds = np.linspace(0, n_samples, max(n_samples // batch_size, 1) + 1).astype(int)
    return [slice(start, stop) for start, stop in pairwise(bounds.tolist())]
