"""CPSPAN: J. Jin, S. Wang, Z. Dong, X. Liu and E. Zhu, "Deep Incomplete Multi-view Clustering with
Cross-view Partial Sample and Prototype Alignment", CVPR 2023.

Follows the authors' code, except in the fill: theirs encodes the hidden row to find its donor.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss, normalize

from mvbench import Needs
from mvbench._toolkit.common import REDUCED_SCALINGS, check_widths
from mvbench._toolkit.deep.layers import mlp
from mvbench._toolkit.deep.training import (
    Losses,
    Record,
    adam,
    shuffled_batches,
    train_epoch,
    with_total,
)
from mvbench.toolkit import Seed, Views, check_between, check_integers, check_positive
from mvbench_baselines.shared.embedding import EmbeddingMethod, Samples, shared_pretraining
from mvbench_baselines.shared.networks import reconstruction_loss, view_pairs

_COSINES_AT_ONCE = 2**24


class CPSPAN(EmbeddingMethod["Network"]):
    """Autoencoders aligned on the samples that each two views share.

    All samples train. An absent code is copied from the most similar sample that has the view, and
    k-means runs on all codes side by side.

    widths, code_size: an encoder's hidden layers, and its output.
    alignment_weight: of both alignment terms, beside 1 for the reconstruction.
    pretrain_epochs, pretrain_rate: of Adam, on each view's autoencoder alone.
    epochs, learning_rate: of Adam, with the alignment.
    batch_size: in both stages.
    tol: a stage ends early once less than this share of the labels changes in ten epochs, twice
        in a row. 0 runs every epoch.
    precision: of the layers' products in training: "float32", "bfloat16", or "auto" for
        bfloat16 on a CPU that has instructions for it.
    device: a torch device, or "auto" for a CUDA GPU if there is one.
    scaling: of each view; see `mvbench.Method`.
    """

    revision = 2
    needs = Needs(min_views=2, max_samples=200_000)  # the search for donors is quadratic
    search_space = {
        "alignment_weight": (1e-4, 1e-3, 1e-2, 0.1, 1.0),
        "learning_rate": (1e-4, 5e-4),
        "scaling": REDUCED_SCALINGS,
    }

    def __init__(
        self,
        n_clusters: int = 8,
        random_state: Seed = None,
        *,
        widths: Sequence[int] = (500, 500, 2000),
        code_size: int = 10,
        alignment_weight: float = 1e-3,
        pretrain_epochs: int = 200,
        pretrain_rate: float = 5e-4,
        epochs: int = 50,
        learning_rate: float = 1e-4,
        batch_size: int = 256,
        tol: float = 0.05,
        precision: str = "auto",
        device: str = "cpu",
        scaling: str = "reduced-standard",
    ) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.widths = widths
        self.code_size = code_size
        self.alignment_weight = alignment_weight
        self.pretrain_epochs = pretrain_epochs
        self.pretrain_rate = pretrain_rate
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.tol = tol
        self.precision = precision
        self.device = device
        self.scaling = scaling

    def check_params(self) -> None:
        check_widths(self.widths)
        check_integers(self, code_size=1, pretrain_epochs=0, epochs=1, batch_size=2)
        check_positive(self, "pretrain_rate", "learning_rate")
        check_between(self, "alignment_weight", 0)
        super().check_params()

    def _build(self, dims: list[int]) -> "Network":
        return Network(dims, self.widths, self.code_size)

    def _working_bytes(self, views: Views) -> int:
        return 16 * len(views) * len(views[0]) * self.code_size

    def _train(self, network: "Network", samples: Samples) -> Iterator[Record]:
        later = "alignment_weight", "epochs", "learning_rate"
        yield from shared_pretraining(self, later, self._pretrain, network, samples)
        yield from self._until_settled(self._align(network, samples), samples)

    def _align(self, network: "Network", samples: Samples) -> Iterator[Record]:
        optimiser = adam(network, self.learning_rate)
        for _ in range(self.epochs):
            batches = map(samples.take, shuffled_batches(len(samples), self.batch_size))
            yield train_epoch(optimiser, (self._losses(network, batch) for batch in batches))

    def _pretrain(self, network: "Network", samples: Samples) -> Iterator[Record]:
        def losses(
            autoencoder: nn.Module, X: Tensor, batches: Sequence[Tensor]
        ) -> Iterator[Losses]:
            return ({"loss": mse_loss(autoencoder(X[rows]), X[rows])} for rows in batches)

        longest = int(samples.mask.sum(dim=0).max())
        rows = [padded(has.nonzero()[:, 0], longest) for has in samples.mask.T]
        autoencoders = list(map(nn.Sequential, network.encoders, network.decoders))
        optimisers = [adam(autoencoder, self.pretrain_rate) for autoencoder in autoencoders]
        for _ in range(self.pretrain_epochs):
            order, loss = torch.randperm(longest), 0.0
            for v, X in enumerate(samples.views):
                batches = rows[v][order].split(self.batch_size)
                loss += train_epoch(optimisers[v], losses(autoencoders[v], X, batches))["loss"]
            yield {"pretraining_loss": loss}

    def _losses(self, network: "Network", batch: Samples) -> Losses:
        own = network.encode(batch)
        codes, instances, columns = batch.spread(own), own[0].new_zeros(()), own[0].new_zeros(())
        for u, v in view_pairs(len(own)):
            if (both := batch.mask[:, u] & batch.mask[:, v]).any():
                instances = instances + instance_loss(codes[u, both], codes[v, both])
                columns = columns + prototype_loss(codes[u, both], codes[v, both])
        return with_total(
            {
                "reconstruction": reconstruction_loss(network.decoders, own, batch.observed()),
                "instance": self.alignment_weight * instances,
                "prototype": self.alignment_weight * columns,
            }
        )

    def _fit_embedding(self, samples: Samples) -> np.ndarray:
        codes = [part.spread(self.network_.encode(part)) for part in samples.chunks()]
        self.donors_ = Donors(torch.cat(codes, dim=1), samples.weights()[:, :, 0])
        return self._embedding(samples)

    def _embed(self, network: "Network", samples: Samples) -> Tensor:
        """Every view's code side by side; an absent one is that of a training sample."""
        codes = samples.spread(network.encode(samples))
        return torch.cat(list(self.donors_.fill(codes, samples.weights()[:, :, 0])), dim=1)


class Network(nn.Module):
    def __init__(self, dims: Sequence[int], widths: Sequence[int], code: int) -> None:
        super().__init__()
        self.encoders = nn.ModuleList(mlp(d, *widths, code) for d in dims)
        self.decoders = nn.ModuleList(mlp(code, *reversed(widths), d) for d in dims)

    def encode(self, samples: Samples) -> list[Tensor]:
        return [encode(X) for encode, X in zip(self.encoders, samples.observed(), strict=True)]


class Donors:
    """Codes are (views, samples, size) and zero where `has`, (views, samples), is zero."""

    def __init__(self, codes: Tensor, has: Tensor) -> None:
        self.codes, self.has, self.directions = codes, has, _directions(codes)
        self.means = codes.sum(dim=1) / has.sum(dim=1, keepdim=True)

    def fill(self, codes: Tensor, has: Tensor) -> Tensor:
        """Copy each absent code from the donor of highest mean cosine over the shared views.

        Without a donor that has the view and shares another, it is the view's mean code.
        """
        filled, directions = codes.clone(), _directions(codes)
        incomplete = (has == 0).any(dim=0).nonzero()[:, 0]
        for rows in incomplete.split(max(_COSINES_AT_ONCE // len(self.directions), 1)):
            n_shared = has[:, rows].T @ self.has
            cosines = directions[rows] @ self.directions.T / n_shared
            cosines.masked_fill_(n_shared == 0, -torch.inf)
            for v, lacking in enumerate(has[:, rows] == 0):
                best = cosines[lacking].masked_fill_(self.has[v] == 0, -torch.inf).max(dim=1)
                found = best.values.isfinite()[:, None]
                filled[v, rows[lacking]] = self.codes[v, best.indices].where(found, self.means[v])
        return filled


def _directions(codes: Tensor) -> Tensor:
    """Unit codes side by side, so that one product sums the cosines of the shared views."""
    return normalize(codes, dim=2).transpose(0, 1).flatten(1)


def padded(rows: Tensor, length: int) -> Tensor:
    """The rows, and random repeats of them up to `length`; distinct ones if there are enough."""
    n_more = length - len(rows)
    if n_more > len(rows):
        return torch.cat([rows, rows[torch.randint(len(rows), (n_more,))]])
    return torch.cat([rows, rows[torch.randperm(len(rows))[:n_more]]])


def instance_loss(Y1: Tensor, Y2: Tensor) -> Tensor:
    """Draws the cosine of each sample's two codes towards one."""
    return (1 - (normalize(Y1) * normalize(Y2)).sum(dim=1)).square().mean()


def prototype_loss(Y1: Tensor, Y2: Tensor) -> Tensor:
    """The release forms no prototypes: it draws the cosine of every two columns towards one."""
    return (1 - normalize(Y1, dim=0).T @ normalize(Y2, dim=0)).square().mean()
