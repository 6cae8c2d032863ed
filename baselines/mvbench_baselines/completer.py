"""COMPLETER: Y. Lin, Y. Gou, Z. Liu, B. Li, J. Lv and X. Peng, "COMPLETER: Incomplete Multi-view
Clustering via Contrastive Prediction", CVPR 2021.

More than two views follow DCP: Y. Lin, Y. Gou, X. Liu, J. Bai, J. Lv and X. Peng, "Dual Contrastive
Prediction for Incomplete Multi-View Representation Learning", IEEE TPAMI, 2022.
"""

import warnings
from collections.abc import Sequence
from itertools import combinations, pairwise
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from mvbench import Method, Needs
from mvbench._toolkit.denormals import flushed_denormals
from mvbench._toolkit.dense import Dense
from mvbench._toolkit.descent import descend
from mvbench._toolkit.kmeans import fit_kmeans
from mvbench._toolkit.memory import check_memory
from mvbench._toolkit.params import (
    check_between,
    check_choice,
    check_integers,
    check_positive,
    check_scaling,
)
from mvbench._toolkit.precision import PRECISIONS, Layers
from mvbench._toolkit.seeds import Seed, draw_seeds
from mvbench._toolkit.training import check_finite, choose_device, fixed_batches, seeded, to_tensors
from mvbench._toolkit.views import Views, presence

_PREDICTOR_WIDTHS = (128, 256, 128, 256, 128)
_FLOOR = 2.2e-16


class Completer(Method):
    """Autoencoders whose codes share information across views and predict one another.

    It learns from the complete samples alone, predicts the codes of absent views, and runs k-means
    on all codes side by side. After `scaling`, each view is brought to [0, 1] by one minimum and
    one maximum, which is all that the authors do.

    pairs: with three views or more, "core" pairs the first view with each other one, and "all"
        pairs every two. Either way the first two views weigh most, so their order matters.
    code_size, hidden_size: the widths of a view's code and of its autoencoder's other layers.
    alpha: the weight of the codes' entropy in the contrastive loss.
    reconstruction_weight, prediction_weight: of those two losses, beside 1 for the contrastive.
    epochs, batch_size, learning_rate: of Adam, on the complete samples.
    warmup_epochs: the first of those epochs, which leave out the prediction loss.
    precision: "bfloat16" is mixed precision; faster only on hardware made for it.
    device: a torch device; "auto" takes a CUDA GPU if there is one.
    scaling: "auto", "minmax", "standard" or "none"; see `mvbench.Method`.
    """

    revision = 2
    needs = Needs(min_views=2, min_complete=2, max_samples=200_000, max_features=50_000)

    def __init__(
        self,
        n_clusters: int = 8,
        random_state: Seed = None,
        *,
        pairs: str = "core",
        code_size: int = 128,
        hidden_size: int = 1024,
        alpha: float = 9.0,
        reconstruction_weight: float = 0.1,
        prediction_weight: float = 0.1,
        epochs: int = 500,
        warmup_epochs: int = 100,
        batch_size: int = 256,
        learning_rate: float = 1e-4,
        precision: str = "float32",
        device: str = "auto",
        scaling: str = "auto",
    ) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.pairs = pairs
        self.code_size = code_size
        self.hidden_size = hidden_size
        self.alpha = alpha
        self.reconstruction_weight = reconstruction_weight
        self.prediction_weight = prediction_weight
        self.epochs = epochs
        self.warmup_epochs = warmup_epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.precision = precision
        self.device = device
        self.scaling = scaling

    def check_params(self) -> None:
        check_choice(self, "pairs", ("core", "all"))
        check_integers(self, code_size=2, hidden_size=1, epochs=1, warmup_epochs=0, batch_size=2)
        check_positive(self, "learning_rate")
        for name in ("alpha", "reconstruction_weight", "prediction_weight"):
            check_between(self, name, 0)
        check_choice(self, "precision", PRECISIONS)
        choose_device(self.device)
        check_scaling(self)

    def fit(self, Xs: Sequence[Any], y: None = None) -> Self:
        Xs = self.prepare(Xs)
        self._check_size(Xs)
        self.ranges_ = [(np.nanmin(X), np.nanmax(X)) for X in Xs]
        network_seed, kmeans_seed = draw_seeds(self.random_state, 2)
        device = choose_device(self.device)
        complete = presence(Xs).all(axis=1)
        if self.epochs <= self.warmup_epochs and not complete.all():
            warnings.warn(
                "The codes of absent views will come from untrained predictors. "
                "Set warmup_epochs below epochs.",
                stacklevel=2,
            )
        with seeded(network_seed), flushed_denormals():
            self.network_ = self._build(Xs).to(device)
            self._train(to_tensors(self._to_unit_range([X[complete] for X in Xs]), device))
        codes = self._embed(Xs)
        self.kmeans_ = fit_kmeans(codes, self.n_clusters, kmeans_seed)
        self.labels_ = self.kmeans_.predict(codes)
        return self

    def transform(self, Xs: Sequence[Any]) -> np.ndarray:
        """(samples, views * code_size): every view's code, predicted where the view is absent."""
        return self._embed(self.prepare(Xs, reset=False))

    def predict(self, Xs: Sequence[Any]) -> np.ndarray:
        codes = self.transform(Xs)
        return self.kmeans_.predict(codes)

    def _build(self, Xs: Views) -> "Network":
        dims = [X.shape[1] for X in Xs]
        return Network(dims, self.hidden_size, self.code_size, self.pairs == "core", self.precision)

    def _check_size(self, Xs: Views) -> None:
        with torch.device("meta"):
            n_weights = sum(weights.numel() for weights in self._build(Xs).parameters())
        n_values = sum(X.size + len(X) * self.code_size for X in Xs)
        # Four copies of each: weights, gradients and Adam's moments; the data and its subsets.
        check_memory(16 * (n_weights + n_values), "Lower hidden_size, or use less data.")

    def _to_unit_range(self, Xs: Views) -> Views:
        return [
            (X - low) / (high - low or 1) for X, (low, high) in zip(Xs, self.ranges_, strict=True)
        ]

    def _train(self, Xs: list[Tensor]) -> None:
        optimiser = torch.optim.Adam(self.network_.parameters(), self.learning_rate, fused=True)
        device = Xs[0].device
        weights = torch.tensor(
            [1.0, self.reconstruction_weight, self.prediction_weight], device=device
        )
        history = []
        for epoch in range(self.epochs):
            batches = torch.randperm(len(Xs[0])).to(device).split(self.batch_size)
            seen = []
            for rows in batches:
                if len(rows) == 1:  # batch norm needs two
                    continue
                terms = self.network_.losses(
                    [X[rows] for X in Xs], self.alpha, predicting=epoch >= self.warmup_epochs
                )
                loss = weights @ terms
                descend(optimiser, loss, None)
                seen.append(torch.cat([loss[None], terms]).detach())
            means = torch.stack(seen).mean(dim=0)
            check_finite(means, f"epoch {epoch + 1}")
            history.append(means.tolist())
        self.network_.eval().zero_grad()
        names = ("loss", "contrastive_loss", "reconstruction_loss", "prediction_loss")
        self.curves_ = dict(zip(names, np.transpose(history).tolist(), strict=True))

    @torch.no_grad()
    def _embed(self, Xs: Views) -> np.ndarray:
        device = next(self.network_.parameters()).device
        blocks = []
        with flushed_denormals():
            for rows in fixed_batches(len(Xs[0]), 1024):
                batch = to_tensors(self._to_unit_range([X[rows] for X in Xs]), device)
                blocks.append(torch.cat(self.network_.completed_codes(batch), dim=1).cpu())
        return torch.cat(blocks).numpy()


class Network(nn.Module):
    """An autoencoder for each view, and a predictor each way for each pair of views in use."""

    def __init__(
        self, dims: Sequence[int], hidden: int, code: int, core: bool, precision: str
    ) -> None:
        super().__init__()
        self.core = core
        self.pairs = [(u, v) for u, v in combinations(range(len(dims)), 2) if u == 0 or not core]
        self.encoders = nn.ModuleList(
            _to_simplex([d, hidden, hidden, hidden, code], precision) for d in dims
        )
        self.decoders = nn.ModuleList(
            Layers(*_blocks([code, hidden, hidden, hidden, d]), precision=precision) for d in dims
        )
        self.predictors = nn.ModuleDict(
            {
                f"{source}>{target}": _to_simplex([code, *_PREDICTOR_WIDTHS, code], precision)
                for u, v in self.pairs
                for source, target in ((u, v), (v, u))
            }
        )

    def predict(self, source: int, target: int, Z: Tensor) -> Tensor:
        return self.predictors[f"{source}>{target}"](Z)

    def losses(self, Xs: Sequence[Tensor], alpha: float, predicting: bool) -> Tensor:
        """The contrastive, reconstruction and prediction terms on a batch of complete samples."""
        Zs = [encode(X) for encode, X in zip(self.encoders, Xs, strict=True)]
        contrastive = reconstruction = prediction = Zs[0].new_zeros(())
        for decode, Z, X in zip(self.decoders, Zs, Xs, strict=True):
            reconstruction = reconstruction + mse_loss(decode(Z), X)
        for u, v in self.pairs:
            weight = 1.0 if (u, v) == (0, 1) else 0.1
            contrastive = contrastive + weight * contrastive_loss(Zs[u], Zs[v], alpha)
            if predicting:
                prediction = prediction + mse_loss(self.predict(u, v, Zs[u]), Zs[v])
                prediction = prediction + mse_loss(self.predict(v, u, Zs[v]), Zs[u])
        # DCP's divisors; COMPLETER, for two views, has none.
        V = len(Xs)
        divisor = V - 1 if self.core or V == 2 else V
        return torch.stack(
            [contrastive / divisor, reconstruction / max(V - 2, 1), prediction / divisor]
        )

    def completed_codes(self, Xs: Sequence[Tensor]) -> list[Tensor]:
        """Every view's code; an absent one is the mean of the predictions for it."""
        known = [~X[:, :1].isnan() for X in Xs]
        Zs = [encode(X.nan_to_num()) for encode, X in zip(self.encoders, Xs, strict=True)]
        for v in range(len(Xs)):
            if self.core and v > 0:
                guess = self.predict(0, v, Zs[0])  # from the core view, which is filled by now
            else:
                others = [u for u in range(len(Xs)) if u != v]
                total = torch.stack([known[u] * self.predict(u, v, Zs[u]) for u in others]).sum(0)
                guess = total / torch.stack([known[u] for u in others]).sum(0).clamp(min=1)
            Zs[v] = torch.where(known[v], Zs[v], guess)
        return Zs


def contrastive_loss(Z1: Tensor, Z2: Tensor, alpha: float) -> Tensor:
    """Minus the codes' mutual information, minus alpha times both marginal entropies."""
    joint = Z1.T @ Z2
    joint = (joint + joint.T) / (2 * joint.sum())
    log_marginal = joint.sum(dim=1).clamp(min=_FLOOR).log()
    joint = joint.clamp(min=_FLOOR)
    return -(joint * (joint.log() - (alpha + 1) * (log_marginal[:, None] + log_marginal))).sum()


def _blocks(widths: Sequence[int]) -> list[nn.Module]:
    layers: list[nn.Module] = []
    for fan_in, fan_out in pairwise(widths):
        layers += [Dense(fan_in, fan_out), nn.BatchNorm1d(fan_out), nn.ReLU(inplace=True)]
    return layers


def _to_simplex(widths: Sequence[int], precision: str) -> nn.Sequential:
    logits = Layers(*_blocks(widths[:-1]), Dense(widths[-2], widths[-1]), precision=precision)
    return nn.Sequential(logits, nn.Softmax(dim=1))
