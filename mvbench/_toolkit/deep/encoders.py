"""Encoders of vectors and images, as SiMVC and its relatives use them."""

from collections.abc import Sequence
from itertools import pairwise
from math import prod

import torch
from torch import Tensor, nn

from mvbench._toolkit.deep.dense import Dense
from mvbench._toolkit.deep.layers import Layers

Shape = tuple[int, ...]  # of one sample

CHANNELS = 32
SMALLEST_SIDE = 20  # the convolutions and pools leave nothing of a smaller image


def is_image(shape: Shape) -> bool:
    """Whether samples are (height, width) or (channels, height, width), and fit the CNN."""
    return len(shape) in (2, 3) and min(shape[-2:]) >= SMALLEST_SIDE


def dense(fan_in: int, fan_out: int) -> nn.Linear:
    layer = Dense(fan_in, fan_out)
    nn.init.kaiming_normal_(layer.weight)
    return layer


def convolution(fan_in: int, fan_out: int, side: int) -> nn.Conv2d:
    layer = nn.Conv2d(fan_in, fan_out, side)
    nn.init.kaiming_normal_(layer.weight)
    return layer


class ImageLayout(nn.Module):
    """Maps pixels from [0, 1] to the published [-1, 1], and gives images a channel axis.

    That axis is stored last, where convolutions and pools run fastest.
    """

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.channels = prod(shape[:-2])

    def forward(self, images: Tensor) -> Tensor:
        images = images.reshape(len(images), self.channels, *images.shape[-2:])
        return torch.empty_like(images, memory_format=torch.channels_last).copy_(2 * images - 1)


def vector_encoder(shape: Shape, widths: Sequence[int]) -> Layers:
    layers: list[nn.Module] = [nn.Flatten()]
    for fan_in, fan_out in pairwise([prod(shape), *widths]):
        layers += [dense(fan_in, fan_out), nn.ReLU(inplace=True)]
    return Layers(*layers)


def _image_encoder(shape: Shape, width: int) -> Layers:
    layout = ImageLayout(shape)
    layers: list[nn.Module] = [layout]
    for fan_in, side in ((layout.channels, 5), (CHANNELS, 3)):
        layers += [
            convolution(fan_in, CHANNELS, side),
            nn.ReLU(inplace=True),
            convolution(CHANNELS, CHANNELS, side),
            nn.BatchNorm2d(CHANNELS),
            nn.MaxPool2d(2),  # commutes with the ReLU, which then has a quarter of the work
            nn.ReLU(),
        ]
    layers.append(nn.Flatten())
    if _image_width(shape) != width:
        layers += [dense(_image_width(shape), width), nn.ReLU(inplace=True)]
    return Layers(*layers)


def _image_width(shape: Shape) -> int:
    return CHANNELS * prod(((side - 8) // 2 - 4) // 2 for side in shape[-2:])


def shared_width(shapes: Sequence[Shape], widths: Sequence[int]) -> int:
    """The size of every view's encoding: their own if they agree, or else the last of `widths`."""
    own = {_image_width(shape) if is_image(shape) else widths[-1] for shape in shapes}
    return own.pop() if len(own) == 1 else widths[-1]


def encoder(shape: Shape, widths: Sequence[int], width: int) -> Layers:
    """The CNN for an image and dense layers for all else; `width` comes from `shared_width`."""
    return _image_encoder(shape, width) if is_image(shape) else vector_encoder(shape, widths)
