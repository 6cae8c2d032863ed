"""Pre-training on the complete samples, which a run shares with its complete-only variant."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mse_loss

from mvbench._toolkit.kmeans import fit_kmeans
from mvbench._toolkit.training import check_finite, draw_seeds, seeded, to_tensors
from mvbench_dsimvc.dense import mlp
from mvbench_dsimvc.losses import feature_losses, sample_losses
from mvbench_dsimvc.network import Learner
from mvbench_dsimvc.schedule import batches

Arrays = dict[str, np.ndarray]

_HEAD_STEPS = 100
_HEAD_RATE = 3e-3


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
    batch_size: int
    learning_rate: float
    head_init: str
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
    if settings.head_init == "kmeans":
        _teach_head_kmeans(learner, views, settings.batch_size, head_seed)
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
    """Contrastive steps, so that the first neighbours mean something."""
    stream = batches(torch.arange(len(views[0])), settings.batch_size, seed)
    codes = (learner.encode([X[rows] for X in views]) for rows in stream)
    if settings.head_init == "kmeans":  # a random head would only bend the features its own way
        losses = (feature_losses(learner.features(h)).mean() for h in codes)
    else:
        losses = (sample_losses(learner.features(h), learner.probabilities(h)).mean() for h in codes)
    return _descend(learner, losses, settings.warmup_steps, settings.learning_rate)


def _teach_head_kmeans(learner: Learner, views: list[Tensor], batch_size: int, seed: int) -> None:
    """Fit the cluster head alone to k-means on the features: a random head can merge clusters."""
    n_samples = len(views[0])
    z, _ = learner.embed(views, torch.ones(n_samples, len(views), dtype=torch.bool))
    check_finite(z, "pre-training")
    kmeans = fit_kmeans(z.cpu().numpy(), learner.n_clusters, seed)
    targets = torch.from_numpy(kmeans.labels_).long().to(z.device)
    with torch.no_grad():
        codes = learner.encode(views)
    head = learner.cluster_head
    losses = (
        cross_entropy(head(codes[:, some]).flatten(0, 1), targets[some].repeat(len(views)))
        for some in batches(torch.arange(n_samples), batch_size, seed)
    )
    _descend(head, losses, _HEAD_STEPS, _HEAD_RATE)


def _descend(module: nn.Module, losses: Iterator[Tensor], n_steps: int, rate: float) -> Tensor:
    """Take one Adam step on each of the next losses, which are computed as they are drawn."""
    optimiser = torch.optim.Adam(module.parameters(), lr=rate, fused=True)
    curve = next(module.parameters()).new_zeros(n_steps)
    for step, loss in enumerate(islice(losses, n_steps)):
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        curve[step] = loss.detach()
    check_finite(curve, "pre-training")
    return curve


def _arrays(tensors: dict[str, Tensor]) -> Arrays:
    return {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
