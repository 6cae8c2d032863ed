"""The search for parameters: which setting to try next, and how a partition is judged.

Nothing here can reach a label.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from mvbench.data.digests import digest, seed_from
from mvbench.data.views import Views
from mvbench.errors import Unsuitable
from mvbench.fitting.trials import Trial
from mvbench.methods.spec import is_numeric, n_points
from mvbench.plugins.entries import MetricEntry
from mvbench.records import Axis, Tuning

_RANDOM_TRIALS = 5  # before the sampler trusts its model. Optuna's 10 would be most of a budget.


class Criterion:
    """A label-free metric on the `rows` of the views."""

    def __init__(self, metric: MetricEntry, Xs: Views, rows: np.ndarray, n_clusters: int) -> None:
        self._metric, self._Xs, self._rows, self._n_clusters = metric, Xs, rows, n_clusters
        self._known: dict[str, float] = {}

    def judge(self, trial: Trial, labels: np.ndarray) -> None:
        """Give the trial its value, or else the reason why it has none."""
        try:
            trial.value = self._value(labels[self._rows])
        except Unsuitable as error:
            trial.reason = f"{self._metric.name} is undefined: {error}"
            trial.is_hopeless = not self._is_defined()
        except Exception as error:
            trial.reason = f"{self._metric.name} raised {type(error).__name__}: {error}"

    def _value(self, labels: np.ndarray) -> float:
        # Numbered by first appearance, so that equal partitions tie exactly.
        _, first, members = np.unique(labels, return_index=True, return_inverse=True)
        labels = first.argsort().argsort()[members]
        if (key := digest(labels)) not in self._known:
            Xs = [X[self._rows] for X in self._Xs]
            self._known[key] = float(self._metric.resolve()(Xs, labels, **self._metric.params))
        if not math.isfinite(self._known[key]):
            raise Unsuitable(f"It gave {self._known[key]}.")
        return self._known[key]

    def _is_defined(self) -> bool:
        """On these views, for an ordinary partition."""
        try:
            self._value(np.arange(self._rows.sum()) % self._n_clusters)
        except Exception:
            return False
        return True


def search(
    tuning: Tuning,
    defaults: Mapping[str, Any],
    higher_is_better: bool,
    seed: int,
    attempt: Callable[[dict[str, Any]], Trial],
) -> list[Trial]:
    """The defaults, which `attempt` is given as {}, and then other settings, none of them twice."""
    trials = [attempt({})]
    with _quiet_optuna():
        sampler = _Sampler(tuning.space, higher_is_better, seed_from(seed, "search"))
        sampler.start_from(defaults, trials[0].value)
        while len(trials) < tuning.trials and not (sampler.is_exhausted or trials[0].is_hopeless):
            trials.append(attempt(sampler.ask()))
            sampler.tell(trials[-1].value)
    return trials


def best_trial(trials: Sequence[Trial], higher_is_better: bool) -> Trial:
    """The earliest of equals. Where none has a value, the first that finished, or the first."""
    sign = 1 if higher_is_better else -1
    return max(
        trials, key=lambda t: (t.status == "finished", t.value is not None, sign * (t.value or 0))
    )


def shortfall(trials: Sequence[Trial]) -> str:
    """What a reader should know of the trials without a value."""
    if not (lost := [trial.reason for trial in trials if trial.value is None]):
        return ""
    cause = lost[0].partition("\n")[0][:300]
    if trials[0].is_hopeless:
        return f"Not tuned, as {cause}"
    return f"{len(lost)} of {len(trials)} trials gave no score. The first: {cause}"


class _Sampler:
    """Optuna's tree-structured Parzen estimator. It sees a list as the places of its values."""

    def __init__(self, space: Mapping[str, Axis], higher_is_better: bool, seed: int) -> None:
        self._space, self._tried = space, list[dict[str, Any]]()
        self._distributions = {name: _distribution(axis) for name, axis in space.items()}
        self._model = optuna.samplers.TPESampler(seed=seed, n_startup_trials=_RANDOM_TRIALS)
        self._random = optuna.samplers.RandomSampler(seed_from(seed))
        self._study = optuna.create_study(direction="maximize" if higher_is_better else "minimize")

    @property
    def is_exhausted(self) -> bool:
        return len(self._tried) >= n_points(self._space)

    def start_from(self, params: Mapping[str, Any], value: float | None) -> None:
        """Defaults that lie outside the space teach the model nothing."""
        point = {name: _place(params.get(name), axis) for name, axis in self._space.items()}
        if None in point.values():
            return
        self._tried.append(point)
        if value is not None:
            self._study.add_trial(
                optuna.trial.create_trial(
                    params=point, distributions=self._distributions, value=value
                )
            )

    def ask(self) -> dict[str, Any]:
        self._study.sampler = self._model
        self._asked = self._study.ask(self._distributions)
        while self._asked.params in self._tried:  # the model would mostly suggest it again
            self.tell(None)
            self._study.sampler = self._random
            self._asked = self._study.ask(self._distributions)
        self._tried.append(point := self._asked.params)
        return {
            name: axis[point[name]] if isinstance(axis, list) else point[name]
            for name, axis in self._space.items()
        }

    def tell(self, value: float | None) -> None:
        failed = optuna.trial.TrialState.FAIL if value is None else None
        self._study.tell(self._asked, value, failed)


def _distribution(axis: Axis) -> BaseDistribution:
    if isinstance(axis, list):
        if is_numeric(axis):  # they rise, so neighbours are alike
            return IntDistribution(0, len(axis) - 1)
        return CategoricalDistribution(range(len(axis)))
    kind = IntDistribution if isinstance(axis["low"], int) else FloatDistribution
    return kind(axis["low"], axis["high"], log=axis["log"])


def _place(value: Any, axis: Axis) -> float | None:
    if isinstance(axis, list):
        return axis.index(value) if value in axis else None
    kind = type(axis["low"])
    inside = is_numeric([value]) and axis["low"] <= value <= axis["high"] and kind(value) == value
    return kind(value) if inside else None


@contextmanager
def _quiet_optuna() -> Iterator[None]:
    usual = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(usual)
