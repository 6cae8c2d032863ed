"""What DSMVC, SiMVC, CoMVC and EAMC share: they fuse the encodings of their views and cluster that.

In order: the network, the divergence loss, scoring outside training, the schedule, the estimator.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from itertools import pairwise
from math import prod
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from mvbench import Needs, Unsuitable
from mvbench._toolkit.common import check_widths
from mvbench._toolkit.deep.layers import Dense, Layers, choose_device, repeatable
from mvbench._toolkit.deep.training import (
    DeepMethod,
    Record,
    check_finite,
    curves_of,
    fixed_batches,
    seeded,
    shuffled_batches,
    to_tensors,
)
from mvbench.toolkit import check_integers, check_positive, draw_seeds, presence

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


HEAD_WIDTH = 100


def weighted_sum(weights: Tensor, encodings: Tensor) -> Tensor:
    """(parts,) and (parts, batch, width) give (batch, width)."""
    return (weights @ encodings.flatten(1)).view(encodings.shape[1:])


class Fusion(nn.Module):
    """A mean weighted by the softmax of learned scalars that start equal."""

    def __init__(self, n_parts: int) -> None:
        super().__init__()
        self.logits = nn.Parameter(torch.zeros(n_parts))

    @property
    def weights(self) -> Tensor:
        return self.logits.softmax(0)

    def forward(self, encodings: Tensor) -> Tensor:
        return weighted_sum(self.weights, encodings)


class Encoders(nn.ModuleList):
    """One encoder per view. Their outputs are stacked as (views, batch, width)."""

    def forward(self, views: Sequence[Tensor]) -> Tensor:
        return torch.stack([encode(X) for encode, X in zip(self, views, strict=True)])


class Branch(nn.Module):
    """Encodes each of its views and fuses them into one vector per sample."""

    def __init__(self, shapes: Sequence[Shape], widths: Sequence[int], width: int) -> None:
        super().__init__()
        self.encoders = Encoders(encoder(shape, widths, width) for shape in shapes)
        self.fusion = Fusion(len(shapes))

    def forward(self, views: Sequence[Tensor]) -> Tensor:
        return self.fusion(self.encoders(views))


class Head(nn.Module):
    """From fused vectors to hidden features and soft assignments.

    It is float32 at any precision: the loss's distances are differences of large sums.
    """

    def __init__(self, width: int, n_clusters: int) -> None:
        super().__init__()
        self.hidden = nn.Sequential(dense(width, HEAD_WIDTH), nn.ReLU(), nn.BatchNorm1d(HEAD_WIDTH))
        self.output = dense(HEAD_WIDTH, n_clusters)

    def forward(self, fused: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.hidden(fused)
        return hidden, self.output(hidden).softmax(1)


RELATIVE_BANDWIDTH = 0.15
EPSILON = 1e-9


class Terms(NamedTuple):
    """The divergence-based loss (Eq. 14 of DSMVC's appendix) is their sum. Each is in [0, 1]."""

    separation: Tensor  # L1: clusters are compact, and far from one another
    overlap: Tensor  # L2: different samples have different assignments
    corners: Tensor  # L3: assignments lie near corners of the simplex

    @property
    def total(self) -> Tensor:
        return self.separation + self.overlap + self.corners


def divergence(hidden: Tensor, assignments: Tensor) -> Terms:
    """The terms for features (batch, width) and soft assignments (batch, clusters)."""
    size = len(assignments)
    separation, corners = cauchy_schwarz_terms(hidden, assignments)
    pairs = assignments.sum(0).square().sum() - assignments.square().sum()  # a_i . a_j, i != j
    return Terms(separation, pairs / (size * (size - 1)), corners)


def cauchy_schwarz_terms(hidden: Tensor, assignments: Tensor) -> Tensor:
    """L1 and L3, which share a kernel."""
    squares = assignments.square().sum(1, keepdim=True)
    nearness = (2 * assignments - (squares + 1)).exp()  # exp(-|a_i - e_k|^2), multiplied out
    return _cauchy_schwarz(torch.stack([assignments, nearness]), kernel(hidden))


def kernel(points: Tensor) -> Tensor:
    """A Gaussian kernel whose variance follows the median squared distance, as a constant."""
    squares = points.square().sum(1)
    distances = torch.addmm(squares[:, None] + squares, points, points.T, alpha=-2).relu()
    variance = (RELATIVE_BANDWIDTH * _lower_median(distances.detach())).clamp(min=EPSILON)
    return (distances * (-0.5 / variance)).exp()


def _lower_median(values: Tensor) -> Tensor:
    if values.device.type != "cpu":
        return values.median()
    middle = (values.numel() - 1) // 2  # NumPy selects several times faster than torch
    return torch.as_tensor(np.partition(values.numpy(), middle, axis=None)[middle])


def _cauchy_schwarz(memberships: Tensor, gram: Tensor) -> Tensor:
    """The mean cosine between two clusters under `gram`, per (batch, clusters) matrix."""
    n_clusters = memberships.shape[-1]
    products = memberships.mT @ gram @ memberships
    own = products.diagonal(dim1=1, dim2=2)
    scale = (own[:, :, None] * own[:, None, :]).clamp(min=EPSILON**2).rsqrt()
    cosines = products.clamp(min=EPSILON) * scale
    return cosines.triu(1).sum((1, 2)) * (2 / (n_clusters * (n_clusters - 1)))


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


# The divergence loss all but fixes the partition within a hundred steps, and then sharpens it.
# So the first steps may be taken gently, and the later epochs left out.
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


Network = TypeVar("Network", bound=nn.Module)  # maps views to (hidden features, assignments)


class FusionMethod(DeepMethod, Generic[Network]):
    """Trains `n_init` networks and keeps the one with the lowest `_criterion`."""

    needs = Needs(complete=True, max_features=50_000)  # unreduced, such a view takes about 1 GB
    scaling = "reduced-widest"
    takes_images = True
    risk_across_views = True  # the divergence loss sees only the head, whatever feeds it
    risk_margin = 0.005  # about a tenth of what merging two of ten clusters adds to that loss

    n_init: int
    epochs: int
    batch_size: int
    learning_rate: float
    max_grad_norm: float | None
    widths: Sequence[int]

    def _build(self, shapes: list[Shape]) -> Network:
        raise NotImplementedError

    def _train(self, network: Network, views: list[Tensor]) -> Iterable[Record]:
        """Train in place, and yield a record with a "loss" after each epoch."""
        raise NotImplementedError

    def _risk(self, network: Network, views: list[Tensor]) -> float:
        return float(mean_terms(network, views, self.batch_size).total)

    def _criterion(self, network: Network, views: list[Tensor]) -> float:
        return self._risk(network, views)

    def check_params(self) -> None:
        check_integers(self, n_init=1, epochs=1, batch_size=2)
        check_positive(self, "learning_rate")
        if self.max_grad_norm is not None:
            check_positive(self, "max_grad_norm")
        check_widths(self.widths)
        super().check_params()

    def fit(self, Xs: Sequence[Any], y: None = None) -> Self:
        views = to_tensors(self.prepare(Xs), choose_device(self.device))
        losses: list[float] = []
        alternatives = {}
        for number, seed in enumerate(draw_seeds(self.random_state, self.n_init), start=1):
            with self._training(seed) as device:
                network = self._build([tuple(X.shape[1:]) for X in views]).to(device)
                curves = curves_of(self._train(network, views))
            network.eval().zero_grad()
            losses.append(self._criterion(network, views))
            check_finite(losses[-1], "evaluation")
            labels = alternatives[f"start {number}"] = _labels(network, views)
            if np.argmin(losses) == number - 1:
                kept = network, curves, labels
        self._network, self.curves_, self.labels_ = kept
        self.alternatives_, self.start_losses_ = alternatives, losses
        return self

    def predict(self, Xs: Sequence[Any]) -> np.ndarray:
        """The cluster of each complete sample."""
        views = self._new_views(Xs)
        return _labels(self._network, views)

    def transform(self, Xs: Sequence[Any]) -> np.ndarray:
        """The head's hidden features, (samples, 100), in which the loss measures distances."""
        views = self._new_views(Xs)
        return read_out(self._network, views)[0].cpu().numpy()

    def risk(self, Xs: Sequence[Any]) -> float:
        """The loss on these complete samples, averaged over batches that depend on no seed."""
        views = self._new_views(Xs)
        if len(views[0]) < 2:
            raise Unsuitable("The risk compares samples with one another. Give at least 2.")
        return self._risk(self._network, views)

    def _new_views(self, Xs: Sequence[Any]) -> list[Tensor]:
        views = self.prepare(Xs, reset=False)
        n_incomplete = int((~presence(views).all(axis=1)).sum())
        if n_incomplete:
            raise Unsuitable(
                f"The method needs complete data, and {n_incomplete} samples lack a view. "
                "Fill them or leave them out."
            )
        return to_tensors(views, next(self._network.parameters()).device)


def _labels(network: nn.Module, views: Sequence[Tensor]) -> np.ndarray:
    return read_out(network, views)[1].argmax(1).cpu().numpy()


def named_weights(weights: Tensor) -> Record:
    """Each view's weight in the fusion, as points on curves."""
    return {f"weight_{number}": w for number, w in enumerate(weights.tolist(), start=1)}
