"""What DSMVC, SiMVC, CoMVC and EAMC share as estimators: restarts, prediction and risk."""

from collections.abc import Iterable, Sequence
from typing import Any, Generic, Self, TypeVar

import numpy as np
from torch import Tensor, nn

from mvbench import Needs, Unsuitable
from mvbench._toolkit.deep.devices import choose_device
from mvbench._toolkit.deep.encoders import Shape
from mvbench._toolkit.deep.estimator import DeepMethod
from mvbench._toolkit.deep.fusion_scoring import mean_terms, read_out
from mvbench._toolkit.deep.loop import Record, check_finite, curves_of
from mvbench._toolkit.deep.samples import to_tensors
from mvbench._toolkit.params import check_integers, check_positive, check_widths
from mvbench._toolkit.seeds import draw_seeds
from mvbench._toolkit.views import presence

Network = TypeVar("Network", bound=nn.Module)  # maps views to (hidden features, assignments)


class FusionMethod(DeepMethod, Generic[Network]):
    """Trains `n_init` networks and keeps the one with the lowest `_criterion`."""

    needs = Needs(complete=True, max_features=50_000)  # unreduced, such a view takes about 1 GB
    scaling = "reduced-widest"
    takes_images = True
    risk_across_views = True  # the divergence loss sees only the head, whatever feeds it
    risk_margin = 0.005  # about a tenth of what merging two of ten clusters adds to that loss

    n_init: int
    epochs: int
    batch_size: int
    learning_rate: float
    max_grad_norm: float | None
    widths: Sequence[int]

    def _build(self, shapes: list[Shape]) -> Network:
        raise NotImplementedError

    def _train(self, network: Network, views: list[Tensor]) -> Iterable[Record]:
        """Train in place, and yield a record with a "loss" after each epoch."""
        raise NotImplementedError

    def _risk(self, network: Network, views: list[Tensor]) -> float:
        return float(mean_terms(network, views, self.batch_size).total)

    def _criterion(self, network: Network, views: list[Tensor]) -> float:
        return self._risk(network, views)

    def check_params(self) -> None:
        check_integers(self, n_init=1, epochs=1, batch_size=2)
        check_positive(self, "learning_rate")
        if self.max_grad_norm is not None:
            check_positive(self, "max_grad_norm")
        check_widths(self.widths)
        super().check_params()

    def fit(self, Xs: Sequence[Any], y: None = None) -> Self:
        views = to_tensors(self.prepare(Xs), choose_device(self.device))
        losses: list[float] = []
        alternatives = {}
        for number, seed in enumerate(draw_seeds(self.random_state, self.n_init), start=1):
            with self._training(seed) as device:
                network = self._build([tuple(X.shape[1:]) for X in views]).to(device)
                curves = curves_of(self._train(network, views))
            network.eval().zero_grad()
            losses.append(self._criterion(network, views))
            check_finite(losses[-1], "evaluation")
            labels = alternatives[f"start {number}"] = _labels(network, views)
            if np.argmin(losses) == number - 1:
                kept = network, curves, labels
        self._network, self.curves_, self.labels_ = kept
        self.alternatives_, self.start_losses_ = alternatives, losses
        return self

    def predict(self, Xs: Sequence[Any]) -> np.ndarray:
        """The cluster of each complete sample."""
        views = self._new_views(Xs)
        return _labels(self._network, views)

    def transform(self, Xs: Sequence[Any]) -> np.ndarray:
        """The head's hidden features, (samples, 100), in which the loss measures distances."""
        views = self._new_views(Xs)
        return read_out(self._network, views)[0].cpu().numpy()

    def risk(self, Xs: Sequence[Any]) -> float:
        """The loss on these complete samples, averaged over batches that depend on no seed."""
        views = self._new_views(Xs)
        if len(views[0]) < 2:
            raise Unsuitable("The risk compares samples with one another. Give at least 2.")
        return self._risk(self._network, views)

    def _new_views(self, Xs: Sequence[Any]) -> list[Tensor]:
        views = self.prepare(Xs, reset=False)
        n_incomplete = int((~presence(views).all(axis=1)).sum())
        if n_incomplete:
            raise Unsuitable(
                f"The method needs complete data, and {n_incomplete} samples lack a view. "
                "Fill them or leave them out."
            )
        return to_tensors(views, next(self._network.parameters()).device)


def _labels(network: nn.Module, views: Sequence[Tensor]) -> np.ndarray:
    return read_out(network, views)[1].argmax(1).cpu().numpy()


def named_weights(weights: Tensor) -> Record:
    """Each view's weight in the fusion, as points on curves."""
    return {f"weight_{number}": w for number, w in enumerate(weights.tolist(), start=1)}
