"""The base of every method that trains a torch network, its batches and its loop.

A method gives the loop a generator of each batch's losses. What the generator does before a `yield`
happens before that step, and what it does afterwards, after the step.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from mvbench import Method
from mvbench._toolkit.deep.layers import PRECISIONS, choose_device, computing_in, flushed_denormals
from mvbench.toolkit import Seed, check_choice, check_scaling

Losses = dict[str, Tensor]  # of one batch; the first is minimised, and the others only recorded
Record = dict[str, float]  # one epoch's point on each curve


class DeepMethod(Method):
    """Gives `device` and `precision` their one meaning.

    device: a torch device, or "auto" for a CUDA GPU if one works.
    precision: of the layers' products in training: "float32", "bfloat16", or "auto" for bfloat16
        on a CPU that has instructions for it. Weights, losses and the read-out are float32.

    No method sets the number of threads. That is left to the process, and a cell has one.
    """

    random_state: Seed
    precision: str
    device: str

    def check_params(self) -> None:
        check_choice(self, "precision", PRECISIONS)
        choose_device(self.device)
        check_scaling(self)

    def fingerprint(self) -> str:
        """Keeps a run that "auto" put on a GPU apart from one on the CPU."""
        return "cuda" if self.device == "auto" and choose_device("auto").type == "cuda" else ""

    @contextmanager
    def _training(self, seed: int) -> Iterator[torch.device]:
        device = choose_device(self.device)
        with (
            seeded(seed),
            flushed_denormals(),
            torch.enable_grad(),
            computing_in(self.precision, device),
        ):
            yield device


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch's CPU generator, from which all is drawn, and put it back afterwards."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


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


def next_seed() -> int:
    """A seed for another library, from the generator that `seeded` sets."""
    return int(torch.randint(2**31 - 1, ()))


def adam(module: nn.Module, rate: float) -> torch.optim.Adam:
    return torch.optim.Adam(module.parameters(), rate, fused=True)


def with_total(terms: Losses) -> Losses:
    """The sum of the terms as "loss", and then each one under its name."""
    total = torch.stack(list(terms.values())).sum()
    return {"loss": total} | {f"{name}_loss": term for name, term in terms.items()}


def train_steps(
    optimiser: torch.optim.Optimizer, batches: Iterable[Losses], max_norm: float | None = None
) -> dict[str, Tensor]:
    """Take a step on each batch's losses, and return their values by step."""
    history = defaultdict(list)
    for losses in batches:
        descend(optimiser, next(iter(losses.values())), max_norm)
        for name, loss in losses.items():
            history[name].append(loss.detach())
    return {name: torch.stack(values) for name, values in history.items()}


def train_epoch(
    optimiser: torch.optim.Optimizer, batches: Iterable[Losses], max_norm: float | None = None
) -> Record:
    """The mean losses of `train_steps`; none if there was no batch."""
    history = train_steps(optimiser, batches, max_norm)
    return {name: values.mean().item() for name, values in history.items()}


def descend(optimiser: torch.optim.Optimizer, loss: Tensor, max_norm: float | None) -> None:
    """One step on the optimiser's own parameters. No other gradient is computed or clipped."""
    parameters = [p for group in optimiser.param_groups for p in group["params"]]
    for parameter in parameters:
        parameter.grad = None
    loss.backward(inputs=parameters)
    if max_norm is not None:
        gradients = [p.grad.flatten() for p in parameters if p.grad is not None]
        norm = torch.stack([g @ g for g in gradients]).sum().sqrt()  # twice as fast as `norm`
        # Scaling by one wastes a pass over the gradients, but on a GPU asking costs more.
        if not norm.is_cpu or norm > max_norm:
            nn.utils.clip_grads_with_norm_(parameters, max_norm, norm)
    optimiser.step()


def curves_of(epochs: Iterable[Record]) -> dict[str, list[float]]:
    """Run the epochs, and stop at the first whose losses are not finite."""
    curves = defaultdict(list)
    for number, record in enumerate(epochs, start=1):
        for name, value in record.items():
            curves[name].append(value)
            if "loss" in name:
                check_finite(value, f"epoch {number}")
    return dict(curves)


def check_finite(loss: float | Tensor, stage: str) -> None:
    if not torch.as_tensor(loss).isfinite().all():
        raise FloatingPointError(f"The loss turned NaN or infinite during {stage}.")
