"""The layers that the networks are made of."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from typing import TYPE_CHECKING, TypeVar

import torch
from torch import Tensor, nn

from mvbench._toolkit.deep.dense import Dense
from mvbench._toolkit.deep.devices import computing_in, flushed_denormals, use_bfloat16

Member = TypeVar("Member", bound=nn.Module)

if TYPE_CHECKING:

    class ModuleList(list[Member], nn.Module):
        """torch's own does not tell a type checker what it holds."""

else:
    ModuleList = nn.ModuleList


class Layers(nn.Sequential):
    """A sequence that multiplies at the method's precision. Weights and output stay float32."""

    def forward(self, X: Tensor) -> Tensor:
        if not use_bfloat16.get():
            return super().forward(X)
        with torch.autocast(X.device.type, torch.bfloat16):
            return super().forward(X).to(X.dtype)


class Dropout(nn.Module):
    """Draws on the CPU, as all else does, so that one seed serves every device."""

    def __init__(self, share: float) -> None:
        super().__init__()
        self.share = share

    def forward(self, X: Tensor) -> Tensor:
        if not self.training:
            return X
        return X * torch.rand(X.shape).ge_(self.share).div_(1 - self.share).to(X)


def mlp(*widths: int) -> Layers:
    """Dense layers with a ReLU between each two, and none after the last."""
    layers = [layer for pair in pairwise(widths) for layer in (Dense(*pair), nn.ReLU(inplace=True))]
    return Layers(*layers[:-1])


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
def evaluating(network: nn.Module) -> Iterator[None]:
    """Within it, the network is in evaluation mode and float32, and records no gradient."""
    was_training, device = network.training, next(network.parameters()).device
    network.eval()
    with torch.no_grad(), flushed_denormals(), computing_in("float32", device):
        yield
    network.train(was_training)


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
