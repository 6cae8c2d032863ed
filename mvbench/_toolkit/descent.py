"""Adam steps with clipping, kept fast on a CPU."""

import torch
from torch import Tensor, nn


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
