"""The DSIMVC estimator: parameters, scaling, and the stages put together."""

import math
from collections.abc import Sequence
from dataclasses import fields
from itertools import pairwise
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from mvbench import InputError, Needs, Unsuitable
from mvbench._toolkit.common import (
    WIDEST_OR_REDUCED,
    as_cache,
    check_cache,
    check_memory,
    check_views,
    check_widths,
)
from mvbench._toolkit.deep.layers import choose_device, repeatable
from mvbench._toolkit.deep.training import DeepMethod, check_finite, fixed_batches, to_tensors
from mvbench.toolkit import (
    Seed,
    Views,
    check_between,
    check_choice,
    check_integers,
    check_positive,
    draw_seeds,
    presence,
)
from mvbench_dsimvc.losses import sample_losses
from mvbench_dsimvc.pretraining import Pretraining, pretrain
from mvbench_dsimvc.schedule import default_steps
from mvbench_dsimvc.training import Trainer, Training


class DSIMVC(DeepMethod):
    """Deep Safe Incomplete Multi-view Clustering (Tang and Liu, ICML 2022).

    Absent views are imputed from neighbours in a learned feature space, and a second network
    weights each imputed sample by whether learning from it lowers the loss on complete samples.

    Parameters
    ----------
    widths, feature_dim : the layers of each view's encoder, and the length of the features z.
    pretrain_steps, warmup_steps, iterations : autoencoder steps, the contrastive steps that end
        the pre-training, and bi-level iterations. None follows one rule in the number of
        complete samples.
    centre : subtract the complete samples' mean from the scaled inputs.
    warmup_dropout : the share of input values that each warm-up step hides.
    head_init : "random", or "spectral" to start the cluster head from a spectral clustering.
    head_starts : random cluster heads to try, keeping the lowest loss; 0 leaves one untrained.
    batch_size, pretrain_batch_size : samples in a contrastive batch and in an autoencoder's.
    pretrain_rate, learning_rate, weighting_rate : Adam's rates for the autoencoders, for the
        learner and for the weighting network g.
    lookahead_rate : the size of the plain gradient step through which g is trained.
    weighted : False fixes g at 1.
    n_neighbours : donors for an absent view, from each observed view.
    gamma : the share of the newest features in their moving average.
    refresh : when the neighbours are renewed: each "iteration", each "epoch" of the complete
        samples, or "never", which freezes the first imputations.
    n_snapshots : how many states of training to keep in `snapshots_`.
    precision : of the layers' products in training: "float32", "bfloat16", or "auto" for bfloat16
        on a CPU that has instructions for it.
    device : a torch device, or "auto" for a CUDA GPU if there is one.
    memory : a folder, or an object with joblib.Memory's `cache`, that keeps the pre-training.
    scaling : of each view, as in `mvbench.Method`, but fitted on the complete samples.

    Attributes
    ----------
    labels_ : (samples,) clusters.
    sample_weights_ : (samples,) the final g; NaN for complete samples.
    curves_ : name to one number per step.
    snapshots_ : evenly spaced states of the bi-level loop, as dicts of "step", "labels",
        "features", "weights" and "neighbours", the last being (sample, donor) row numbers.
    """

    revision = 2
    needs = Needs(min_complete=2)
    search_space = {
        "n_neighbours": (3, 5, 7),
        "gamma": (0.3, 0.5, 0.7),
        "scaling": WIDEST_OR_REDUCED,
    }
    scaling = "reduced-widest"
    # A sample whose two features go from equal to orthogonal adds 2 |z|^2 = 6 to its loss. This
    # is the rise when that befalls 1% of the samples, the margin that scores have.
    risk_margin = 0.06

    def __init__(
        self,
        n_clusters: int = 8,
        random_state: Seed = None,
        *,
        widths: Sequence[int] = (500, 500, 2000, 512),
        feature_dim: int = 128,
        pretrain_steps: int | None = None,
        warmup_steps: int | None = None,
        iterations: int | None = None,
        centre: bool = False,
        warmup_dropout: float = 0.0,
        head_init: str = "random",
        head_starts: int = 8,
        batch_size: int = 256,
        pretrain_batch_size: int = 128,
        pretrain_rate: float = 3e-4,
        learning_rate: float = 3e-4,
        weighting_rate: float = 4e-4,
        lookahead_rate: float = 1e-3,
        weighted: bool = True,
        n_neighbours: int = 3,
        gamma: float = 0.5,
        refresh: str = "iteration",
        n_snapshots: int = 0,
        precision: str = "float32",
        device: str = "cpu",
        memory: Any = None,
        scaling: str = "reduced-widest",
    ) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.widths = widths
        self.feature_dim = feature_dim
        self.pretrain_steps = pretrain_steps
        self.warmup_steps = warmup_steps
        self.iterations = iterations
        self.centre = centre
        self.warmup_dropout = warmup_dropout
        self.head_init = head_init
        self.head_starts = head_starts
        self.batch_size = batch_size
        self.pretrain_batch_size = pretrain_batch_size
        self.pretrain_rate = pretrain_rate
        self.learning_rate = learning_rate
        self.weighting_rate = weighting_rate
        self.lookahead_rate = lookahead_rate
        self.weighted = weighted
        self.n_neighbours = n_neighbours
        self.gamma = gamma
        self.refresh = refresh
        self.n_snapshots = n_snapshots
        self.precision = precision
        self.device = device
        self.memory = memory
        self.scaling = scaling

    def check_params(self) -> None:
        check_widths(self.widths)
        check_integers(self, feature_dim=1, batch_size=2, pretrain_batch_size=1, n_neighbours=1)
        check_integers(self, n_snapshots=0, head_starts=0)
        for name, least in (("pretrain_steps", 0), ("warmup_steps", 0), ("iterations", 1)):
            if getattr(self, name) is not None:
                check_integers(self, **{name: least})
        check_positive(self, "pretrain_rate", "learning_rate", "weighting_rate", "lookahead_rate")
        check_between(self, "gamma", 0, 1)
        check_between(self, "warmup_dropout", 0, 0.9)
        check_choice(self, "centre", (True, False))
        check_choice(self, "weighted", (True, False))
        check_choice(self, "head_init", ("random", "spectral"))
        check_choice(self, "refresh", ("iteration", "epoch", "never"))
        check_cache(self.memory)
        super().check_params()

    def fit(self, Xs: Sequence[Any], y: None = None) -> Self:
        self._check_size(self.prepare(Xs))
        complete = self._fit_scaling(check_views(Xs))
        pretraining, training = self._settings(len(complete[0]))
        pretraining_seed, training_seed = draw_seeds(self.random_state, 2)
        with self._training(training_seed):
            cached_pretrain = as_cache(self.memory).cache(pretrain)
            state, curves = cached_pretrain(complete, pretraining, pretraining_seed)
            self.learner_ = pretraining.new_learner(complete, pretraining_seed)
            self.learner_.load_state_dict({name: torch.tensor(w) for name, w in state.items()})

            views, mask = self._tensors(Xs)
            trainer = Trainer(self.learner_, views, mask, training, training_seed)
            due = self._snapshot_steps(training.iterations)
            self.snapshots_ = []
            for step in trainer.run():
                if step in due:
                    self.snapshots_.append(self._snapshot(step, trainer, mask))

        self.curves_ = {name: curve.tolist() for name, curve in curves.items()}
        for name, values in trainer.curves.items():
            curve = torch.stack(values)
            check_finite(curve, "training")
            self.curves_[name] = curve.tolist()
        self.labels_ = self._embed(views, mask)[1]
        self.sample_weights_ = trainer.sample_weights().cpu().numpy()
        return self

    def predict(self, Xs: Sequence[Any]) -> np.ndarray:
        """The likeliest cluster, with q averaged over each sample's observed views."""
        return self._embed(*self._tensors(Xs))[1]

    def transform(self, Xs: Sequence[Any]) -> np.ndarray:
        """(samples, feature_dim): z averaged over each sample's observed views, at unit length."""
        return self._embed(*self._tensors(Xs))[0]

    @torch.no_grad()
    def risk(self, Xs: Sequence[Any]) -> float:
        """The clustering loss of complete samples, in consecutive batches, per pair of views."""
        views, mask = self._tensors(Xs)
        if not mask.all():
            raise InputError(
                "Risk is defined on complete samples. Leave out those that lack a view."
            )
        losses = [
            sample_losses(*self.learner_([X[rows] for X in views]))
            for rows in fixed_batches(len(mask), self.batch_size)
        ]
        return torch.cat(losses).mean().item() / max(math.comb(len(views), 2), 1)

    def _settings(self, n_complete: int) -> tuple[Pretraining, Training]:
        values = self.get_params(deep=False) | {
            "widths": tuple(map(int, self.widths)),
            "device": str(choose_device(self.device)),
        }
        for name, steps in default_steps(n_complete).items():
            values[name] = steps if values[name] is None else values[name]
        return (
            Pretraining(**{field.name: values[field.name] for field in fields(Pretraining)}),
            Training(**{field.name: values[field.name] for field in fields(Training)}),
        )

    def _check_size(self, Xs: Views) -> None:
        n_weights = sum(a * b for X in Xs for a, b in pairwise([X.shape[1], *self.widths]))
        n_values = sum(X.size + len(X) * self.feature_dim for X in Xs)
        # A bi-level step holds 8 tensors the size of the weights, and scaling 3 of the data.
        check_memory(4 * (8 * n_weights + 3 * n_values), "Use fewer features or narrower widths.")

    def _fit_scaling(self, Xs: Views) -> Views:
        """Fit the scaling to the complete rows, and return them scaled.

        Were the other rows to count, the complete-only variant would see different values.
        """
        is_complete = presence(Xs).all(axis=1)
        if is_complete.sum() < self.n_clusters:
            raise Unsuitable(
                f"The method needs at least {self.n_clusters} complete samples, one for each "
                f"cluster, and has {is_complete.sum()}."
            )
        complete = [X[is_complete] for X in Xs]
        scaled = self.prepare(complete)
        self._origins = [X.mean(axis=0) if self.centre else 0 for X in scaled]
        self._bounds = [(min(X.min(), 0), max(X.max(), 1)) for X in scaled]
        return self._scale(complete)

    def _scale(self, Xs: Sequence[Any]) -> Views:
        # A feature that hardly varies among complete rows can be scaled far out of range elsewhere.
        views = self.prepare(Xs, reset=False)
        return [
            X.clip(*bounds) - origin
            for X, bounds, origin in zip(views, self._bounds, self._origins, strict=True)
        ]

    def _tensors(self, Xs: Sequence[Any]) -> tuple[list[Tensor], Tensor]:
        """The scaled views on the learner's device, and their mask on the CPU."""
        scaled = self._scale(Xs)
        device = next(self.learner_.parameters()).device
        return to_tensors(scaled, device), torch.from_numpy(presence(scaled))

    def _embed(self, views: Sequence[Tensor], mask: Tensor) -> tuple[np.ndarray, np.ndarray]:
        with repeatable(views[0].device):
            z, q = self.learner_.embed(views, mask)
        check_finite(q, "training")
        return z.cpu().numpy(), q.argmax(dim=1).cpu().numpy()

    def _snapshot_steps(self, iterations: int) -> set[int]:
        # Counted down, so that a lone snapshot is the last state.
        steps = np.linspace(iterations, 0, min(self.n_snapshots, iterations + 1))
        return {round(step) for step in steps.tolist()}

    def _snapshot(self, step: int, trainer: Trainer, mask: Tensor) -> dict[str, Any]:
        features, labels = self._embed(trainer.views, mask)
        return {
            "step": step,
            "labels": labels,
            "features": features,
            "neighbours": trainer.neighbours().numpy(),
            "weights": trainer.sample_weights().cpu().numpy(),
        }
