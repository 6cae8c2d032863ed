"""CDIMC-net: J. Wen, Z. Zhang, Y. Xu, B. Zhang, L. Fei and G.-S. Xie, "CDIMC-net: Cognitive Deep
Incomplete Multi-view Clustering Network", IJCAI 2020. Follows the authors' script.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from scipy.spatial.distance import cdist
from torch import Tensor, nn

from mvbench import Method, Needs, Unsuitable
from mvbench._toolkit.denormals import flushed_denormals
from mvbench._toolkit.dense import mlp
from mvbench._toolkit.descent import descend
from mvbench._toolkit.graphs import either_end, neighbour_graph, on_all_samples
from mvbench._toolkit.kmeans import fit_kmeans, unit_rows
from mvbench._toolkit.memory import check_memory
from mvbench._toolkit.params import (
    check_between,
    check_choice,
    check_integers,
    check_positive,
    check_scaling,
)
from mvbench._toolkit.precision import PRECISIONS, Layers
from mvbench._toolkit.scaling import scaled
from mvbench._toolkit.seeds import Seed, draw_seeds, private_rng
from mvbench._toolkit.training import (
    check_finite,
    choose_device,
    fixed_batches,
    seeded,
    to_tensors,
)
from mvbench._toolkit.views import (
    Views,
    check_views,
    fill_absent,
    flatten,
    observed_means,
    presence,
)

_MOMENTUM = 0.95
_KMEANS_RESTARTS = 20
_EARLIEST_STOP = 0.8  # as a share of the rounds


class CDIMCNet(Method):
    """Autoencoders with one fused code and a graph penalty, refined by self-paced k-means.

    Each round's labels are kept in `alternatives_`: the authors' script also prints the best.

    alpha: the weight of the penalty that keeps neighbours' codes together.
    n_neighbours: of each sample, in each view's graph.
    hidden_size: the layer next to the code. The two others have 0.8 of the view's features.
    pretrain_epochs, pretrain_rate: of the autoencoders' SGD.
    rounds, epochs_per_round, learning_rate: of the encoders' Adam. The labels, and the samples
        trusted to be right, are refreshed after each round.
    batch_size: only neighbours that share a batch are drawn together.
    precision: "bfloat16" is mixed precision; faster only on hardware made for it.
    device: a torch device; "auto" takes a CUDA GPU if there is one.
    scaling: "auto", "minmax", "standard" or "none"; see `mvbench.Method`.
    graph_scaling: the same choice, for the rows whose directions give the graphs and the batches.
        The authors take them as they come, which is "none".
    """

    revision = 2
    needs = Needs(max_samples=100_000, max_features=7000)

    def __init__(
        self,
        n_clusters: int = 8,
        random_state: Seed = None,
        *,
        alpha: float = 1e-3,
        n_neighbours: int = 10,
        hidden_size: int = 1500,
        pretrain_epochs: int = 500,
        pretrain_rate: float = 0.01,
        rounds: int = 100,
        epochs_per_round: int = 7,
        learning_rate: float = 1e-4,
        batch_size: int = 128,
        precision: str = "float32",
        device: str = "auto",
        scaling: str = "standard",
        graph_scaling: str = "auto",
    ) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.alpha = alpha
        self.n_neighbours = n_neighbours
        self.hidden_size = hidden_size
        self.pretrain_epochs = pretrain_epochs
        self.pretrain_rate = pretrain_rate
        self.rounds = rounds
        self.epochs_per_round = epochs_per_round
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.precision = precision
        self.device = device
        self.scaling = scaling
        self.graph_scaling = graph_scaling

    def check_params(self) -> None:
        check_integers(self, n_neighbours=1, hidden_size=1, batch_size=1)
        check_integers(self, pretrain_epochs=1, rounds=1, epochs_per_round=1)
        check_positive(self, "pretrain_rate", "learning_rate")
        check_between(self, "alpha", 0)
        check_choice(self, "precision", PRECISIONS)
        choose_device(self.device)
        check_scaling(self)
        check_scaling(self, "graph_scaling")

    def fit(self, Xs: Sequence[Any], y: None = None) -> Self:
        views = self.prepare(Xs)
        self._check_data(views)
        order_seed, network_seed, kmeans_seed = draw_seeds(self.random_state, 3)
        device = choose_device(self.device)
        for_graphs = scaled(flatten(check_views(Xs)), self.graph_scaling)
        batches = self._batches(views, for_graphs, order_seed, device)
        with seeded(network_seed), flushed_denormals():
            self.network_ = self._build(views).to(device)
            self.curves_ = {"pretraining_loss": self._pretrain(batches)}
            self._refine(views, batches, kmeans_seed)
        self.network_.zero_grad()
        return self

    def transform(self, Xs: Sequence[Any]) -> np.ndarray:
        """(samples, n_clusters): the mean code of the views that each sample has."""
        return self._embed(self.prepare(Xs, reset=False))

    def predict(self, Xs: Sequence[Any]) -> np.ndarray:
        return nearest_centres(self.transform(Xs), self.centres_)[0]

    def _build(self, Xs: Views) -> "Network":
        return Network([X.shape[1] for X in Xs], self.hidden_size, self.n_clusters, self.precision)

    def _check_data(self, Xs: Views) -> None:
        if not (seen := presence(Xs).any(axis=0)).all():
            raise Unsuitable(f"No sample has view {seen.argmin() + 1}. Leave it out.")
        with torch.device("meta"):
            n_weights = sum(weights.numel() for weights in self._build(Xs).parameters())
        n = len(Xs[0])
        graphs = 4 * len(Xs) * n * min(self.batch_size, n)
        check_memory(
            14 * n_weights + 28 * sum(X.size for X in Xs) + graphs + 4 * self.rounds * n,
            "Use fewer features or samples.",
        )

    def _batches(
        self, Xs: Views, for_graphs: Views, seed: int, device: torch.device
    ) -> list["Batch"]:
        """Runs of samples that k-means finds alike, so that most edges fall inside a batch."""
        rng = private_rng(seed)
        directions = [unit_rows(X) for X in fill_absent(for_graphs, observed_means(for_graphs))]
        groups = fit_kmeans(np.hstack(directions), self.n_clusters, rng, _KMEANS_RESTARTS).labels_
        # Without the shuffle, a file sorted by class would give its classes away.
        order = np.lexsort((rng.permutation(len(groups)), groups))
        graphs = [
            on_all_samples(either_end(neighbour_graph(X[rows], self.n_neighbours)), rows)
            for X, rows in zip(directions, presence(Xs).T, strict=True)
        ]
        starts = range(self.batch_size, len(order), self.batch_size)
        return [Batch.of(Xs, graphs, rows, device) for rows in np.split(order, starts)]

    def _pretrain(self, batches: list["Batch"]) -> list[float]:
        network = self.network_
        optimiser = torch.optim.SGD(network.parameters(), self.pretrain_rate, _MOMENTUM, fused=True)
        return [
            self._epoch(optimiser, batches, network.reconstruction_loss, "pre-training")
            for _ in range(self.pretrain_epochs)
        ]

    def _refine(self, Xs: Views, batches: list["Batch"], seed: int) -> None:
        """Pull the trusted samples towards centres that stay fixed, trusting more each round."""
        self.network_.zero_grad()
        kmeans = fit_kmeans(self._embed(Xs), self.n_clusters, seed, _KMEANS_RESTARTS)
        self.centres_, labels = kmeans.cluster_centers_, kmeans.labels_
        trusted = np.ones(len(labels), dtype=bool)
        encoders = self.network_.encoders
        optimiser = torch.optim.Adam(encoders.parameters(), self.learning_rate, fused=True)

        def pull(batch: Batch, codes: Tensor) -> Tensor:
            targets = [self.centres_[labels[batch.rows]], trusted[batch.rows]]
            return clustering_loss(codes, *to_tensors(targets, codes.device))

        self.alternatives_ = {}
        losses = self.curves_["clustering_loss"] = []
        shares = self.curves_["trusted_share"] = []
        for t in range(self.rounds):
            for _ in range(self.epochs_per_round):
                losses.append(self._epoch(optimiser, batches, pull, f"round {t + 1}"))
            previous = labels
            labels, distances = nearest_centres(self._embed(Xs), self.centres_)
            trusted = easy_samples(distances, t / self.rounds)
            shares.append(float(trusted.mean()))
            self.labels_ = self.alternatives_[f"round {t + 1}"] = labels
            if t >= _EARLIEST_STOP * self.rounds and np.array_equal(labels, previous):
                break

    def _epoch(
        self,
        optimiser: torch.optim.Optimizer,
        batches: list["Batch"],
        first_term: Callable[["Batch", Tensor], Tensor],
        stage: str,
    ) -> float:
        """One pass on `first_term` of the fused codes plus the graph penalty; the mean loss."""
        losses = []
        for batch in batches:
            own, fused = self.network_.encode(batch.Xs, batch.known)
            loss = first_term(batch, fused) + self.alpha * graph_loss(batch, own)
            descend(optimiser, loss, None)
            losses.append(loss.detach())
        mean = torch.stack(losses).mean().item()
        check_finite(mean, stage)
        return mean

    @torch.no_grad()
    def _embed(self, Xs: Views) -> np.ndarray:
        device = next(self.network_.parameters()).device
        with flushed_denormals():
            blocks = [
                self.network_.encode(*observed_rows(Xs, rows, device))[1].cpu()
                for rows in fixed_batches(len(Xs[0]), 1024)
            ]
        return torch.cat(blocks).numpy()


class Batch(NamedTuple):
    """Samples that always train together. Each view holds only those of them that have it."""

    rows: np.ndarray
    Xs: list[Tensor]
    known: Tensor  # (views, samples) booleans
    laplacians: list[Tensor]  # of each view's edges with both ends in the batch

    @classmethod
    def of(cls, Xs: Views, graphs: list[Any], rows: np.ndarray, device: torch.device) -> "Batch":
        views, known = observed_rows(Xs, rows, device)
        laplacians = []
        for graph, has in zip(graphs, known.cpu().numpy(), strict=True):
            inside = graph[rows[has]][:, rows[has]].toarray().astype(np.float32)
            laplacians.append(np.diag(inside.sum(axis=1)) - inside)
        return cls(rows, views, known, to_tensors(laplacians, device))


def observed_rows(
    Xs: Views, rows: np.ndarray | slice, device: torch.device
) -> tuple[list[Tensor], Tensor]:
    """Each view at those of `rows` that have it, and the (views, rows) mask of them."""
    views = [X[rows] for X in Xs]
    known = presence(views).T
    observed = [X[has] for X, has in zip(views, known, strict=True)]
    return to_tensors(observed, device), torch.tensor(known, device=device)


class Network(nn.Module):
    """An encoder and a decoder for each view. Every decoder reads the fused code."""

    def __init__(self, dims: Sequence[int], hidden: int, code: int, precision: str) -> None:
        super().__init__()
        self.encoders, self.decoders = nn.ModuleList(), nn.ModuleList()
        for d in dims:
            s = round(0.8 * d)
            self.encoders.append(Layers(*mlp(d, s, s, hidden, code), precision=precision))
            self.decoders.append(Layers(*mlp(code, code, hidden, s, s, d), precision=precision))
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                nn.init.xavier_uniform_(layer.weight)
                nn.init.zeros_(layer.bias)

    def encode(self, Xs: Sequence[Tensor], known: Tensor) -> tuple[list[Tensor], Tensor]:
        """Each view's own codes, and each sample's mean over the views that it has."""
        own = [encode(X) for encode, X in zip(self.encoders, Xs, strict=True)]
        spread = own[0].new_zeros(*known.shape, own[0].shape[1])
        spread[known] = torch.cat(own)
        return own, spread.sum(dim=0) / known.sum(dim=0)[:, None]

    def reconstruction_loss(self, batch: Batch, fused: Tensor) -> Tensor:
        errors = [
            (decode(fused[has]) - X).square().sum() / X.shape[1]
            for decode, X, has in zip(self.decoders, batch.Xs, batch.known, strict=True)
        ]
        return torch.stack(errors).sum() / len(fused)


def graph_loss(batch: Batch, own: Sequence[Tensor]) -> Tensor:
    """sum_v tr(H_v' L_v H_v) / (views * samples): the squared lengths of the batch's edges."""
    traces = [(H * (L @ H)).sum() for H, L in zip(own, batch.laplacians, strict=True)]
    return torch.stack(traces).mean() / len(batch.rows)


def clustering_loss(codes: Tensor, centres: Tensor, trusted: Tensor) -> Tensor:
    """The trusted codes' mean squared error from their own centres; zero if there are none."""
    return (trusted * (codes - centres).square().mean(dim=1)).sum() / trusted.sum().clamp(min=1)


def nearest_centres(codes: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each code's nearest centre, and the squared distance to it."""
    distances = cdist(codes, centres, "sqeuclidean")
    return distances.argmin(axis=1).astype(np.int32), distances.min(axis=1)


def easy_samples(distances: np.ndarray, progress: float) -> np.ndarray:
    """Those nearer to their centre than a threshold that rises as `progress` goes from 0 to 1."""
    return distances < distances.mean() + progress * distances.std(ddof=1)
