"""Fitting one cell: the method gets copies of the observed values, and nothing else."""

import random
import sys
import traceback
from typing import Any

import numpy as np

from mvbench.data.draws import Draw
from mvbench.data.views import Views, flatten, presence
from mvbench.errors import Unsuitable
from mvbench.fitting.cell import Cell, Outcome
from mvbench.fitting.contender import Contender
from mvbench.fitting.diagnosis import FILE, diagnose
from mvbench.fitting.fills import filled
from mvbench.fitting.hardware import hardware
from mvbench.fitting.meter import Meter
from mvbench.fitting.scoring import best_of, score
from mvbench.fitting.shared_work import SharedWork
from mvbench.methods.needs import needs_of


def fit_cell(cell: Cell, draw: Draw, shared: SharedWork) -> Outcome:
    """Whatever the method does ends in an outcome, not an exception."""
    outcome = Outcome("finished")
    try:
        _fit(cell, draw, shared, outcome)
    except Unsuitable as error:
        return Outcome("skipped", str(error))
    except (Exception, SystemExit) as error:
        reason = f"{type(error).__name__}: {error}"
        return Outcome("failed", reason, traceback.format_exc(), curves=outcome.curves)
    outcome.hardware = hardware()
    return outcome


def fit_alone(contender: Contender, Xs: Views, n_clusters: int, random_state: int) -> np.ndarray:
    """The method's own labels of all samples, outside any experiment."""
    method, everyone = contender.build(n_clusters, random_state), np.ones(len(Xs[0]), bool)
    Xs = [X.copy() for X in _method_input(method, filled(Xs, contender.fill, everyone))]
    needs_of(method).check(presence(Xs), max(X[0].size for X in Xs), n_clusters)
    method.fit(Xs)
    _check_losses(_curves(method))
    return _spread(method.labels_, everyone)


def _fit(cell: Cell, draw: Draw, shared: SharedWork, outcome: Outcome) -> None:
    _seed_globals(cell.random_state)
    method = cell.contender.build(cell.n_clusters, cell.random_state, shared)
    training = ~draw.held_out & (draw.complete | (not cell.complete_only))
    Xs = _method_input(method, filled(draw.dataset.Xs, cell.contender.fill, training))
    _check_needs(method, cell, draw, Xs, training)

    given = [X[training] for X in Xs]
    with Meter() as meter:
        method.fit(given)
    outcome.curves = _curves(method)
    _check_losses(outcome.curves)

    labelings = {"": method.labels_}
    if cell.contender.oracle:
        labelings = dict(getattr(method, "alternatives_", None) or labelings)
        labelings = {str(name): _spread(labels, training) for name, labels in labelings.items()}
        outcome.oracle_choice = best_of(labelings, draw, cell.metrics[0])
        outcome.labels = labelings[outcome.oracle_choice]
    else:
        # Only here: an oracle's `predict` and `risk` describe another labeling than its score.
        outcome.labels = _label_all(method, Xs, training)
        outcome.scores |= _risks(method, Xs, draw)
    outcome.scores |= score(draw, outcome.labels, cell.metrics)
    outcome.scores["cpu_seconds"] = meter.cpu_seconds + shared.seconds_saved
    outcome.scores["peak_mb"] = meter.peak_mb
    if cell.diagnosed:
        diagnosis = diagnose(method, outcome.curves, draw, training, cell.metrics)
        outcome.traces = diagnosis.scores | {"consistency": diagnosis.consistency}
        outcome.tables[FILE] = diagnosis.model_dump_json()


def _method_input(method: Any, Xs: Views) -> Views:
    return Xs if getattr(method, "takes_images", False) else flatten(Xs)


def _seed_globals(seed: int) -> None:
    """A method that forgets its `random_state` must not depend on the cells before it."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(seed)


def _check_needs(method: Any, cell: Cell, draw: Draw, Xs: Views, training: np.ndarray) -> None:
    if cell.contender.oracle and not cell.metrics[0].needs_labels:
        raise Unsuitable("The method is an oracle, and the dataset has no labels to choose by.")
    n_clusters = cell.contender.params.get("n_clusters", cell.n_clusters)
    mask, n_features = presence(Xs), max(X[0].size for X in Xs)
    # A comparison is of no use without the run itself, so that run's needs come first.
    needs_of(method).check(mask[~draw.held_out], n_features, n_clusters)
    if cell.complete_only:
        if training.sum() < n_clusters:
            raise Unsuitable(
                f"{training.sum()} complete samples are too few for {n_clusters} clusters."
            )
        needs_of(method).check(mask[training], n_features, n_clusters)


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
