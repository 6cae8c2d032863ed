"""Pre-training on the complete samples, which a run shares with its complete-only variant."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mse_loss, normalize

from mvbench._toolkit.deep.layers import mlp
from mvbench._toolkit.deep.training import adam, check_finite, seeded, to_tensors, train_steps
from mvbench._toolkit.graphs import (
    cluster_embedding,
    neighbour_graph,
    spectral_embedding,
    with_background,
)
from mvbench.toolkit import draw_seeds
from mvbench_dsimvc.losses import balance_loss, cluster_loss, feature_losses
from mvbench_dsimvc.network import Learner
from mvbench_dsimvc.schedule import batches

Arrays = dict[str, np.ndarray]

_GRAPH_NEIGHBOURS = 15
_HEAD_SAMPLES = 5000  # keeps the graph's cost from growing with the data
_HEAD_STEPS = 100
_HEAD_RATE = 3e-3
_START_STEPS = 40
_START_RATE = 1e-3


@dataclass(frozen=True, kw_only=True)
class Pretraining:
    """All that shapes pre-training besides the data and the seed. See DSIMVC for the meanings."""

    n_clusters: int
    widths: tuple[int, ...]
    feature_dim: int
    pretrain_steps: int
    pretrain_batch_size: int
    pretrain_rate: float
    warmup_steps: int
    warmup_dropout: float
    batch_size: int
    learning_rate: float
    head_init: str
    head_starts: int
    precision: str  # set by the caller, and here so that a cache tells them apart
    device: str

    def new_learner(self, Xs: Sequence[np.ndarray], seed: int) -> Learner:
        with seeded(seed):
            dims = [X.shape[1] for X in Xs]
            return Learner(dims, self.widths, self.feature_dim, self.n_clusters).to(self.device)


def pretrain(Xs: list[np.ndarray], settings: Pretraining, seed: int) -> tuple[Arrays, Arrays]:
    """The learner's weights and the loss curves. A pure function, so that it can be cached."""
    learner_seed, autoencoder_seed, warmup_seed, head_seed = draw_seeds(seed, 4)
    learner = settings.new_learner(Xs, learner_seed)
    views = to_tensors(Xs, torch.device(settings.device))
    curves = {
        "pretrain_loss": _reconstruct(learner, views, settings, autoencoder_seed),
        "warmup_loss": _warm_up(learner, views, settings, warmup_seed),
    }
    if settings.head_init == "spectral":
        _teach_head(learner, views, settings.batch_size, head_seed)
    elif settings.head_starts:
        _choose_head(learner, views, settings, head_seed)
    return _arrays(learner.state_dict()), _arrays(curves)


def _reconstruct(learner: Learner, views: list[Tensor], settings: Pretraining, seed: int) -> Tensor:
    """Train each encoder as half of an autoencoder. The curve is the sum of the views' errors."""
    decoder_seed, batch_seed = draw_seeds(seed, 2)
    curve = views[0].new_zeros(settings.pretrain_steps)
    for encoder, X in zip(learner.encoders, views, strict=True):
        with seeded(decoder_seed):
            decoder = mlp(*reversed(settings.widths), X.shape[1]).to(X.device)
        autoencoder = nn.Sequential(encoder, decoder)
        stream = batches(torch.arange(len(X)), settings.pretrain_batch_size, batch_seed)
        losses = (mse_loss(autoencoder(batch), batch) for batch in (X[rows] for rows in stream))
        curve += _descend(autoencoder, losses, settings.pretrain_steps, settings.pretrain_rate)
    return curve


def _warm_up(learner: Learner, views: list[Tensor], settings: Pretraining, seed: int) -> Tensor:
    """Steps on L_F alone, so that the first neighbours mean something.

    The cluster head waits: trained on raw features, it may split one class and merge two others.
    """
    batch_seed, dropout_seed = draw_seeds(seed, 2)
    generator = torch.Generator().manual_seed(dropout_seed)

    def loss(rows: Tensor) -> Tensor:
        batch = [_drop(X[rows], settings.warmup_dropout, generator) for X in views]
        return feature_losses(learner.features(learner.encode(batch))).mean()

    stream = batches(torch.arange(len(views[0])), settings.batch_size, batch_seed)
    return _descend(learner, map(loss, stream), settings.warmup_steps, settings.learning_rate)


def _drop(X: Tensor, share: float, generator: torch.Generator) -> Tensor:
    """Dropout from a generator of our own: torch's would draw from a GPU's global one."""
    if not share:
        return X
    kept = torch.rand(X.shape, generator=generator) >= share
    return X * kept.to(X.device) / (1 - share)


@torch.no_grad()
def _sampled_codes(learner: Learner, views: list[Tensor], seed: int) -> Tensor:
    rows = next(batches(torch.arange(len(views[0])), _HEAD_SAMPLES, seed))
    codes = learner.encode([X[rows] for X in views])
    check_finite(codes, "pre-training")
    return codes


def _choose_head(learner: Learner, views: list[Tensor], settings: Pretraining, seed: int) -> None:
    """Train several random cluster heads alone on L_C + L_R, and keep the one of lowest loss.

    Some starts split one class and merge two others. On fixed codes their loss shows it; once the
    encoders have adapted to such a head, it no longer does.
    """
    codes = _sampled_codes(learner, views, seed)

    def loss(head: nn.Module, some: Tensor) -> Tensor:
        q = head(some).softmax(dim=-1)
        return cluster_loss(q) + balance_loss(q)

    heads = []
    for start in draw_seeds(seed, settings.head_starts):
        with seeded(start):
            head = mlp(codes.shape[2], codes.shape[2], learner.n_clusters).to(codes.device)
        stream = batches(torch.arange(codes.shape[1]), settings.batch_size, start)
        _descend(head, (loss(head, codes[:, rows]) for rows in stream), _START_STEPS, _START_RATE)
        heads.append(head)
    with torch.no_grad():
        learner.cluster_head = min(heads, key=lambda head: loss(head, codes).item())


def _teach_head(learner: Learner, views: list[Tensor], batch_size: int, seed: int) -> None:
    """Fit the cluster head alone to a spectral clustering of the encoders' outputs."""
    codes = _sampled_codes(learner, views, seed)
    rows = torch.arange(codes.shape[1])
    # Not z: it keeps what the views share, and so merges classes that some view cannot tell apart.
    joined = normalize(codes - codes.mean(dim=1, keepdim=True), dim=2).transpose(0, 1).flatten(1)
    n_neighbours = min(_GRAPH_NEIGHBOURS, len(rows) // learner.n_clusters)
    graph = neighbour_graph(joined.cpu().numpy(), n_neighbours)
    embedding = spectral_embedding(with_background(graph + graph.T), learner.n_clusters)
    targets = torch.from_numpy(cluster_embedding(embedding, learner.n_clusters, seed)).long()
    targets = targets.to(codes.device)
    head = learner.cluster_head
    losses = (
        cross_entropy(head(codes[:, some]).flatten(0, 1), targets[some].repeat(len(views)))
        for some in batches(rows, batch_size, seed)
    )
    _descend(head, losses, _HEAD_STEPS, _HEAD_RATE)


def _descend(module: nn.Module, losses: Iterator[Tensor], n_steps: int, rate: float) -> Tensor:
    """Take one Adam step on each of the next losses, which are computed as they are drawn."""
    history = train_steps(adam(module, rate), ({"loss": loss} for loss in islice(losses, n_steps)))
    module.zero_grad()
    curve = history.get("loss", next(module.parameters()).new_zeros(0))
    check_finite(curve, "pre-training")
    return curve


def _arrays(tensors: dict[str, Tensor]) -> Arrays:
    return {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
