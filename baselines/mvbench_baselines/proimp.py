"""ProImp: H. Li, Y. Li, M. Yang, P. Hu, D. Peng and X. Peng, "Incomplete Multi-view Clustering via
Prototype-based Imputation", IJCAI 2023. Follows the authors' code.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn
from torch.nn.functional import linear, normalize

from mvbench import Needs
from mvbench._toolkit.common import REDUCED_SCALINGS, check_widths
from mvbench._toolkit.deep.layers import Dense
from mvbench._toolkit.deep.training import Losses, Record, adam, train_epoch, with_total
from mvbench.toolkit import Seed, Views, check_between, check_choice, check_integers, check_positive
from mvbench_baselines.shared.embedding import EmbeddingMethod, Samples
from mvbench_baselines.shared.networks import (
    ModuleList,
    imbalance,
    info_nce,
    mean,
    normed_mlp,
    view_pairs,
)

_DROPOUT = 0.2
_SAMPLE_TEMPERATURE = 0.5
_PROTOTYPE_TEMPERATURE = 2


class ProImp(EmbeddingMethod["Network"]):
    """Samples and prototypes attend to one another, and prototypes fill in for absent views.

    It learns from the complete samples alone, and runs k-means on all views' codes side by side.
    After `scaling`, each view is standardised by one mean and one deviation.

    widths, code_size: an encoder's hidden layers, and its output.
    first_activation: "sigmoid" or "relu", in the first view's encoder; the others have ReLU.
        The release has these widths and a sigmoid for CUB, and 1024 thrice and ReLU for Scene-15.
    entropy_weight: of the penalty on a sample's attention being spread over many prototypes.
    prototype_similarity: the cosine that two views' matching prototypes are drawn towards.
    epochs, batch_size, learning_rate: of Adam, on the complete samples.
    warmup_epochs: the first of those epochs, after which the views' prototypes are matched.
        The release has 150 and 50, by which the codes of a few hundred samples have overfitted.
    tol: a stage ends early once less than this share of the labels changes in ten epochs, twice
        in a row. 0 runs every epoch.
    precision: of the layers' products in training: "float32", "bfloat16", or "auto" for
        bfloat16 on a CPU that has instructions for it.
    device: a torch device, or "auto" for a CUDA GPU if there is one.
    scaling: of each view; see `mvbench.Method`.
    """

    revision = 2
    needs = Needs(min_views=2, min_complete=2)
    search_space = {
        "first_activation": ("sigmoid", "relu"),
        "entropy_weight": (0.005, 0.02, 0.1),
        "prototype_similarity": (0.5, 0.75, 1.0),
        "scaling": (*REDUCED_SCALINGS, "none"),
    }

    def __init__(
        self,
        n_clusters: int = 8,
        random_state: Seed = None,
        *,
        widths: Sequence[int] = (512, 1024, 1024),
        code_size: int = 256,
        first_activation: str = "relu",
        entropy_weight: float = 0.02,
        prototype_similarity: float = 0.75,
        epochs: int = 30,
        warmup_epochs: int = 10,
        batch_size: int = 1024,
        learning_rate: float = 1e-3,
        tol: float = 0.05,
        precision: str = "auto",
        device: str = "cpu",
        scaling: str = "reduced-standard",
    ) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.widths = widths
        self.code_size = code_size
        self.first_activation = first_activation
        self.entropy_weight = entropy_weight
        self.prototype_similarity = prototype_similarity
        self.epochs = epochs
        self.warmup_epochs = warmup_epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.tol = tol
        self.precision = precision
        self.device = device
        self.scaling = scaling

    def check_params(self) -> None:
        check_widths(self.widths)
        check_choice(self, "first_activation", ("sigmoid", "relu"))
        check_integers(self, code_size=2, epochs=1, warmup_epochs=1, batch_size=2)
        check_positive(self, "learning_rate")
        check_between(self, "entropy_weight", 0)
        check_between(self, "prototype_similarity", 0, 1)
        super().check_params()

    def prepare(self, Xs: Sequence[Any], *, reset: bool = True) -> Views:
        views = super().prepare(Xs, reset=reset)
        if reset:
            self.moments_ = [(np.nanmean(X), np.nanstd(X)) for X in views]
        pairs = zip(views, self.moments_, strict=True)
        return [(X - centre) / (spread or 1) for X, (centre, spread) in pairs]

    def _build(self, dims: list[int]) -> "Network":
        encoders = [
            normed_mlp(
                *(d, *self.widths, self.code_size),
                dropout=_DROPOUT,
                sigmoid=v == 0 and self.first_activation == "sigmoid",
            )
            for v, d in enumerate(dims)
        ]
        return Network(encoders, self.code_size, self.n_clusters)

    def _working_bytes(self, views: Views) -> int:
        n, n_views = len(views[0]), len(views)
        logits = math.comb(n_views, 2) * (2 * min(self.batch_size, n)) ** 2
        return 16 * n * n_views * self.code_size + 4 * logits

    def _train(self, network: "Network", samples: Samples) -> Iterator[Record]:
        complete, optimiser = samples.complete(), adam(network, self.learning_rate)

        def stage(n_epochs: int, matched: bool) -> Iterator[Record]:
            network.train()
            for _ in range(n_epochs):
                batches = complete.batches(self.batch_size)
                yield train_epoch(optimiser, (self._losses(network, b, matched) for b in batches))

        # In full, as there are no labels to watch until the prototypes are matched.
        yield from stage(min(self.warmup_epochs, self.epochs), matched=False)
        network.match_prototypes(complete)
        rest = stage(self.epochs - self.warmup_epochs, matched=True)
        yield from self._until_settled(rest, samples)

    def _losses(self, network: "Network", batch: Samples, matched: bool) -> Losses:
        S, A = zip(*(network.attend(v, X) for v, X in enumerate(batch.views)), strict=True)
        views, pairs = range(len(S)), view_pairs(len(S))
        Y = [normalize(network.sample_head(network.code(v, A[v], S[v]))) for v in views]
        terms = {
            "sample": mean(info_nce(Y[u], Y[v], _SAMPLE_TEMPERATURE) for u, v in pairs),
            "attention": mean(attention_loss(each, self.entropy_weight) for each in A),
            "prototype": S[0].new_zeros(()),
        }
        if matched:
            P = [network.views[v].new_prototypes(A[v], S[v])[network.order[v]] for v in views]
            heads = (network.prototype_head(torch.cat([P[u], P[v]])) for u, v in pairs)
            terms["prototype"] = mean(prototype_loss(H, self.prototype_similarity) for H in heads)
        return with_total(terms)

    def _embed(self, network: "Network", samples: Samples) -> Tensor:
        """Every view's unit code side by side; an absent one comes from that view's prototypes."""
        attended = [network.attend(u, X) for u, X in enumerate(samples.observed())]
        codes = []
        for v, has in enumerate(samples.weights()):
            guesses = [
                normalize(network.code(v, network.reordered(A, u, v), S))
                for u, (S, A) in enumerate(attended)
            ]
            own, filled = samples.spread(guesses)[v], normalize(samples.view_mean(guesses))
            codes.append(torch.where(has > 0, own, filled))
        return torch.cat(codes, dim=1)


class ViewNetwork(nn.Module):
    """One view's encoder, its prototypes, and the attention between them and the samples."""

    def __init__(self, encoder: nn.Module, code: int, n_clusters: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.prototypes = nn.Parameter((2 * torch.rand(n_clusters, code) - 1) / math.sqrt(code))
        self.sample_norm, self.prototype_norm = nn.LayerNorm(code), nn.LayerNorm(code)
        self.query, self.key = nn.Linear(code, code), nn.Linear(code, code)
        self.prototype_value, self.sample_value = nn.Linear(code, code), nn.Linear(code, code)

    def normed_prototypes(self) -> Tensor:
        return self.prototype_norm(normalize(self.prototypes))

    def attention(self, S: Tensor) -> Tensor:
        """(batch, prototypes). The query's map is applied to the few keys, not the many samples."""
        keys = self.key(self.normed_prototypes()) / math.sqrt(S.shape[1])
        logits = linear(self.sample_norm(S), keys @ self.query.weight, keys @ self.query.bias)
        return logits.softmax(dim=1)

    def new_prototypes(self, A: Tensor, S: Tensor) -> Tensor:
        """Each prototype moved towards its samples' values, which are mapped once pooled."""
        value = self.sample_value
        pooled = linear(A.T @ self.sample_norm(S), value.weight) + A.sum(0)[:, None] * value.bias
        return normalize(pooled) + normalize(self.prototypes)


class Network(nn.Module):
    def __init__(self, encoders: Sequence[nn.Module], code: int, n_clusters: int) -> None:
        super().__init__()
        self.views = ModuleList(ViewNetwork(encoder, code, n_clusters) for encoder in encoders)
        self.projection, self.output = normed_mlp(code, code, code), Dense(code, code)
        self.sample_head = normed_mlp(code, code, code, code)
        self.prototype_head = normed_mlp(code, code, code, code)
        # order[v, j] is the prototype of view v that matches the first view's j.
        self.order = nn.Buffer(torch.arange(n_clusters).repeat(len(encoders), 1))

    def attend(self, v: int, X: Tensor) -> tuple[Tensor, Tensor]:
        """The features S of rows of view v, and their attention A to its prototypes."""
        S = self.projection(normalize(self.views[v].encoder(X)))
        return S, self.views[v].attention(S)

    def code(self, v: int, A: Tensor, S: Tensor) -> Tensor:
        values = self.views[v].prototype_value(self.views[v].normed_prototypes())
        return self.output(normalize(A @ values) + normalize(S))

    def reordered(self, A: Tensor, source: int, target: int) -> Tensor:
        """Attention to one view's prototypes, as attention to their matches in another."""
        return A[:, self.order[source][self.order[target].argsort()]]

    @torch.no_grad()
    def match_prototypes(self, complete: Samples) -> None:
        """Pair them so that the most samples attend most to a matching pair."""
        self.eval()
        favourites = [
            torch.cat([self.attend(v, part.views[v])[1].argmax(1) for part in complete.chunks()])
            for v in range(len(self.views))
        ]
        k = self.order.shape[1]
        for v, own in enumerate(favourites[1:], start=1):
            counts = (k * favourites[0] + own).cpu().bincount(minlength=k * k).view(k, k)
            self.order[v] = torch.from_numpy(linear_sum_assignment(counts, maximize=True)[1])


def attention_loss(A: Tensor, entropy_weight: float) -> Tensor:
    """Low if all prototypes are used alike, and each sample attends to one."""
    return imbalance(A) - entropy_weight * (A * (A + 1e-8).log()).sum(dim=1).mean()


def prototype_loss(stacked: Tensor, similarity: float) -> Tensor:
    """Contrast two views' prototypes. A matching pair costs least at the cosine `similarity`."""
    first, second = normalize(stacked).chunk(2)
    return info_nce(
        first, second, _PROTOTYPE_TEMPERATURE, lambda c: similarity - (c - similarity).abs()
    )
