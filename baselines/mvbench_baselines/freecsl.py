"""FreeCSL: Y. Dai, J. Jin, Z. Dong, S. Wang, X. Liu, E. Zhu, X. Yang, X. Gan and Y. Feng,
"Imputation-free and Alignment-free: Incomplete Multi-view Clustering Driven by Consensus Semantic
Learning", CVPR 2025.

Follows the authors' code, except that hidden rows enter neither batch norm nor the prototypes.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, selu

from mvbench import Needs
from mvbench._toolkit.common import REDUCED_SCALINGS, check_widths
from mvbench._toolkit.deep.layers import mlp
from mvbench._toolkit.deep.training import Losses, Record, adam, next_seed, train_epoch, with_total
from mvbench.toolkit import Seed, Views, check_between, check_integers, check_positive, fit_kmeans
from mvbench_baselines.shared.embedding import EmbeddingMethod, Samples, shared_pretraining
from mvbench_baselines.shared.networks import fitting_batch_norm, reconstruction_loss, view_pairs

_N_NEIGHBOURS = 3
_SINKHORN_STEPS = 3


class FreeCSL(EmbeddingMethod["Network"]):
    """Views predict one another's assignments to shared prototypes, and keep their own graphs.

    All samples train, and nothing is imputed: k-means runs on the mean of each sample's codes.

    widths, code_size: an encoder's hidden layers, and its output.
    temperature, epsilon: divide the scores of the predictions and of their balanced targets.
    lam: the weight of the divergence between the codes' and the graph network's assignments.
    pretrain_epochs, pretrain_rate: of Adam, on the reconstruction alone.
    epochs, learning_rate: of Adam, on the whole loss.
    batch_size: in both stages. A sample's neighbours are sought within its batch.
    tol: a stage ends early once less than this share of the labels changes in ten epochs, twice
        in a row. 0 runs every epoch.
    precision: of the layers' products in training: "float32", "bfloat16", or "auto" for
        bfloat16 on a CPU that has instructions for it.
    device: a torch device, or "auto" for a CUDA GPU if there is one.
    scaling: of each view; see `mvbench.Method`.
    """

    revision = 2
    needs = Needs(min_views=2)
    search_space = {
        "temperature": (0.1, 0.2),
        "epsilon": (0.03, 0.05),
        "lam": (0.01, 0.1, 0.2, 0.3),
        "learning_rate": (5e-4, 5e-3),
        "scaling": REDUCED_SCALINGS,
    }

    def __init__(
        self,
        n_clusters: int = 8,
        random_state: Seed = None,
        *,
        widths: Sequence[int] = (500, 500, 2000),
        code_size: int = 64,
        temperature: float = 0.2,
        epsilon: float = 0.05,
        lam: float = 0.2,
        pretrain_epochs: int = 50,
        pretrain_rate: float = 3e-4,
        epochs: int = 100,
        learning_rate: float = 5e-4,
        batch_size: int = 512,
        tol: float = 0.05,
        precision: str = "auto",
        device: str = "cpu",
        scaling: str = "reduced",
    ) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.widths = widths
        self.code_size = code_size
        self.temperature = temperature
        self.epsilon = epsilon
        self.lam = lam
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
        check_integers(self, code_size=2, pretrain_epochs=0, epochs=1, batch_size=2)
        check_positive(self, "temperature", "epsilon", "pretrain_rate", "learning_rate")
        check_between(self, "lam", 0)
        super().check_params()

    def _build(self, dims: list[int]) -> "Network":
        return Network(dims, self.widths, self.code_size, self.n_clusters)

    def _working_bytes(self, views: Views) -> int:
        n = len(views[0])
        return 16 * len(views) * n * self.code_size + 8 * min(self.batch_size, n) ** 2

    def _train(self, network: "Network", samples: Samples) -> Iterator[Record]:
        later = "temperature", "epsilon", "lam", "epochs", "learning_rate"
        yield from shared_pretraining(self, later, self._pretrain, network, samples)
        yield from self._until_settled(self._learn_consensus(network, samples), samples)

    def _learn_consensus(self, network: "Network", samples: Samples) -> Iterator[Record]:
        optimiser = adam(network, self.learning_rate)
        for _ in range(self.epochs):
            consensus = network.fit_consensus(samples).cpu().numpy()
            centres = fit_kmeans(consensus, self.n_clusters, next_seed(), 1).cluster_centers_
            network.train().reset_prototypes(torch.from_numpy(centres))
            batches = self._batches(samples)
            yield train_epoch(optimiser, (self._losses(network, batch) for batch in batches))

    def _pretrain(self, network: "Network", samples: Samples) -> Iterator[Record]:
        optimiser = adam(network, self.pretrain_rate)
        for _ in range(self.pretrain_epochs):
            Xs = (batch.observed() for batch in self._batches(samples))
            errors = (reconstruction_loss(network.decoders, network.encode(X), X) for X in Xs)
            yield train_epoch(optimiser, ({"pretraining_loss": error} for error in errors))

    def _batches(self, samples: Samples) -> Iterator[Samples]:
        """A view with a single row in a batch sits it out, as batch norm needs two."""
        for batch in samples.batches(self.batch_size):
            if (usable := batch.mask & (batch.mask.sum(dim=0) > 1)).any():
                yield Samples(batch.views, usable)

    def _losses(self, network: "Network", batch: Samples) -> Losses:
        Xs = batch.observed()
        H = network.encode(Xs)
        Z = [network.project(codes) for codes in H]
        scores = batch.spread([codes @ network.prototypes.T for codes in Z])
        swap = modularity = divergence = scores.new_zeros(())
        for u, v in view_pairs(len(Xs)):
            if (both := batch.mask[:, u] & batch.mask[:, v]).any():
                pair = scores[u, both], scores[v, both]
                swap = swap + swap_loss(*pair, self.temperature, self.epsilon)
        for v, X in enumerate(Xs):
            if len(X):
                graph = Graph.of(X)
                G = network.assign_by_graph(v, H[v], graph)
                modularity = modularity + modularity_loss(G, graph)
                divergence = divergence + assignment_divergence(Z[v], network.graph_prototypes, G)
        return with_total(
            {
                "reconstruction": reconstruction_loss(network.decoders, H, Xs),
                "swap": swap,
                "modularity": modularity,
                "assignment": self.lam * divergence,
            }
        )

    def _fit_embedding(self, samples: Samples) -> np.ndarray:
        return self.network_.fit_consensus(samples).cpu().numpy()

    def _embed(self, network: "Network", samples: Samples) -> Tensor:
        """The consensus: the mean of the unit codes of the views that a sample has."""
        return samples.view_mean([network.project(H) for H in network.encode(samples.observed())])


class Graph(NamedTuple):
    """Each edge appears once in each direction."""

    starts: Tensor
    ends: Tensor
    degrees: Tensor

    @classmethod
    def of(cls, X: Tensor) -> "Graph":
        """Link two rows if either is among the other's nearest."""
        # The squared distance, less the row's own squared length, which changes no rank.
        distances = torch.addmm(X.square().sum(dim=1), X, X.T, alpha=-2)
        distances.diagonal().fill_(torch.inf)
        nearest = distances.topk(min(_N_NEIGHBOURS, len(X) - 1), largest=False).indices
        chosen = torch.zeros_like(distances, dtype=torch.bool).scatter_(1, nearest, True)
        linked = chosen | chosen.T
        starts, ends = linked.nonzero().T
        return cls(starts, ends, linked.sum(dim=1).to(X))

    def neighbour_sums(self, Y: Tensor) -> Tensor:
        return torch.zeros_like(Y).index_add(0, self.starts, Y.index_select(0, self.ends))


class GraphLayer(nn.Module):
    def __init__(self, fan_in: int, fan_out: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(fan_in, fan_out)))
        self.own_weight = nn.Parameter(torch.ones(fan_out))
        self.bias = nn.Parameter(torch.zeros(fan_out))

    def forward(self, X: Tensor, graph: Graph) -> Tensor:
        Y = X @ self.weight
        return Y * self.own_weight + graph.neighbour_sums(Y) / graph.degrees[:, None] + self.bias


class Network(nn.Module):
    def __init__(
        self, dims: Sequence[int], widths: Sequence[int], code: int, n_clusters: int
    ) -> None:
        super().__init__()
        self.encoders = nn.ModuleList(mlp(d, *widths, code) for d in dims)
        self.norms = nn.ModuleList(nn.BatchNorm1d(code) for _ in dims)
        self.decoders = nn.ModuleList(mlp(code, *reversed(widths), d) for d in dims)
        self.projection = nn.Linear(code, code)
        self.prototypes = nn.Parameter(torch.zeros(n_clusters, code))
        self.graph_prototypes = nn.Parameter(torch.zeros(n_clusters, code))
        self.first_layers = nn.ModuleList(GraphLayer(code, 2 * code) for _ in dims)
        self.second_layers = nn.ModuleList(GraphLayer(2 * code, code) for _ in dims)
        self.head = nn.Linear(code, n_clusters)
        nn.init.orthogonal_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def encode(self, Xs: Sequence[Tensor]) -> list[Tensor]:
        return [self.norms[v](self.encoders[v](X)) for v, X in enumerate(Xs)]

    def project(self, H: Tensor) -> Tensor:
        return normalize(self.projection(H))

    def assign_by_graph(self, v: int, H: Tensor, graph: Graph) -> Tensor:
        hidden = selu(self.first_layers[v](H, graph)).relu()
        return self.head(self.second_layers[v](hidden, graph)).softmax(dim=1)

    @torch.no_grad()
    def fit_consensus(self, samples: Samples) -> Tensor:
        """Every sample's consensus, with each view normalised over all its observed rows."""
        parts = zip(self.encoders, self.norms, samples.observed(), strict=True)
        with fitting_batch_norm(self):
            H = [norm(torch.cat([*map(encode, X.split(1024))])) for encode, norm, X in parts]
        return samples.view_mean([self.project(codes) for codes in H])

    @torch.no_grad()
    def reset_prototypes(self, centres: Tensor) -> None:
        self.prototypes.copy_(normalize(centres))
        self.graph_prototypes.copy_(normalize(centres))


@torch.no_grad()
def balanced(logits: Tensor) -> Tensor:
    """Sinkhorn's steps towards equal clusters, in logarithms. Each row sums to one."""
    for _ in range(_SINKHORN_STEPS):
        logits = logits.log_softmax(dim=0).log_softmax(dim=1)
    return logits.exp()


def swap_loss(first: Tensor, second: Tensor, temperature: float, epsilon: float) -> Tensor:
    """Each view's scores for the prototypes predict the other's balanced assignments."""
    one = balanced(first / epsilon) * (second / temperature).log_softmax(dim=1)
    other = balanced(second / epsilon) * (first / temperature).log_softmax(dim=1)
    return -(one + other).mean() / 2


def modularity_loss(G: Tensor, graph: Graph) -> Tensor:
    """As released: twice the sum of the degrees stands where the textbook has it once."""
    scale = 2 * graph.degrees.sum()
    within, expected = (G * graph.neighbour_sums(G)).sum(), (graph.degrees @ G).square().sum()
    return -(within - expected / scale) / scale


def assignment_divergence(Z: Tensor, prototypes: Tensor, G: Tensor) -> Tensor:
    """Of G from the codes' Student-t assignments to the prototypes."""
    squares = Z.square().sum(1, keepdim=True) - 2 * Z @ prototypes.T + prototypes.square().sum(1)
    T = normalize(1 / (1 + squares), p=1) + 1e-10
    return (T * (T.log() - (G + 1e-10).log())).sum(dim=1).mean()
