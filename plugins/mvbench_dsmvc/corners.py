"""DSMVC with the corners of lambda, which its theorem allows and its training never reaches."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from mvbench._toolkit.common import as_cache, check_cache, check_views
from mvbench._toolkit.deep.fusion import Shape
from mvbench.toolkit import Seed, Views, draw_seeds
from mvbench_dsmvc.estimator import DSMVC
from mvbench_dsmvc.network import SafeNetwork


class DSMVCCorners(DSMVC):
    """Trains DSMVC and each corner of lambda's simplex, and keeps the one of lowest `risk`.

    The corners are all views, the new view, and the old views. For the old views it runs itself,
    so with one seed a further view never raises its risk.

    memory: a folder, or an object with joblib.Memory's `cache`, that keeps the trained networks.
    n_init, epochs, block_epochs, batch_size, learning_rate, reset_adam, warmup_steps, tol,
        max_grad_norm, widths, precision, device, scaling: as for DSMVC, for each network.
    """

    revision = 2

    def __init__(
        self,
        n_clusters: int = 8,
        random_state: Seed = None,
        *,
        n_init: int = 1,
        epochs: int = 120,
        block_epochs: int = 20,
        batch_size: int = 128,
        learning_rate: float = 1e-3,
        reset_adam: bool = True,
        warmup_steps: int = 0,
        tol: float = 0.05,
        max_grad_norm: float | None = None,
        widths: Sequence[int] = (512, 512, 256),
        precision: str = "auto",
        device: str = "cpu",
        memory: Any = None,
        scaling: str = "reduced-widest",
    ) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.n_init = n_init
        self.epochs = epochs
        self.block_epochs = block_epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.reset_adam = reset_adam
        self.warmup_steps = warmup_steps
        self.tol = tol
        self.max_grad_norm = max_grad_norm
        self.widths = widths
        self.precision = precision
        self.device = device
        self.memory = memory
        self.scaling = scaling

    def check_params(self) -> None:
        super().check_params()
        check_cache(self.memory)

    def fit(self, Xs: Sequence[Any], y: None = None) -> Self:
        self.prepare(Xs)
        views, params = check_views(Xs), self.get_params(deep=False)
        train = as_cache(params.pop("memory")).cache(_trained)
        if not isinstance(self.random_state, int | np.integer):
            params["random_state"] = draw_seeds(self.random_state, 1)[0]
        self.risks_: dict[str, float] = {}
        self.alternatives_ = {}
        for name, kind, chosen in _candidates(len(views)):
            model = train(kind, params, views[chosen])
            self.risks_[name], self.alternatives_[name] = min(model.start_losses_), model.labels_
            if min(self.risks_, key=self.risks_.__getitem__) == name:
                self.choice_, self._model, self._chosen = name, model, chosen
        self.labels_, self.curves_ = self._model.labels_, self._model.curves_
        return self

    def predict(self, Xs: Sequence[Any]) -> np.ndarray:
        views = self._chosen_views(Xs)
        return self._model.predict(views)

    def transform(self, Xs: Sequence[Any]) -> np.ndarray:
        views = self._chosen_views(Xs)
        return self._model.transform(views)

    def risk(self, Xs: Sequence[Any]) -> float:
        views = self._chosen_views(Xs)
        return self._model.risk(views)

    def _chosen_views(self, Xs: Sequence[Any]) -> Views:
        self.prepare(Xs, reset=False)
        return check_views(Xs)[self._chosen]


class _OneBranch(DSMVC):
    """The corner of lambda at which only the branch of all views counts."""

    def _build(self, shapes: list[Shape]) -> SafeNetwork:
        return SafeNetwork(shapes, self.widths, self.n_clusters, ["all"])


def _candidates(n_views: int) -> Iterator[tuple[str, type[DSMVC], slice]]:
    """Those of fewer views come first, and so win a tie. On one view, DSMVC is one branch."""
    for p in range(1, n_views + 1):
        yield f"view {p}", DSMVC, slice(p - 1, p)
        if p > 1:
            yield f"views 1 to {p}", _OneBranch, slice(p)
            yield f"dsmvc on views 1 to {p}", DSMVC, slice(p)


def _trained(kind: type[DSMVC], params: dict[str, Any], views: Views) -> DSMVC:
    return kind(**params).fit(views)
