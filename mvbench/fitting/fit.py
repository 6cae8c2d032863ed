"""A cell, and fitting a method in it. It gets copies of the observed values, and nothing else."""
# ruff: noqa: NPY002  (the global generators are seeded for methods that use them)

import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import numpy as np

from mvbench.cache.isolation import MethodModule
from mvbench.data.draws import Draw, DrawSpec
from mvbench.data.views import Views, filled, flatten, n_features, presence, stacked
from mvbench.errors import InputError, Unsuitable
from mvbench.fitting.costs import AroundImports, Meter, SharedWork, lasting_work
from mvbench.methods.needs import dense_views, method_views, needs_of
from mvbench.methods.resolving import ResolvedMethod
from mvbench.plugins.entries import MetricEntry


@dataclass(frozen=True)
class Cell:
    """One fit: a method on `views` of a draw of a dataset."""

    key: str  # all that is known beforehand to shape its run
    dataset_id: str
    data_id: str  # of the draw's views
    draw: DrawSpec
    views: tuple[str, ...]
    complete_only: bool
    module: MethodModule
    method_identity: str
    pickled_method: bytes
    n_clusters: int
    random_state: int
    metrics: tuple[MetricEntry, ...]
    names_gpu: bool = False  # by its number, as "cuda:1" does
    diagnosed: bool = False
    tuned: bool = False


@dataclass
class Fit:
    """Filled in as the fit goes on, so that a failure keeps its curves."""

    training: np.ndarray  # the rows of the draw that the method learns from
    estimator: Any = None
    curves: dict[str, list[float]] = field(default_factory=dict)
    # In the draw's order, with -1 for a sample without a label. Only an oracle has several.
    labelings: dict[str, np.ndarray] = field(default_factory=dict)
    figures: dict[str, float] = field(default_factory=dict)  # its risks and costs
    embedding: Any = None  # `transform` of the training rows, in a diagnosed cell


def fit_on_draw(
    method: ResolvedMethod, cell: Cell, draw: Draw, shared: SharedWork, fit: Fit
) -> None:
    training, oracle = fit.training, method.record.oracle
    check_oracle(method, cell)
    with seeded_generators(cell.random_state):
        estimator = fit.estimator = method.build(cell.n_clusters, cell.random_state, shared)
        Xs = _method_input(estimator, draw.dataset.Xs, method.record.fill, training)
        n_clusters = method.arguments.get("n_clusters", cell.n_clusters)
        _check_needs(estimator, Xs, draw, training if cell.complete_only else None, n_clusters)

        given = [X[training] for X in Xs]
        with Meter() as meter:
            estimator.fit(given)
        fit.curves = _curves(estimator)
        _check_losses(fit.curves)
        if oracle:
            offered = dict(getattr(estimator, "alternatives_", None) or {"": estimator.labels_})
            fit.labelings = {str(name): _spread(each, training) for name, each in offered.items()}
        else:
            # Only here: an oracle's `predict` and `risk` describe another labeling than its score.
            fit.labelings = {"": _label_all(estimator, Xs, training)}
            fit.figures = _risks(estimator, Xs, draw)
        if cell.diagnosed and hasattr(estimator, "transform"):
            fit.embedding = estimator.transform([X[training] for X in Xs])
    fit.figures |= {
        "cpu_seconds": meter.cpu_seconds + shared.seconds_saved,
        "peak_mb": meter.peak_mb,
    }


def check_oracle(method: ResolvedMethod, cell: Cell) -> None:
    if method.record.oracle and not cell.metrics[0].needs_labels:
        raise Unsuitable("The method is an oracle, and the dataset has no labels to choose by.")


def fit_alone(
    method: ResolvedMethod, Xs: Views, n_clusters: int, random_state: int, memory: object = None
) -> tuple[np.ndarray, Any]:
    """The method's own labels of all samples, outside any experiment, and the fitted estimator."""
    everyone = np.ones(Xs[0].shape[0], bool)
    if kept := lasting_work(method.arguments.get("memory"), method.imports):
        method = method.with_arguments({"memory": kept})
    with method.loaded(), seeded_generators(random_state):
        estimator = method.build(n_clusters, random_state, memory)
        Xs = [X.copy() for X in _method_input(estimator, Xs, method.record.fill, everyone)]
        needs_of(estimator).check(presence(Xs), max(map(n_features, Xs)), n_clusters)
        estimator.fit(Xs)
        _check_losses(_curves(estimator))
        return _spread(estimator.labels_, everyone), estimator


def fit_and_assign(
    method: ResolvedMethod, Xs: Views, new: Views, n_clusters: int, random_state: int
) -> tuple[np.ndarray, Any, np.ndarray, np.ndarray | None]:
    """As `fit_alone`; then the labels of the new samples, and any confidence in them."""
    require_predict(method)
    labels, estimator = fit_alone(method, Xs, n_clusters, random_state)
    with method.loaded(), seeded_generators(random_state):
        is_old = np.arange(len(labels) + new[0].shape[0]) < len(labels)
        both = [stacked(pair) for pair in zip(Xs, new, strict=True)]
        both = _method_input(estimator, both, method.record.fill, is_old)
        needs_of(estimator).check(presence(both), max(map(n_features, both)), n_clusters)
        every = _label_all(estimator, both, is_old)
        confidence = None
        if hasattr(estimator, "predict_proba"):
            confidence = np.max(estimator.predict_proba([X[~is_old] for X in both]), axis=1)
    return every[is_old], estimator, every[~is_old], confidence


def require_predict(method: ResolvedMethod) -> None:
    with method.loaded():
        if not hasattr(method.build(2, 0), "predict"):
            raise InputError(
                f"{method.record.name} has no `predict`, so it cannot label new samples. Choose "
                "a method that has, or cluster all samples together."
            )


def _method_input(method: Any, Xs: Views, fill: str | None, training: np.ndarray) -> Views:
    Xs = filled(dense_views(Xs), fill, training) if fill else method_views(method, Xs)
    return Xs if getattr(method, "takes_images", False) else flatten(Xs)


def _check_needs(
    method: Any, Xs: Views, draw: Draw, complete_only: np.ndarray | None, n_clusters: int
) -> None:
    mask, widest = presence(Xs), max(map(n_features, Xs))
    # A comparison is of no use without the run itself, so that run's needs come first.
    needs_of(method).check(mask[~draw.held_out], widest, n_clusters)
    if complete_only is not None:
        if complete_only.sum() < n_clusters:
            raise Unsuitable(
                f"{complete_only.sum()} complete samples are too few for {n_clusters} clusters."
            )
        needs_of(method).check(mask[complete_only], widest, n_clusters)


def _curves(method: Any) -> dict[str, list[float]]:
    curves = getattr(method, "curves_", None) or {}
    return {str(name): [float(value) for value in curve] for name, curve in curves.items()}


def _check_losses(curves: dict[str, list[float]]) -> None:
    for name, curve in curves.items():
        broken = np.flatnonzero(~np.isfinite(curve))
        if "loss" in name.lower() and broken.size:
            raise FloatingPointError(f"{name} became {curve[broken[0]]} at step {broken[0]}.")


def _checked_labels(labels: Any, n_samples: int) -> np.ndarray:
    labels = np.asarray(labels)
    if labels.shape != (n_samples,):
        raise ValueError(f"The method gave labels of shape {labels.shape} for {n_samples} samples.")
    if labels.dtype.kind == "f" and not (np.isfinite(labels) & (labels == labels.round())).all():
        raise ValueError("The method gave labels that are NaN or not whole numbers.")
    return labels


def _spread(labels: Any, rows: np.ndarray) -> np.ndarray:
    """The labels of `rows` as integers from 0, with -1 for the other samples."""
    labels = _checked_labels(labels, int(rows.sum()))
    if labels.dtype.kind not in "iu" or labels.min() < 0:
        labels = np.unique(labels, return_inverse=True)[1]
    spread = np.full(len(rows), -1, np.int64)
    spread[rows] = labels
    return spread


def _label_all(method: Any, Xs: Views, training: np.ndarray) -> np.ndarray:
    if training.all() or not hasattr(method, "predict"):
        return _spread(method.labels_, training)
    fitted = _checked_labels(method.labels_, int(training.sum()))
    predicted = _checked_labels(method.predict([X[~training] for X in Xs]), int((~training).sum()))
    labels = np.empty(len(training), np.result_type(fitted, predicted))
    labels[training], labels[~training] = fitted, predicted
    return _spread(labels, np.ones(len(training), bool))


def _risks(method: Any, Xs: Views, draw: Draw) -> dict[str, float]:
    sets = {"risk_complete": draw.complete & ~draw.held_out, "risk_held_out": draw.held_out}
    risks = {}
    for name, rows in sets.items():
        if hasattr(method, "risk") and rows.sum() > 1:
            try:
                risks[name] = float(method.risk([X[rows] for X in Xs]))
            except Unsuitable:  # too few samples for a risk; the labels still stand
                continue
            if not np.isfinite(risks[name]):
                raise FloatingPointError(f"The method's risk is {risks[name]}.")
    return risks


@contextmanager
def seeded_generators(seed: int) -> Iterator[None]:
    """Start the global generators from a known state, and hand the caller's back afterwards.

    A method that forgets its `random_state` draws on them.
    """
    with ExitStack() as afterwards:

        def seed_torch(torch: ModuleType) -> None:
            afterwards.callback(torch.set_rng_state, torch.get_rng_state())
            torch.manual_seed(seed)

        @contextmanager
        def seeding_torch(module: ModuleType) -> Iterator[None]:
            yield
            if module.__name__ == "torch":
                seed_torch(module)

        afterwards.callback(random.setstate, random.getstate())
        afterwards.callback(np.random.set_state, np.random.get_state())
        random.seed(seed)
        np.random.seed(seed % 2**32)
        if torch := sys.modules.get("torch"):
            seed_torch(torch)
        else:  # for a method that imports it in `fit`; importing it for all would take seconds
            afterwards.enter_context(AroundImports(seeding_torch))
        yield
