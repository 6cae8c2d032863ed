"""The DSIMVC estimator: parameters, scaling, and the stages put together."""

import math
import os
from collections.abc import Sequence
from dataclasses import fields
from numbers import Integral
from typing import Any, Self

import numpy as np
import torch
from sklearn.utils.validation import check_memory
from torch import Tensor

from mvbench import InputError, Method, Needs, Unsuitable
from mvbench._toolkit.params import check_between, check_choice, check_integers, check_positive
from mvbench._toolkit.training import (
    Seed,
    check_finite,
    choose_device,
    draw_seeds,
    fixed_batches,
    to_tensors,
)
from mvbench._toolkit.views import Views, check_views, presence
from mvbench_dsimvc.losses import sample_losses
from mvbench_dsimvc.pretraining import Pretraining, pretrain
from mvbench_dsimvc.schedule import default_steps
from mvbench_dsimvc.training import Trainer, Training


class DSIMVC(Method):
    """Deep Safe Incomplete Multi-view Clustering (Tang and Liu, ICML 2022).

    Absent views are imputed from neighbours in a learned feature space, and a second network
    weights each imputed sample by whether learning from it lowers the loss on complete samples.

    Parameters
    ----------
    widths, feature_dim : the layers of each view's encoder, and the length of the features z.
    pretrain_steps, iterations : autoencoder steps and bi-level iterations. None follows one rule
        in the number of complete samples.
    warmup_steps : contrastive steps on complete samples that end the pre-training.
    head_init : "random", or "kmeans" to start the cluster head from k-means on the features.
    batch_size, pretrain_batch_size : samples in a contrastive batch and in an autoencoder's.
    learning_rate, weighting_rate : Adam's rates for the learner and for the weighting network g.
    lookahead_rate : the size of the plain gradient step through which g is trained.
    weighted : False fixes g at 1.
    n_neighbours : donors for an absent view, from each observed view.
    gamma : the share of the newest features in their moving average.
    refresh : when the neighbours are renewed: each "iteration", each "epoch" of the complete
        samples, or "never", which freezes the first imputations.
    n_snapshots : how many states of training to keep in `snapshots_`.
    device : a torch device, or "auto" for a CUDA GPU if there is one.
    memory : a folder, or an object with joblib.Memory's `cache`, that keeps the pre-training.

    Attributes
    ----------
    labels_ : (samples,) clusters.
    sample_weights_ : (samples,) the final g; NaN for complete samples.
    curves_ : name to one number per step.
    snapshots_ : dicts of "step", "labels", "features", "neighbours" and "weights".
    """

    needs = Needs(min_complete=2)
    scaling = "minmax"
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
        warmup_steps: int = 20,
        iterations: int | None = None,
        head_init: str = "random",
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
        device: str = "cpu",
        memory: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.widths = widths
        self.feature_dim = feature_dim
        self.pretrain_steps = pretrain_steps
        self.warmup_steps = warmup_steps
        self.iterations = iterations
        self.head_init = head_init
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
        self.device = device
        self.memory = memory

    def check_params(self) -> None:
        if not (
            isinstance(self.widths, list | tuple)
            and self.widths
            and all(isinstance(width, Integral) and int(width) > 0 for width in self.widths)
        ):
            raise InputError(f"widths must list whole numbers above 0, not {self.widths!r}.")
        check_integers(self, feature_dim=1, batch_size=2, pretrain_batch_size=1, n_neighbours=1)
        check_integers(self, warmup_steps=0, n_snapshots=0)
        if self.pretrain_steps is not None:
            check_integers(self, pretrain_steps=0)
        if self.iterations is not None:
            check_integers(self, iterations=1)
        check_positive(self, "pretrain_rate", "learning_rate", "weighting_rate", "lookahead_rate")
        check_between(self, "gamma", 0, 1)
        check_choice(self, "weighted", (True, False))
        check_choice(self, "head_init", ("random", "kmeans"))
        check_choice(self, "refresh", ("iteration", "epoch", "never"))
        choose_device(self.device)
        if not (isinstance(self.memory, str | os.PathLike | None) or hasattr(self.memory, "cache")):
            raise InputError(f"memory must be a folder or a joblib.Memory, not {self.memory!r}.")

    def fit(self, Xs: Sequence[Any], y: None = None) -> Self:
        is_complete = presence(self.prepare(Xs)).all(axis=1)
        if is_complete.sum() < self.n_clusters:
            raise Unsuitable(
                f"The method needs at least {self.n_clusters} complete samples, one for each "
                f"cluster, and has {is_complete.sum()}."
            )
        # Scaled by the complete rows alone, so that the complete-only variant sees the same values.
        complete = self.prepare([X[is_complete] for X in check_views(Xs)])
        pretraining, training = self._settings(len(complete[0]))
        pretraining_seed, training_seed = draw_seeds(self.random_state, 2)

        memory = os.fspath(self.memory) if isinstance(self.memory, os.PathLike) else self.memory
        state, curves = check_memory(memory).cache(pretrain)(
            complete, pretraining, pretraining_seed
        )
        self.learner_ = pretraining.new_learner(complete, pretraining_seed)
        self.learner_.load_state_dict({name: torch.tensor(w) for name, w in state.items()})

        views, mask = self._tensors(Xs)
        trainer = Trainer(self.learner_, views, mask, training, training_seed)
        due = self._snapshot_steps(training.iterations)
        self.snapshots_ = [
            self._snapshot(step, trainer, mask) for step in trainer.run() if step in due
        ]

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
        pretrain_steps, iterations = default_steps(n_complete)
        values = self.get_params(deep=False) | {
            "widths": tuple(map(int, self.widths)),
            "device": str(choose_device(self.device)),
            "pretrain_steps": pretrain_steps
            if self.pretrain_steps is None
            else self.pretrain_steps,
            "iterations": iterations if self.iterations is None else self.iterations,
        }
        return (
            Pretraining(**{field.name: values[field.name] for field in fields(Pretraining)}),
            Training(**{field.name: values[field.name] for field in fields(Training)}),
        )

    def _tensors(self, Xs: Sequence[Any]) -> tuple[list[Tensor], Tensor]:
        """The scaled views on the learner's device, and their mask on the CPU."""
        # A feature that hardly varies among complete rows can be scaled far out of range elsewhere.
        scaled: Views = [X.clip(0, 1) for X in self.prepare(Xs, reset=False)]
        device = next(self.learner_.parameters()).device
        return to_tensors(scaled, device), torch.from_numpy(presence(scaled))

    def _embed(self, views: Sequence[Tensor], mask: Tensor) -> tuple[np.ndarray, np.ndarray]:
        z, q = self.learner_.embed(views, mask)
        check_finite(q, "training")
        return z.cpu().numpy(), q.argmax(dim=1).cpu().numpy()

    def _snapshot_steps(self, iterations: int) -> set[int]:
        count = min(max(self.n_snapshots, 2), iterations + 1) if self.n_snapshots else 0
        return {round(step) for step in np.linspace(0, iterations, count).tolist()}

    def _snapshot(self, step: int, trainer: Trainer, mask: Tensor) -> dict[str, Any]:
        features, labels = self._embed(trainer.views, mask)
        return {
            "step": step,
            "labels": labels,
            "features": features,
            "neighbours": trainer.neighbours().numpy(),
            "weights": trainer.sample_weights().cpu().numpy(),
        }
