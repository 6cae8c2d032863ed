"""EAMC: encodings aligned by discriminators, fused by attention, clustered by divergence."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from math import prod
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from mvbench._toolkit.common import WIDEST_OR_REDUCED
from mvbench._toolkit.deep.fusion import (
    SCORING_PASSES,
    Encoders,
    FusionMethod,
    Head,
    ImageLayout,
    Shape,
    cauchy_schwarz_terms,
    chunks,
    convolution,
    dense,
    is_image,
    keep_best,
    kernel,
    named_weights,
    scoring_batches,
    vector_encoder,
    weighted_sum,
)
from mvbench._toolkit.deep.layers import Layers
from mvbench._toolkit.deep.training import Record, descend, shuffled_batches
from mvbench.toolkit import Seed, check_choice, check_positive

ADVERSARIAL_WEIGHT = 10
ATTENTION_TEMPERATURE = 10
CHECKPOINT_EPOCHS = 5
LOG_FLOOR = -100


class AttentionNetwork(nn.Module):
    def __init__(self, shapes: Sequence[Shape], widths: Sequence[int], n_clusters: int) -> None:
        super().__init__()
        n_views, width = len(shapes), widths[-1]
        self.encoders = Encoders(
            _image_encoder(shape, width) if is_image(shape) else vector_encoder(shape, widths)
            for shape in shapes
        )
        self.attention = nn.Sequential(
            dense(n_views * width, 100), dense(100, 50), dense(50, n_views)
        )
        self.head = Head(width, n_clusters)
        self.discriminators = nn.ModuleList(_discriminator(width) for _ in shapes[1:])
        self.settled_weights = nn.Buffer(torch.full((n_views,), 1 / n_views))

    def attend(self, encodings: Tensor) -> Tensor:
        """Each sample's weights for the views, (batch, views)."""
        scores = self.attention(encodings.transpose(0, 1).flatten(1))
        return (scores.sigmoid() / ATTENTION_TEMPERATURE).softmax(1)

    def view_weights(self, encodings: Tensor) -> Tensor:
        return self.attend(encodings).mean(0) if self.training else self.settled_weights

    @torch.no_grad()
    def settle(self, views: Sequence[Tensor]) -> None:
        """Fix evaluation's weights at their mean over `views`, so that no label needs a batch."""
        self.eval()
        weights = [self.attend(self.encoders(chunk)) for chunk in chunks(views)]
        self.settled_weights.copy_(torch.cat(weights).mean(0))

    def forward(self, views: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        encodings = self.encoders(views)
        return self.head(weighted_sum(self.view_weights(encodings), encodings))


def _image_encoder(shape: Shape, width: int) -> Layers:
    layout = ImageLayout(shape)
    layers: list[nn.Module] = [layout]
    for fan_in, fan_out in pairwise([layout.channels, 32, 64]):
        layers += [convolution(fan_in, fan_out, 5), nn.MaxPool2d(2), nn.ReLU()]
    n_features = 64 * prod(((side - 4) // 2 - 4) // 2 for side in shape[-2:])
    layers += [nn.Flatten(), dense(n_features, width), nn.BatchNorm1d(width), nn.ReLU()]
    return Layers(*layers)


def _discriminator(width: int) -> nn.Sequential:
    """Gives the logit that an encoding comes from the first view."""
    layers: list[nn.Module] = []
    for fan_in, fan_out in pairwise([width, 256, 256, 128]):
        layers += [dense(fan_in, fan_out), nn.LeakyReLU(0.2)]
    return nn.Sequential(*layers, dense(128, 1))


def _surprise(logits: Tensor) -> Tensor:
    return -functional.logsigmoid(logits).clamp(min=LOG_FLOOR).mean()


def clustering_loss(network: AttentionNetwork, encodings: Tensor) -> Tensor:
    """L1 + L2 + L3 + La + 10 Lg, which everything but the discriminators minimises."""
    weights = network.view_weights(encodings)
    fused = weighted_sum(weights, encodings)
    hidden, assignments = network.head(fused)
    n_clusters = assignments.shape[1]
    # Over pairs of clusters and not divided by the batch size, unlike SiMVC's second term.
    overlap = (assignments.T @ assignments).triu(1).sum() * 2 / (n_clusters * (n_clusters - 1))
    mixed_kernel = weighted_sum(weights, torch.stack([kernel(z) for z in encodings]))
    alignment = (kernel(fused) - mixed_kernel).square().sum()
    fooling = sum(
        _surprise(judge(z)) for judge, z in zip(network.discriminators, encodings[1:], strict=True)
    )
    divergences = cauchy_schwarz_terms(hidden, assignments).sum()
    return divergences + overlap + alignment + ADVERSARIAL_WEIGHT * fooling


def discriminator_loss(network: AttentionNetwork, encodings: Tensor) -> Tensor:
    """Ld: each discriminator tells its own view's encodings from the first view's."""
    terms = [
        _surprise(judge(encodings[0])) + _surprise(-judge(z))
        for judge, z in zip(network.discriminators, encodings[1:], strict=True)
    ]
    return torch.stack(terms).sum()


def _descend_clipping_all(
    network: AttentionNetwork, optimiser: torch.optim.Optimizer, loss: Tensor, max_norm: float
) -> None:
    optimiser.zero_grad()  # not the discriminators', whose stale gradients the original counts
    loss.backward()
    nn.utils.clip_grad_norm_(network.parameters(), max_norm)
    optimiser.step()


class EAMC(FusionMethod[AttentionNetwork]):
    """End-to-end adversarial-attention clustering (Zhou and Shen, CVPR 2020).

    It follows Trosten et al.'s implementation. The other views are aligned to the first.

    n_init: independent starts. Checkpoints and starts are chosen by the sum of both losses.
    epochs, batch_size: the schedule. Batches serve the network and the discriminators in turn.
    learning_rate: Adam's, for the encoders.
    head_rate: Adam's, for the head; None for the encoders' rate. The original has 1e-5.
    attention_rate, discriminator_rate: Adam's, for those parts.
    max_grad_norm: the clustering loss's gradient is clipped to this norm; None turns that off.
    clip_all: as in the original, that norm also counts the discriminators' gradients, with those
        left over from their own last step.
    widths: the layers of a vector view's encoder; the last is also an image's encoding.
    precision: of the encoders' products in training: "float32", "bfloat16", or "auto" for
        bfloat16 on a CPU that has instructions for it.
    device: a torch device, or "auto" for a CUDA GPU if there is one.
    scaling: of each view; see `mvbench.Method`.
    """

    revision = 2
    needs = replace(FusionMethod.needs, min_views=2)
    search_space = {
        "learning_rate": (1e-5, 6e-5, 3e-4),
        "discriminator_rate": (2e-5, 1e-4, 1e-3),
        "scaling": WIDEST_OR_REDUCED,
    }
    risk_across_views = False  # each view adds adversarial terms

    def __init__(
        self,
        n_clusters: int = 8,
        random_state: Seed = None,
        *,
        n_init: int = 1,
        epochs: int = 500,
        batch_size: int = 100,
        learning_rate: float = 6e-5,
        head_rate: float | None = None,
        attention_rate: float = 1e-4,
        discriminator_rate: float = 2e-5,
        max_grad_norm: float | None = 0.5,
        clip_all: bool = False,
        widths: Sequence[int] = (200, 200, 500),
        precision: str = "auto",
        device: str = "cpu",
        scaling: str = "reduced-widest",
    ) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.n_init = n_init
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.head_rate = head_rate
        self.attention_rate = attention_rate
        self.discriminator_rate = discriminator_rate
        self.max_grad_norm = max_grad_norm
        self.clip_all = clip_all
        self.widths = widths
        self.precision = precision
        self.device = device
        self.scaling = scaling

    def check_params(self) -> None:
        super().check_params()
        check_positive(self, "attention_rate", "discriminator_rate")
        if self.head_rate is not None:
            check_positive(self, "head_rate")
        check_choice(self, "clip_all", (False, True))

    def _build(self, shapes: list[Shape]) -> AttentionNetwork:
        return AttentionNetwork(shapes, self.widths, self.n_clusters)

    @torch.no_grad()
    def _risk(
        self, network: AttentionNetwork, views: list[Tensor], passes: int = SCORING_PASSES
    ) -> float:
        network.eval()
        encodings = torch.cat([network.encoders(chunk) for chunk in chunks(views)], dim=1)
        losses = []
        for rows in scoring_batches(views[0], self.batch_size, passes):
            batch = encodings.index_select(1, rows)
            losses.append(clustering_loss(network, batch) + discriminator_loss(network, batch))
        return float(torch.stack(losses).mean())

    def _train(self, network: AttentionNetwork, views: list[Tensor]) -> Iterator[Record]:
        def score() -> float:
            network.settle(views)
            return self._risk(network, views, passes=1)

        return keep_best(network, self._epochs(network, views), score, CHECKPOINT_EPOCHS)

    def _epochs(self, network: AttentionNetwork, views: list[Tensor]) -> Iterator[Record]:
        groups: list[dict[str, Any]] = [
            {"params": list(network.encoders.parameters())},
            {"params": list(network.head.parameters()), "lr": self.head_rate or self.learning_rate},
            {"params": list(network.attention.parameters()), "lr": self.attention_rate},
        ]
        network_adam = torch.optim.Adam(groups, self.learning_rate, (0.95, 0.999), fused=True)
        discriminator_adam = torch.optim.Adam(
            network.discriminators.parameters(), self.discriminator_rate, (0.5, 0.999), fused=True
        )
        for _ in range(self.epochs):
            network.train()
            batches = list(shuffled_batches(len(views[0]), self.batch_size).to(views[0].device))
            if len(batches) == 1:  # or else the discriminators would never learn
                batches *= 2
            losses, weights = [], []
            for number, rows in enumerate(batches):
                batch = [X.index_select(0, rows) for X in views]
                if number % 2 == 0:
                    loss = clustering_loss(network, network.encoders(batch))
                    if self.clip_all and self.max_grad_norm is not None:
                        _descend_clipping_all(network, network_adam, loss, self.max_grad_norm)
                    else:
                        descend(network_adam, loss, self.max_grad_norm)
                else:
                    with torch.no_grad():
                        encodings = network.encoders(batch)
                        weights.append(network.view_weights(encodings))
                        network.head(weighted_sum(weights[-1], encodings))  # feeds its batch norm
                    loss = discriminator_loss(network, encodings)
                    descend(discriminator_adam, loss, None)
                losses.append(loss.detach())
            yield {
                "loss": float(torch.stack(losses[::2]).mean()),
                "discriminator_loss": float(torch.stack(losses[1::2]).mean()),
                **named_weights(torch.stack(weights).mean(0)),
            }
