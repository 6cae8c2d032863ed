"""Tuning without labels: which setting to try next, and how its partition is judged.

`search` is the tuner. `choose_params` runs it on a user's own data, and `TunedCell` in a cell of an
experiment. Only the latter holds labels, by which an oracle chooses once the search has ended.
Optuna is imported where it is used, so that a command without tuning does not wait for it.
"""

import math
import traceback
from bdb import BdbQuit
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import joblib
import numpy as np
from filelock import FileLock

from mvbench.data.digests import digest, seed_from
from mvbench.data.draws import Draw
from mvbench.data.files import csv_text, replacing
from mvbench.data.views import Views
from mvbench.errors import OverLimit, Unsuitable
from mvbench.fitting.costs import Meter, SharedWork, sharing_work
from mvbench.fitting.fit import Cell, Fit, check_oracle, fit_alone, fit_on_draw
from mvbench.fitting.scoring import best_of
from mvbench.methods.needs import dense_views
from mvbench.methods.resolving import ResolvedMethod, Search, cause
from mvbench.methods.spec import is_numeric, n_points
from mvbench.plugins.entries import MetricEntry
from mvbench.plugins.parameters import as_text
from mvbench.records import LUMPED, Axis, Run, Status, Tuning

if TYPE_CHECKING:
    from optuna.distributions import BaseDistribution

TRIALS = "trials.csv"
WAITING = " waiting"  # the progress of a cell while another makes its trials

_RANDOM_TRIALS = 5  # before the sampler trusts its model. Optuna's 10 would be most of a budget.


@dataclass
class Trial:
    params: dict[str, Any] = field(default_factory=dict)  # empty for the defaults
    status: Status = "finished"
    reason: str = ""  # why it has no value
    value: float | None = None  # of the criterion
    miss: float | None = None  # if its partition was rejected: by how far, as the log of a ratio
    is_hopeless: bool = False  # no partition of these views would have one
    met_limit: bool = False  # of memory, or it was stopped with its process
    labels: np.ndarray | None = None
    curves: dict[str, list[float]] = field(default_factory=dict)
    figures: dict[str, float] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    loaded: dict[str, str] = field(default_factory=dict)  # see `Dependencies.states`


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
        sampler.start_from(defaults, trials[0])
        while len(trials) < tuning.trials and not (sampler.is_exhausted or trials[0].is_hopeless):
            trials.append(attempt(sampler.ask()))
            sampler.tell(trials[-1])
    return trials


def _attempt(
    method: ResolvedMethod,
    params: dict[str, Any],
    training: np.ndarray,
    fit_into: Callable[[ResolvedMethod, Fit], None],
) -> Trial:
    """Whatever the method does costs no more than this trial."""
    trial, fit = Trial(params), Fit(training)
    try:
        fit_into(method.with_arguments(params), fit)
        trial.labels, trial.figures = fit.labelings[""], fit.figures
    except BdbQuit:
        raise
    except Unsuitable as error:
        trial = Trial(params, "skipped", str(error), met_limit=isinstance(error, OverLimit))
    except (Exception, SystemExit) as error:
        files = {"traceback.txt": traceback.format_exc()}
        trial = Trial(params, "failed", cause(error, method.module.package), files=files)
    trial.curves = fit.curves
    return trial


def _best(trials: Sequence[Trial], higher_is_better: bool) -> Trial:
    """The earliest of equals. Where none has a value, the first that finished, or the first."""
    sign = 1 if higher_is_better else -1
    return max(
        trials, key=lambda t: (t.status == "finished", t.value is not None, sign * (t.value or 0))
    )


def _shortfall(trials: Sequence[Trial]) -> str:
    """What a reader should know of the trials without a value."""
    if not (lost := [trial.reason for trial in trials if trial.value is None]):
        return ""
    cause = lost[0].partition("\n")[0][:300]
    if trials[0].is_hopeless:
        return f"Not tuned, as {cause}"
    return f"{len(lost)} of {len(trials)} trials gave no score. The first: {cause}"


class Criterion:
    """A label-free metric on the `rows` of the views.

    It judges only sound partitions into `n_clusters`. Its values for different numbers of clusters
    cannot be compared, and one large cluster beside a few outliers often has the best of all.
    """

    def __init__(self, metric: MetricEntry, Xs: Views, rows: np.ndarray, n_clusters: int) -> None:
        self._metric, self._Xs, self._rows, self._n_clusters = metric, Xs, rows, n_clusters
        self._known: dict[str, float] = {}

    def judge(self, trial: Trial) -> Trial:
        """Give a finished trial its value, or else the reason why it has none."""
        if trial.labels is None:
            return trial
        try:
            trial.value = self._value(trial.labels[self._rows])
        except Unsuitable as error:
            trial.reason = f"{self._metric.name} is undefined: {error}"
            trial.met_limit = isinstance(error, OverLimit)
            trial.is_hopeless = not self._is_defined()
        except Exception as error:
            trial.reason = f"{self._metric.name} raised {type(error).__name__}: {error}"
        if not (trial.is_hopeless or trial.met_limit):
            self._reject_unsound(trial, np.unique(trial.labels[self._rows], return_counts=True)[1])
        return trial

    def _reject_unsound(self, trial: Trial, sizes: np.ndarray) -> None:
        if len(sizes) != self._n_clusters:
            trial.reason = f"it found {len(sizes)} clusters, not {self._n_clusters}."
        elif sizes.max() >= LUMPED * sizes.sum():
            trial.reason = "it put nearly all samples in one cluster."
        else:
            return
        trial.value, trial.miss = None, abs(math.log(len(sizes) / self._n_clusters))

    def _value(self, labels: np.ndarray) -> float:
        # Numbered by first appearance, so that equal partitions tie exactly.
        _, first, members = np.unique(labels, return_index=True, return_inverse=True)
        labels = first.argsort().argsort()[members]
        if (key := digest(labels)) not in self._known:
            Xs = dense_views([X[self._rows] for X in self._Xs])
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


class _Sampler:
    """Optuna's tree-structured Parzen estimator. It sees a list as the places of its values."""

    def __init__(self, space: Mapping[str, Axis], higher_is_better: bool, seed: int) -> None:
        import optuna

        self._sign = 1 if higher_is_better else -1
        self._space, self._tried = space, list[dict[str, Any]]()
        self._distributions = {name: _distribution(axis) for name, axis in space.items()}
        self._model = optuna.samplers.TPESampler(seed=seed, n_startup_trials=_RANDOM_TRIALS)
        self._random = optuna.samplers.RandomSampler(seed_from(seed))
        self._study = optuna.create_study(direction="maximize" if higher_is_better else "minimize")

    @property
    def is_exhausted(self) -> bool:
        return len(self._tried) >= n_points(self._space)

    def start_from(self, params: Mapping[str, Any], trial: Trial) -> None:
        """Defaults that lie outside the space teach the model nothing."""
        point = {name: _place(params.get(name), axis) for name, axis in self._space.items()}
        if None in point.values():
            return
        self._tried.append(point)
        self._study.enqueue_trial(point)
        self._asked = self._study.ask(self._distributions)
        self.tell(trial)

    def ask(self) -> dict[str, Any]:
        from optuna.trial import TrialState

        self._study.sampler = self._model
        self._asked = self._study.ask(self._distributions)
        while self._asked.params in self._tried:  # the model would mostly suggest it again
            self._study.tell(self._asked, state=TrialState.FAIL)  # which it ignores
            self._study.sampler = self._random
            self._asked = self._study.ask(self._distributions)
        self._tried.append(point := self._asked.params)
        return {
            name: axis[point[name]] if isinstance(axis, list) else point[name]
            for name, axis in self._space.items()
        }

    def tell(self, trial: Trial) -> None:
        """The model ranks pruned trials last, and among those the nearest misses first."""
        from optuna.trial import TrialState

        if trial.miss is not None:
            self._asked.report(-self._sign * trial.miss, 0)
        self._study.tell(
            self._asked, trial.value, TrialState.PRUNED if trial.value is None else None
        )


def _distribution(axis: Axis) -> "BaseDistribution":
    from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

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
    import optuna

    usual = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(usual)


def choose_params(
    method: ResolvedMethod, how: Search, Xs: Views, n_clusters: int, seed: int
) -> tuple[dict[str, Any], str]:
    """The best trial's parameters, which are none for the defaults, and a note on failures."""
    everyone, higher = np.ones(Xs[0].shape[0], bool), how.criterion.higher_is_better
    criterion = Criterion(
        how.criterion, Xs, everyone, method.arguments.get("n_clusters", n_clusters)
    )

    def fit_into(variant: ResolvedMethod, fit: Fit) -> None:
        fit.labelings[""], _ = fit_alone(variant, Xs, n_clusters, seed, memory)

    def trial(params: dict[str, Any]) -> Trial:
        return criterion.judge(_attempt(method, params, everyone, fit_into))

    with sharing_work() as memory:
        trials = search(how.tuning, method.record.params, higher, seed, trial)
    return _best(trials, higher).params, _shortfall(trials)


class TrialFiles:
    """The trials of a command's cells. `cell` is the key of the one whose progress is noted.

    So a worker that is stopped within one trial takes the search up after it, and the oracle of a
    tuned method takes the trials that were made for that on the same machine.
    """

    def __init__(self, folder: Path, cell: str) -> None:
        self._folder = folder / "trials"
        self._folder.mkdir(parents=True, exist_ok=True)
        self._progress = self._folder / f"{cell}.running"

    def read(self, key: str) -> Trial | None:
        with suppress(FileNotFoundError):  # written by a worker, in a folder only its user can open
            return joblib.load(self._folder / key)
        return None

    def write(self, key: str, trial: Trial) -> None:
        with replacing(self._folder / key) as partial:
            joblib.dump(trial, partial, compress=True)

    @contextmanager
    def searching(self, search: str) -> Iterator[None]:
        """Wait while another cell makes these trials, so as to read them."""
        try:
            self._progress.write_text(WAITING)
            with FileLock(self._folder / f"{search}.lock"):
                self.note("", "searching")
                yield
        finally:
            self._progress.unlink(missing_ok=True)

    def note(self, trial: str, stage: str) -> None:
        self._progress.write_text(f"{trial} {stage}")

    def progress(self) -> str:
        """It changes with each stage of each trial."""
        with suppress(FileNotFoundError):
            return self._progress.read_text()
        return ""

    def give_up(self, progress: str, outcome: Trial) -> bool:
        """After the cell's process was lost. False if that was not within a trial."""
        self._progress.unlink(missing_ok=True)
        key = progress.partition(" ")[0]
        if key and self.read(key) is None:
            self.write(key, outcome)
        return bool(key)


class TunedCell:
    """A cell of a tuned method: its trials, and the run that the chosen one gives."""

    def __init__(
        self,
        method: ResolvedMethod,
        how: Search,
        cell: Cell,
        draw: Draw,
        shared: SharedWork,
        files: TrialFiles,
    ) -> None:
        self._method, self._tuning, self._metric = method, how.tuning, how.criterion
        given = cell.data_id, method.record.fill, cell.complete_only, cell.n_clusters
        self._key = digest(how.trial_identity, given, cell.random_state)
        self._cell, self._draw, self._shared, self._files = cell, draw, shared, files
        self._training = training = draw.training(cell.complete_only)
        n_clusters = method.arguments.get("n_clusters", cell.n_clusters)
        self._criterion = Criterion(self._metric, draw.dataset.Xs, training, n_clusters)

    def run(self) -> tuple[Run, np.ndarray | None]:
        """The run, without the scores of its labels as yet, and those labels."""
        record, higher = self._method.record, self._metric.higher_is_better
        check_oracle(self._method, self._cell)
        with self._files.searching(self._key), sharing_work():
            trials = search(
                self._tuning, record.params, higher, self._cell.random_state, self._trial
            )
        chosen = _best(trials, higher)
        if chosen.labels is None:
            run = Run(chosen.status, chosen.reason, chosen.met_limit, files=chosen.files)
        else:
            chosen = self._best_by_labels(trials, chosen) if record.oracle else chosen
            run = Run("finished", _shortfall(trials), scores=chosen.figures | _costs(trials))
            if any(trial.met_limit for trial in trials):
                run.met_limit = True
                run.reason = f"{run.reason.rstrip('.')}. The next run repeats the search."
            is_untuned = all(trial.value is None for trial in trials)
            run.chosen = {} if is_untuned and chosen is trials[0] else self._params(chosen)
            run.oracle_choice = f"trial {_number(chosen, trials)}" if record.oracle else ""
        values = [np.nan if trial.value is None else trial.value for trial in trials]
        run.curves = chosen.curves | {f"trials_{self._metric.name}": values}
        run.files = run.files | {TRIALS: self._table(trials, chosen)}
        return run, chosen.labels

    def _trial(self, params: dict[str, Any]) -> Trial:
        key = digest(self._key, params)
        if (trial := self._files.read(key)) is None:
            saved_before = self._shared.seconds_saved
            with Meter() as meter:
                self._files.note(key, "fitting")
                trial = _attempt(self._method, params, self._training, self._fit)
                self._files.note(key, "scoring")
                self._criterion.judge(trial)
            seconds = meter.cpu_seconds + self._shared.seconds_saved - saved_before
            trial.figures |= {"cpu_seconds": seconds, "peak_mb": meter.peak_mb}
            trial.loaded = dict(self._shared.loaded)
            self._files.write(key, trial)
        self._shared.loaded |= trial.loaded | self._shared.loaded
        return replace(trial, params=params)

    def _fit(self, method: ResolvedMethod, fit: Fit) -> None:
        fit_on_draw(method.with_record(oracle=False), self._cell, self._draw, self._shared, fit)

    def _best_by_labels(self, trials: list[Trial], chosen: Trial) -> Trial:
        labelings = {
            str(number): np.where(self._training, trial.labels, -1)
            for number, trial in enumerate(trials)
            if trial.labels is not None and (trial.miss is None or trial is chosen)
        }
        return trials[int(best_of(labelings, self._draw, self._cell.metrics[0]))]

    def _params(self, trial: Trial) -> dict[str, Any]:
        params = self._method.record.params | trial.params
        return {name: params.get(name) for name in self._tuning.space}

    def _table(self, trials: list[Trial], chosen: Trial) -> str:
        header = ["trial", *self._tuning.space, self._metric.name, "chosen", "cpu_seconds"]
        rows = (
            [
                number,
                *map(as_text, self._params(trial).values()),
                trial.value,
                int(trial is chosen and trial.labels is not None),
                round(trial.figures["cpu_seconds"], 3),
                trial.status,
                trial.reason,
            ]
            for number, trial in enumerate(trials)
        )
        return csv_text([*header, "status", "reason"], rows).replace("\r\n", "\n")


def _number(chosen: Trial, trials: list[Trial]) -> int:
    return next(number for number, trial in enumerate(trials) if trial is chosen)


def _costs(trials: list[Trial]) -> dict[str, float]:
    return {
        "cpu_seconds": sum(trial.figures["cpu_seconds"] for trial in trials),
        "peak_mb": max(trial.figures.get("peak_mb", 0) for trial in trials),
    }
