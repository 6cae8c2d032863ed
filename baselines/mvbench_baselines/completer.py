"""COMPLETER: Y. Lin, Y. Gou, Z. Liu, B. Li, J. Lv and X. Peng, "COMPLETER: Incomplete Multi-view
Clustering via Contrastive Prediction", CVPR 2021.

More than two views follow DCP: Y. Lin, Y. Gou, X. Liu, J. Bai, J. Lv and X. Peng, "Dual Contrastive
Prediction for Incomplete Multi-View Representation Learning", IEEE TPAMI, 2022.
"""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from mvbench import Needs
from mvbench._toolkit.common import REDUCED_SCALINGS
from mvbench._toolkit.deep.layers import Layers
from mvbench._toolkit.deep.training import Losses, Record, adam, train_epoch
from mvbench.toolkit import Seed, Views, check_between, check_choice, check_integers, check_positive
from mvbench_baselines.shared.embedding import EmbeddingMethod, Samples
from mvbench_baselines.shared.networks import blocks, information_loss, normed_mlp, view_pairs

_PREDICTOR_WIDTHS = (128, 256, 128, 256, 128)


class Completer(EmbeddingMethod["Network"]):
    """Autoencoders whose codes share information across views and predict one another.

    It learns from the complete samples alone, predicts the codes of absent views, and runs k-means
    on all codes side by side. After `scaling`, each view is brought to [0, 1] by one minimum and
    one maximum, which is all that the authors do.

    pairs: with three views or more, "core" pairs the first view with each other one, and "all"
        pairs every two. Either way the first two views weigh most, so their order matters.
    code_size, hidden_size: the widths of a view's code and of its autoencoder's other layers.
        By default, twice the number of clusters, from 10 to 128. The release has 40, 64 or 128.
    alpha: the weight of the codes' entropy in the contrastive loss.
    reconstruction_weight, prediction_weight: of those two losses, beside 1 for the contrastive.
    epochs, batch_size, learning_rate: of Adam, on the complete samples.
    warmup_epochs: the first of those epochs, which leave out the prediction loss.
        This schedule is the release's for three views of Caltech101-20.
    tol: a stage ends early once less than this share of the labels changes in ten epochs, twice
        in a row. 0 runs every epoch.
    precision: of the layers' products in training: "float32", "bfloat16", or "auto" for
        bfloat16 on a CPU that has instructions for it.
    device: a torch device, or "auto" for a CUDA GPU if there is one.
    scaling: of each view; see `mvbench.Method`.
    """

    revision = 3
    needs = Needs(min_views=2, min_complete=2, max_samples=200_000)
    search_space = {
        "reconstruction_weight": (0.01, 0.1, 1.0),
        "prediction_weight": (0.01, 0.1, 1.0),
        "scaling": REDUCED_SCALINGS,
    }

    def __init__(
        self,
        n_clusters: int = 8,
        random_state: Seed = None,
        *,
        pairs: str = "core",
        code_size: int | None = None,
        hidden_size: int = 1024,
        alpha: float = 9.0,
        reconstruction_weight: float = 0.1,
        prediction_weight: float = 0.1,
        epochs: int = 150,
        warmup_epochs: int = 50,
        batch_size: int = 256,
        learning_rate: float = 3e-4,
        tol: float = 0.05,
        precision: str = "auto",
        device: str = "cpu",
        scaling: str = "reduced",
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
        self.tol = tol
        self.precision = precision
        self.device = device
        self.scaling = scaling

    def check_params(self) -> None:
        check_choice(self, "pairs", ("core", "all"))
        if self.code_size is not None:
            check_integers(self, code_size=2)
        check_integers(self, hidden_size=1, epochs=1, warmup_epochs=0, batch_size=2)
        check_positive(self, "learning_rate")
        for name in ("alpha", "reconstruction_weight", "prediction_weight"):
            check_between(self, name, 0)
        super().check_params()

    def prepare(self, Xs: Sequence[Any], *, reset: bool = True) -> Views:
        views = super().prepare(Xs, reset=reset)
        if reset:
            self.ranges_ = [(np.nanmin(X), np.nanmax(X)) for X in views]
        pairs = zip(views, self.ranges_, strict=True)
        return [(X - low) / (high - low or 1) for X, (low, high) in pairs]

    def _code_size(self) -> int:
        """The loss spreads the samples evenly over a code's units, one unit for each sample.

        With about as many units as complete samples, no two of them share one. Their codes are
        then all equally far apart, and those of all other samples are flat, and so alike.
        """
        return self.code_size or min(max(2 * self.n_clusters, 10), 128)

    def _build(self, dims: list[int]) -> "Network":
        return Network(dims, self.hidden_size, self._code_size(), self.pairs == "core")

    def _working_bytes(self, views: Views) -> int:
        return 16 * len(views) * len(views[0]) * self._code_size()

    def _train(self, network: "Network", samples: Samples) -> Iterator[Record]:
        complete = samples.complete()
        if self.epochs <= self.warmup_epochs and len(complete) < len(samples):
            warnings.warn(
                "The codes of absent views will come from untrained predictors. "
                "Set warmup_epochs below epochs.",
                stacklevel=2,
            )
        weights = samples.views[0].new_tensor(
            [1.0, self.reconstruction_weight, self.prediction_weight]
        )
        names = ("contrastive_loss", "reconstruction_loss", "prediction_loss")

        def losses(predicting: bool) -> Iterator[Losses]:
            for batch in complete.batches(self.batch_size):
                terms = network.losses(batch.views, self.alpha, predicting)
                yield {"loss": weights @ terms, **dict(zip(names, terms, strict=True))}

        optimiser = adam(network, self.learning_rate)
        # In full, as absent views have no codes to watch until the predictors train.
        for _ in range(min(self.warmup_epochs, self.epochs)):
            yield train_epoch(optimiser, losses(predicting=False))
        rest = range(self.warmup_epochs, self.epochs)
        stage = (train_epoch(optimiser, losses(predicting=True)) for _ in rest)
        yield from self._until_settled(stage, samples)

    def _embed(self, network: "Network", samples: Samples) -> Tensor:
        """Every view's code side by side, predicted where the view is absent."""
        return torch.cat(network.completed_codes(samples.views), dim=1)


class Network(nn.Module):
    """An autoencoder for each view, and a predictor each way for each pair of views in use."""

    def __init__(self, dims: Sequence[int], hidden: int, code: int, core: bool) -> None:
        super().__init__()
        self.core = core
        self.pairs = [(u, v) for u, v in view_pairs(len(dims)) if u == 0 or not core]
        self.encoders = nn.ModuleList(_to_simplex(d, hidden, hidden, hidden, code) for d in dims)
        self.decoders = nn.ModuleList(
            Layers(*blocks(code, hidden, hidden, hidden, d)) for d in dims
        )
        self.predictors = nn.ModuleDict(
            {
                f"{source}>{target}": _to_simplex(code, *_PREDICTOR_WIDTHS, code)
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
            contrastive = contrastive + weight * information_loss(Zs[u], Zs[v], alpha)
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


def _to_simplex(*widths: int) -> nn.Sequential:
    return nn.Sequential(normed_mlp(*widths), nn.Softmax(dim=1))
