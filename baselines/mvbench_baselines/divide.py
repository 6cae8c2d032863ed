"""DIVIDE: Y. Lu, Y. Lin, M. Yang, D. Peng, P. Hu and X. Peng, "Decoupled Contrastive Multi-View
Clustering with High-Order Random Walks", AAAI 2024. Follows the authors' code.
"""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from itertools import count, islice, permutations, repeat

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from mvbench import Needs
from mvbench._toolkit.common import REDUCED_SCALINGS
from mvbench._toolkit.deep.layers import Dense, Layers, mlp
from mvbench._toolkit.deep.training import Losses, Record, shuffled_batches, train_epoch, with_total
from mvbench.toolkit import Seed, Views, check_between, check_choice, check_integers, check_positive
from mvbench_baselines.shared.embedding import EmbeddingMethod, Samples
from mvbench_baselines.shared.networks import blocks, mean

_DROPOUT = 0.2
_WALK_TEMPERATURE = 0.1
_BETAS = (0.9, 0.99)


class DIVIDE(EmbeddingMethod["Network"]):
    """Contrastive learning within and across views, with positives found by random walks.

    It learns from the complete samples alone, predicts the codes of absent views, and runs k-means
    on all codes side by side.

    code_size, hidden_size: the widths of a view's code and of its encoder's other layers.
    temperature: divides the cosines in the contrastive loss.
    momentum: the share of itself that a teacher keeps at each step.
    walk_steps: the length of the random walks.
    epochs, batch_size, learning_rate: of Adam, on the complete samples.
    ramp_epochs: the rate rises linearly over so many.
    identity_epochs: in so many first epochs, a sample is its own only positive.
    reshuffle: False keeps one set of batches, as the release does, so that the samples of the
        dropped last batch never train.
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
        "temperature": (0.2, 0.5, 1.0),
        "walk_steps": (1, 3, 5),
        "scaling": REDUCED_SCALINGS,
    }

    def __init__(
        self,
        n_clusters: int = 8,
        random_state: Seed = None,
        *,
        code_size: int = 128,
        hidden_size: int = 1024,
        temperature: float = 0.5,
        momentum: float = 0.98,
        walk_steps: int = 5,
        epochs: int = 200,
        ramp_epochs: int = 20,
        identity_epochs: int = 100,
        batch_size: int = 1024,
        learning_rate: float = 2e-3,
        reshuffle: bool = True,
        tol: float = 0.05,
        precision: str = "auto",
        device: str = "cpu",
        scaling: str = "reduced-standard",
    ) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.code_size = code_size
        self.hidden_size = hidden_size
        self.temperature = temperature
        self.momentum = momentum
        self.walk_steps = walk_steps
        self.epochs = epochs
        self.ramp_epochs = ramp_epochs
        self.identity_epochs = identity_epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.reshuffle = reshuffle
        self.tol = tol
        self.precision = precision
        self.device = device
        self.scaling = scaling

    def check_params(self) -> None:
        check_integers(self, code_size=2, hidden_size=1, walk_steps=1, batch_size=2)
        check_integers(self, epochs=1, ramp_epochs=0, identity_epochs=0)
        check_positive(self, "temperature", "learning_rate")
        check_between(self, "momentum", 0, 1)
        check_choice(self, "reshuffle", (True, False))
        super().check_params()

    def _build(self, dims: list[int]) -> "Network":
        return Network(dims, self.hidden_size, self.code_size)

    def _working_bytes(self, views: Views) -> int:
        n, n_views = len(views[0]), len(views)
        return 16 * n * n_views * self.code_size + 4 * (n_views * min(self.batch_size, n)) ** 2

    def _train(self, network: "Network", samples: Samples) -> Iterator[Record]:
        complete = samples.complete()
        learners = [*network.students.parameters(), *network.heads.parameters()]
        optimiser = torch.optim.Adam(learners, betas=_BETAS, fused=True)
        steps = count(1)
        orders = (shuffled_batches(len(complete), self.batch_size) for _ in count())
        epochs = orders if self.reshuffle else repeat(next(orders))

        def losses(batches: Tensor, walking: bool) -> Iterator[Losses]:
            for rows in batches:
                share = min(next(steps) / max(self.ramp_epochs * len(batches), 1), 1)
                optimiser.param_groups[0]["lr"] = self.learning_rate * share
                network.follow_students(self.momentum)
                yield self._losses(network, complete.take(rows), walking)

        n_first = min(self.identity_epochs, self.epochs)
        for n_epochs, walking in ((n_first, False), (self.epochs - n_first, True)):
            stage = (train_epoch(optimiser, losses(b, walking)) for b in islice(epochs, n_epochs))
            yield from self._until_settled(stage, samples)

    def _losses(self, network: "Network", batch: Samples, walking: bool) -> Losses:
        Z = [student(X) for student, X in zip(network.students, batch.views, strict=True)]
        with torch.no_grad():
            keys = [normalize(h(X)) for h, X in zip(network.teachers, batch.views, strict=True)]
            targets = [walked_keys(T, self.walk_steps) if walking else T for T in keys]

        def loss(queries: Tensor, v: int) -> Tensor:
            return contrastive_loss(queries, keys[v], targets[v], self.temperature)

        views = range(len(Z))
        within = mean(loss(Z[v], v) for v in views)
        across = mean(loss(network.head(u, v, Z[u]), v) for u, v in permutations(views, 2))
        return with_total({"intra_view": within, "inter_view": across})

    def _embed(self, network: "Network", samples: Samples) -> Tensor:
        """The teachers' codes, predicted where absent, each through its heads, side by side."""
        own = [h(X) for h, X in zip(network.teachers, samples.observed(), strict=True)]
        views, codes = range(len(own)), []
        for v, has in enumerate(samples.weights()):
            guesses = [own[u] if u == v else network.head(u, v, own[u]) for u in views]
            T = torch.where(has > 0, samples.spread(own)[v], samples.view_mean(guesses))
            codes.append(normalize(mean(network.head(v, w, T) for w in views if w != v)))
        return normalize(torch.cat(codes, dim=1))


class Network(nn.Module):
    """A student and a teacher for each view, and a head for each ordered pair of views."""

    def __init__(self, dims: Sequence[int], hidden: int, code: int) -> None:
        super().__init__()
        self.students = nn.ModuleList(
            Layers(
                *blocks(d, hidden, hidden, hidden, bias=False, dropout=_DROPOUT),
                Dense(hidden, code, bias=False),
                nn.BatchNorm1d(code, affine=False),
            )
            for d in dims
        )
        self.teachers = deepcopy(self.students).requires_grad_(False)
        self.heads = nn.ModuleDict(
            {f"{u}>{v}": mlp(code, 4 * code, code) for u, v in permutations(range(len(dims)), 2)}
        )

    def head(self, source: int, target: int, Z: Tensor) -> Tensor:
        return self.heads[f"{source}>{target}"](Z)

    @torch.no_grad()
    def follow_students(self, momentum: float) -> None:
        """Parameters only: a teacher's batch norms keep statistics of their own."""
        for old, new in zip(self.teachers.parameters(), self.students.parameters(), strict=True):
            old.lerp_(new, 1 - momentum)


def walked_keys(keys: Tensor, n_steps: int) -> Tensor:
    """W T for W = (I + M^n) / 2, by products with the narrow T and not by a power of M."""
    transitions = (-(2 - 2 * keys @ keys.T).relu() / _WALK_TEMPERATURE).softmax(dim=1)
    walked = keys
    for _ in range(n_steps):
        walked = transitions @ walked
    return (keys + walked) / 2


def contrastive_loss(queries: Tensor, keys: Tensor, targets: Tensor, temperature: float) -> Tensor:
    """-sum_ij W_ij ln softmax_j(q_i . T_j / temperature) / B^2, from `targets` = W T.

    The rows of W sum to one, so it is needed only through that product.
    """
    q = normalize(queries) / temperature
    return ((q @ keys.T).logsumexp(dim=1) - (q * targets).sum(dim=1)).sum() / len(q) ** 2
