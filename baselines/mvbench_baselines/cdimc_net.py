"""CDIMC-net: J. Wen, Z. Zhang, Y. Xu, B. Zhang, L. Fei and G.-S. Xie, "CDIMC-net: Cognitive Deep
Incomplete Multi-view Clustering Network", IJCAI 2020. Follows the authors' script.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from scipy.spatial.distance import cdist
from torch import Tensor, nn

from mvbench import Needs
from mvbench._toolkit.common import REDUCED_SCALINGS, check_views, flatten
from mvbench._toolkit.deep.layers import mlp
from mvbench._toolkit.deep.training import (
    Losses,
    Record,
    adam,
    check_finite,
    to_tensors,
    train_epoch,
)
from mvbench._toolkit.graphs import either_end, neighbour_graph, on_all_samples
from mvbench.toolkit import (
    Seed,
    Views,
    check_between,
    check_integers,
    check_positive,
    check_scaling,
    draw_seeds,
    fill_absent,
    fit_kmeans,
    observed_means,
    private_rng,
    unit_rows,
)
from mvbench_baselines.shared.embedding import EmbeddingMethod, Samples, shared_pretraining
from mvbench_baselines.shared.scaling import scaled

_MOMENTUM = 0.95
_KMEANS_RESTARTS = 20
_EARLIEST_STOP = 0.8  # as a share of the rounds


class CDIMCNet(EmbeddingMethod["Network"]):
    """Autoencoders with one fused code and a graph penalty, refined by self-paced k-means.

    Each round's labels are kept in `alternatives_`: the authors' script also prints the best.

    alpha: the weight of the penalty that keeps neighbours' codes together.
    n_neighbours: of each sample, in each view's graph.
    hidden_size: the layer next to the code. The two others have 0.8 of the view's features.
    min_width: of those two, which for a narrow or reduced view would lose most of it.
    pretrain_epochs, pretrain_rate: of the autoencoders' SGD.
    max_grad_norm: SGD's gradient is clipped to this norm, as a batch of outliers can make it
        diverge. None, as in the release, turns that off.
    rounds, epochs_per_round, learning_rate: of the encoders' Adam. The labels, and the samples
        trusted to be right, are refreshed after each round.
    batch_size: only neighbours that share a batch are drawn together.
    tol: a stage ends early once less than this share of the labels changes in ten epochs, or
        in a round, twice in a row. 0 runs every epoch.
    precision: of the layers' products in training: "float32", "bfloat16", or "auto" for
        bfloat16 on a CPU that has instructions for it.
    device: a torch device, or "auto" for a CUDA GPU if there is one.
    scaling: of each view; see `mvbench.Method`.
    graph_scaling: the same choice, for the rows whose directions give the graphs and the batches.
        The authors take them as they come, which is "none".
    """

    revision = 4
    needs = Needs(max_samples=100_000)
    search_space = {
        "alpha": (1e-5, 1e-4, 1e-3),
        "learning_rate": (1e-5, 1e-4, 1e-3),
        "scaling": REDUCED_SCALINGS,
    }
    _first_look = 150  # SGD starts so slowly that the labels of an untrained network can rest

    def __init__(
        self,
        n_clusters: int = 8,
        random_state: Seed = None,
        *,
        alpha: float = 1e-3,
        n_neighbours: int = 10,
        hidden_size: int = 1500,
        min_width: int = 400,
        pretrain_epochs: int = 500,
        pretrain_rate: float = 0.01,
        max_grad_norm: float | None = 5.0,
        rounds: int = 100,
        epochs_per_round: int = 7,
        learning_rate: float = 1e-4,
        batch_size: int = 128,
        tol: float = 0.05,
        precision: str = "auto",
        device: str = "cpu",
        scaling: str = "reduced-standard",
        graph_scaling: str = "auto",
    ) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.alpha = alpha
        self.n_neighbours = n_neighbours
        self.hidden_size = hidden_size
        self.min_width = min_width
        self.pretrain_epochs = pretrain_epochs
        self.pretrain_rate = pretrain_rate
        self.max_grad_norm = max_grad_norm
        self.rounds = rounds
        self.epochs_per_round = epochs_per_round
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.tol = tol
        self.precision = precision
        self.device = device
        self.scaling = scaling
        self.graph_scaling = graph_scaling

    def check_params(self) -> None:
        check_integers(self, n_neighbours=1, hidden_size=1, min_width=1, batch_size=1)
        check_integers(self, pretrain_epochs=1, rounds=1, epochs_per_round=1)
        check_positive(self, "pretrain_rate", "learning_rate")
        if self.max_grad_norm is not None:
            check_positive(self, "max_grad_norm")
        check_between(self, "alpha", 0)
        check_scaling(self, "graph_scaling")
        super().check_params()

    def fit(self, Xs: Sequence[Any], y: None = None) -> Self:
        views = self.prepare(Xs)
        self._check_data(views)
        order_seed, network_seed, kmeans_seed = draw_seeds(self.random_state, 3)
        with self._training(network_seed) as device:
            samples = Samples.of(views, device)
            for_graphs = scaled(flatten(check_views(Xs)), self.graph_scaling, self.n_clusters)
            batches = self._batches(samples, for_graphs, order_seed)
            self.network_ = self._build([X.shape[1] for X in views]).to(device)
            later = "learning_rate", "rounds", "epochs_per_round"
            epochs = shared_pretraining(
                self, later, lambda *_: self._pretrain(batches), self.network_, samples
            )
            self.curves_ = {"pretraining_loss": [epoch["loss"] for epoch in epochs]}
            self._refine(samples, batches, kmeans_seed)
        self.network_.zero_grad()
        return self

    def _build(self, dims: list[int]) -> "Network":
        return Network(dims, self.hidden_size, self.min_width, self.n_clusters)

    def _working_bytes(self, views: Views) -> int:
        n = len(views[0])
        graphs = 4 * len(views) * n * min(self.batch_size, n)
        unreduced = n * sum(map(math.prod, self.view_shapes_))  # of which the graphs are made
        return 20 * unreduced + graphs + 4 * self.rounds * n

    def _embed(self, network: "Network", samples: Samples) -> Tensor:
        """The mean code of the views that each sample has."""
        return network.encode(samples, samples.observed())[1]

    def _label(self, embedding: np.ndarray) -> np.ndarray:
        return nearest_centres(embedding, self.centres_)[0]

    def _batches(self, samples: Samples, for_graphs: Views, seed: int) -> list["Batch"]:
        """Runs of samples that k-means finds alike, so that most edges fall inside a batch."""
        rng = private_rng(seed)
        directions = [unit_rows(X) for X in fill_absent(for_graphs, observed_means(for_graphs))]
        groups = fit_kmeans(np.hstack(directions), self.n_clusters, rng, _KMEANS_RESTARTS).labels_
        # Without the shuffle, a file sorted by class would give its classes away.
        order = np.lexsort((rng.permutation(len(groups)), groups))
        graphs = [
            on_all_samples(either_end(neighbour_graph(X[rows], self.n_neighbours)), rows)
            for X, rows in zip(directions, samples.mask.numpy().T, strict=True)
        ]
        starts = range(self.batch_size, len(order), self.batch_size)
        return [Batch.of(samples, graphs, rows) for rows in np.split(order, starts)]

    def _pretrain(self, batches: list["Batch"]) -> Iterator[Record]:
        network = self.network_
        optimiser = torch.optim.SGD(network.parameters(), self.pretrain_rate, _MOMENTUM, fused=True)
        for _ in range(self.pretrain_epochs):
            loss = self._epoch(
                optimiser, batches, network.reconstruction_loss, "pre-training", self.max_grad_norm
            )
            yield {"loss": loss}

    def _refine(self, samples: Samples, batches: list["Batch"], seed: int) -> None:
        """Pull the trusted samples towards centres that stay fixed, trusting more each round."""
        self.network_.zero_grad()
        kmeans = fit_kmeans(self._embedding(samples), self.n_clusters, seed, _KMEANS_RESTARTS)
        self.centres_, labels = kmeans.cluster_centers_, kmeans.labels_
        trusted = np.ones(len(labels), dtype=bool)
        optimiser = adam(self.network_.encoders, self.learning_rate)

        def pull(batch: Batch, codes: Tensor) -> Tensor:
            targets = [self.centres_[labels[batch.rows]], trusted[batch.rows]]
            return clustering_loss(codes, *to_tensors(targets, codes.device))

        self.alternatives_ = {}
        losses = self.curves_["clustering_loss"] = []
        shares = self.curves_["trusted_share"] = []
        moved: list[float] = []
        for t in range(self.rounds):
            for _ in range(self.epochs_per_round):
                losses.append(self._epoch(optimiser, batches, pull, f"round {t + 1}"))
            previous = labels
            labels, distances = nearest_centres(self._embedding(samples), self.centres_)
            trusted = easy_samples(distances, t / self.rounds)
            shares.append(float(trusted.mean()))
            self.labels_ = self.alternatives_[f"round {t + 1}"] = labels
            moved.append(np.mean(labels != previous))
            settled = t > 0 and max(moved[-2:]) < self.tol
            if settled or (t >= _EARLIEST_STOP * self.rounds and not moved[-1]):
                break

    def _epoch(
        self,
        optimiser: torch.optim.Optimizer,
        batches: list["Batch"],
        first_term: Callable[["Batch", Tensor], Tensor],
        stage: str,
        max_norm: float | None = None,
    ) -> float:
        """One pass on `first_term` of the fused codes plus the graph penalty; the mean loss."""

        def losses() -> Iterator[Losses]:
            for batch in batches:
                own, fused = self.network_.encode(batch.samples, batch.Xs)
                yield {"loss": first_term(batch, fused) + self.alpha * graph_loss(batch, own)}

        mean = train_epoch(optimiser, losses(), max_norm)["loss"]
        check_finite(mean, stage)
        return mean


class Batch(NamedTuple):
    """Samples that always train together."""

    rows: np.ndarray
    samples: Samples
    Xs: list[Tensor]  # each view at the samples that have it
    laplacians: list[Tensor]  # of each view's edges with both ends in the batch

    @classmethod
    def of(cls, everyone: Samples, graphs: list[Any], rows: np.ndarray) -> "Batch":
        samples, laplacians = everyone.take(torch.from_numpy(rows)), []
        for graph, has in zip(graphs, samples.mask.numpy().T, strict=True):
            inside = graph[rows[has]][:, rows[has]].toarray().astype(np.float32)
            laplacians.append(np.diag(inside.sum(axis=1)) - inside)
        Xs = samples.observed()
        return cls(rows, samples, Xs, to_tensors(laplacians, Xs[0].device))


class Network(nn.Module):
    """An encoder and a decoder for each view. Every decoder reads the fused code."""

    def __init__(self, dims: Sequence[int], hidden: int, min_width: int, code: int) -> None:
        super().__init__()
        self.encoders, self.decoders = nn.ModuleList(), nn.ModuleList()
        for d in dims:
            s = max(round(0.8 * d), min_width)
            self.encoders.append(mlp(d, s, s, hidden, code))
            self.decoders.append(mlp(code, code, hidden, s, s, d))
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                nn.init.xavier_uniform_(layer.weight)
                nn.init.zeros_(layer.bias)

    def encode(self, samples: Samples, Xs: Sequence[Tensor]) -> tuple[list[Tensor], Tensor]:
        """The codes of each view's observed rows `Xs`, and each sample's mean over its views."""
        own = [encode(X) for encode, X in zip(self.encoders, Xs, strict=True)]
        return own, samples.view_mean(own)

    def reconstruction_loss(self, batch: Batch, fused: Tensor) -> Tensor:
        errors = [
            (decode(fused[has]) - X).square().sum() / X.shape[1]
            for decode, X, has in zip(self.decoders, batch.Xs, batch.samples.mask.T, strict=True)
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
