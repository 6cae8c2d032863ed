"""DVIMC: G. Xu, J. Wen, C. Liu, B. Hu, Y. Liu, L. Fei and W. Wang, "Deep Variational Incomplete
Multi-View Clustering: Exploring Shared Clustering Structures", AAAI 2024. Follows the authors'
code.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss, softplus

from mvbench._toolkit.common import REDUCED_SCALINGS, check_widths
from mvbench._toolkit.deep.layers import Dense, Layers, mlp
from mvbench._toolkit.deep.training import Losses, Record, adam, next_seed, train_epoch, with_total
from mvbench.toolkit import Seed, Views, check_between, check_integers, check_positive, fit_kmeans
from mvbench_baselines.shared.embedding import EmbeddingMethod, Samples, shared_pretraining
from mvbench_baselines.shared.networks import ModuleList, total

_DECAY, _DECAY_EPOCHS = 0.9, 10
_MAX_GRAD_NORM = 10
_LEAST = 1e-6  # of a weight or a variance, which nothing else keeps positive


class DVIMC(EmbeddingMethod["Network"]):
    """A variational autoencoder whose views are experts and whose prior is a Gaussian mixture.

    All samples train, and nothing is imputed. A label is the likeliest component.

    widths, code_size: an encoder's hidden layers, and the latent space's dimension.
    alpha: the weight of the term that draws each view's posterior towards the joint one.
    density_floor: added to each component's density in the responsibilities. The release has
        1e-10, which makes them uniform wherever the components are wide, and so merges clusters.
    min_features: a narrower view is magnified, so that its squared error counts as that of so
        many features. Otherwise the prior outweighs it, and the codes ignore the data.
    pretrain_epochs, pretrain_rate: of Adam, on each view's plain autoencoder.
    epochs, learning_rate, prior_rate: of Adam, on the networks and on the mixture. The rates fall
        by a tenth every 10 epochs.
    batch_size: in both stages.
    tol: a stage ends early once less than this share of the labels changes in ten epochs, twice
        in a row. 0 runs every epoch.
    precision: of the layers' products in training: "float32", "bfloat16", or "auto" for
        bfloat16 on a CPU that has instructions for it.
    device: a torch device, or "auto" for a CUDA GPU if there is one.
    scaling: of each view; see `mvbench.Method`.
    """

    revision = 2
    search_space = {
        "alpha": (5.0, 10.0, 20.0),
        "density_floor": (0.0, 1e-10),
        "scaling": REDUCED_SCALINGS,
    }

    def __init__(
        self,
        n_clusters: int = 8,
        random_state: Seed = None,
        *,
        widths: Sequence[int] = (500, 500, 2000),
        code_size: int = 10,
        alpha: float = 10.0,
        density_floor: float = 0.0,
        min_features: int = 200,
        pretrain_epochs: int = 200,
        pretrain_rate: float = 1e-3,
        epochs: int = 300,
        learning_rate: float = 5e-4,
        prior_rate: float = 0.05,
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
        self.alpha = alpha
        self.density_floor = density_floor
        self.min_features = min_features
        self.pretrain_epochs = pretrain_epochs
        self.pretrain_rate = pretrain_rate
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.prior_rate = prior_rate
        self.batch_size = batch_size
        self.tol = tol
        self.precision = precision
        self.device = device
        self.scaling = scaling

    def check_params(self) -> None:
        check_widths(self.widths)
        check_integers(self, code_size=1, min_features=1, pretrain_epochs=0, epochs=1, batch_size=2)
        check_positive(self, "pretrain_rate", "learning_rate", "prior_rate")
        check_between(self, "alpha", 0)
        check_between(self, "density_floor", 0, 1)
        super().check_params()

    def prepare(self, Xs: Sequence[Any], *, reset: bool = True) -> Views:
        views = super().prepare(Xs, reset=reset)
        return [X * math.sqrt(max(self.min_features / X.shape[1], 1)) for X in views]

    def _build(self, dims: list[int]) -> "Network":
        return Network(dims, self.widths, self.code_size, self.n_clusters)

    def _working_bytes(self, views: Views) -> int:
        return 16 * len(views[0]) * self.code_size * self.n_clusters

    def _train(self, network: "Network", samples: Samples) -> Iterator[Record]:
        later = "alpha", "density_floor", "epochs", "learning_rate", "prior_rate"
        yield from shared_pretraining(self, later, self._pretrain, network, samples)
        self._start_prior(network, samples)
        yield from self._until_settled(self._fit_mixture(network, samples), samples, self._label)

    def _fit_mixture(self, network: "Network", samples: Samples) -> Iterator[Record]:
        groups: list[dict[str, Any]] = [
            {"params": network.views.parameters()},
            {"params": network.prior.parameters(), "lr": self.prior_rate},
        ]
        optimiser = torch.optim.Adam(groups, self.learning_rate, fused=True)
        schedule = torch.optim.lr_scheduler.StepLR(optimiser, _DECAY_EPOCHS, _DECAY)

        def losses() -> Iterator[Losses]:
            for batch in samples.batches(self.batch_size):
                yield network.losses(batch, self.alpha, self.density_floor)
                network.prior.repair()

        for _ in range(self.epochs):
            yield train_epoch(optimiser, losses(), _MAX_GRAD_NORM)
            schedule.step()

    def _pretrain(self, network: "Network", samples: Samples) -> Iterator[Record]:
        def losses(view: Autoencoder, X: Tensor) -> Iterator[Losses]:
            for rows in torch.randperm(len(X)).split(self.batch_size):
                yield {"loss": mse_loss(view.decoder(view.mean(view.encoder(X[rows]))), X[rows])}

        optimisers = [adam(view, self.pretrain_rate) for view in network.views]
        parts = list(zip(optimisers, network.views, samples.observed(), strict=True))
        for _ in range(self.pretrain_epochs):
            records = [train_epoch(optimiser, losses(view, X)) for optimiser, view, X in parts]
            yield {"pretraining_loss": sum(record["loss"] for record in records)}

    @torch.no_grad()
    def _start_prior(self, network: "Network", samples: Samples) -> None:
        """At k-means centres of the complete samples' mean codes, or if too few, of everyone's."""
        complete, codes = samples.complete(), []
        for part in (complete if len(complete) >= self.n_clusters else samples).chunks():
            codes.append(part.view_mean([expert.mean for expert in network.experts(part)]).cpu())
        kmeans = fit_kmeans(torch.cat(codes).numpy(), self.n_clusters, next_seed())
        network.prior.means.copy_(torch.from_numpy(kmeans.cluster_centers_))

    def _embed(self, network: "Network", samples: Samples) -> Tensor:
        """The mean of the posterior."""
        return product_of_experts(samples, network.experts(samples)).mean

    def _fit_read_out(self, embedding: np.ndarray, seed: int) -> None:
        """The prior labels, and was fitted in training."""

    @torch.no_grad()
    def _label(self, embedding: np.ndarray) -> np.ndarray:
        prior = self.network_.prior
        return prior.log_densities(prior.means.new_tensor(embedding)).argmax(dim=1).cpu().numpy()


class Gaussian(NamedTuple):
    """With independent coordinates, which run along the last axis."""

    mean: Tensor
    variance: Tensor

    def draw(self) -> Tensor:
        return self.mean + self.variance.sqrt() * torch.randn(self.mean.shape).to(self.mean)

    def divergence_from(self, other: "Gaussian") -> Tensor:
        ratio = self.variance / other.variance
        return (ratio - ratio.log() - 1 + (self.mean - other.mean) ** 2 / other.variance).sum(
            -1
        ) / 2


def product_of_experts(samples: Samples, experts: Sequence[Gaussian]) -> Gaussian:
    """The posterior of each sample, from each view's Gaussians for the samples that have it."""
    variance = 1 / samples.spread([1 / expert.variance for expert in experts]).sum(dim=0)
    weighted = samples.spread([expert.mean / expert.variance for expert in experts]).sum(dim=0)
    return Gaussian(variance * weighted, variance)


class Mixture(nn.Module):
    def __init__(self, n_clusters: int, code: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.full((n_clusters,), 1 / n_clusters))
        self.means = nn.Parameter(torch.zeros(n_clusters, code))
        self.variances = nn.Parameter(torch.ones(n_clusters, code))

    def log_densities(self, z: Tensor) -> Tensor:
        """ln w_k N(z; mu_k, var_k), as (samples, clusters)."""
        # Multiplied out into products, the squares would cancel badly where a variance is small.
        squares = ((z[:, None] - self.means) ** 2 / self.variances).sum(dim=2)
        return self.weights.log() - (squares + (2 * math.pi * self.variances).log().sum(dim=1)) / 2

    def divergence_of(self, posterior: Gaussian, z: Tensor, floor: float) -> Tensor:
        """Each sample's KL term, with the responsibilities of the components for `z`."""
        log_shares = self.log_densities(z).logaddexp(z.new_tensor(floor).log()).log_softmax(dim=1)
        each = Gaussian(posterior.mean[:, None], posterior.variance[:, None])
        within = each.divergence_from(Gaussian(self.means, self.variances))
        return (log_shares.exp() * (within + log_shares - self.weights.log())).sum(dim=1)

    @torch.no_grad()
    def repair(self) -> None:
        self.variances.clamp_(min=_LEAST)
        self.weights.clamp_(min=_LEAST).div_(self.weights.sum())


class Autoencoder(nn.Module):
    def __init__(self, dim: int, widths: Sequence[int], code: int) -> None:
        super().__init__()
        self.encoder = Layers(*mlp(dim, *widths), nn.ReLU(inplace=True))
        self.mean, self.variance = Dense(widths[-1], code), Dense(widths[-1], code)
        self.decoder = mlp(code, *reversed(widths), dim)

    def forward(self, X: Tensor) -> Gaussian:
        hidden = self.encoder(X)
        return Gaussian(self.mean(hidden), softplus(self.variance(hidden)).clamp(min=_LEAST))


class Network(nn.Module):
    def __init__(
        self, dims: Sequence[int], widths: Sequence[int], code: int, n_clusters: int
    ) -> None:
        super().__init__()
        self.views = ModuleList(Autoencoder(d, widths, code) for d in dims)
        self.prior = Mixture(n_clusters, code)

    def experts(self, samples: Samples) -> list[Gaussian]:
        return [view(X) for view, X in zip(self.views, samples.observed(), strict=True)]

    def losses(self, batch: Samples, alpha: float, floor: float) -> Losses:
        experts = self.experts(batch)
        posterior = product_of_experts(batch, experts)
        z, errors, gaps = posterior.draw(), [], []
        for v, (X, has) in enumerate(zip(batch.observed(), batch.mask.T, strict=True)):
            errors.append(mse_loss(self.views[v].decoder(z[has]), X, reduction="sum"))
            joint = Gaussian(posterior.mean[has], posterior.variance[has])
            gaps.append(joint.divergence_from(experts[v])[:, None])
        return with_total(
            {
                "reconstruction": total(errors) / len(batch),
                "prior": self.prior.divergence_of(posterior, posterior.draw(), floor).mean(),
                "coherence": alpha * batch.view_mean(gaps).mean(),
            }
        )
