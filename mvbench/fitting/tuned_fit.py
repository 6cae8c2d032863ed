"""A cell of a tuned method: its trials, and the run that the chosen one gives."""

from bdb import BdbQuit
from dataclasses import replace
from typing import Any

import numpy as np

from mvbench.cache.recording import Recorder
from mvbench.data.digests import digest
from mvbench.data.draws import Draw
from mvbench.data.files import csv_text
from mvbench.errors import Unsuitable
from mvbench.fitting.cell import Cell
from mvbench.fitting.fit import NO_LABELS, Fit, fit_on_draw
from mvbench.fitting.meter import Meter
from mvbench.fitting.scoring import best_of
from mvbench.fitting.search import Criterion, best_trial, search, shortfall
from mvbench.fitting.shared_work import SharedWork
from mvbench.fitting.trials import Trial, TrialFiles, failed_trial
from mvbench.methods.resolving import ResolvedMethod, Search
from mvbench.methods.trial_cache import sharing_work
from mvbench.plugins.parameters import as_text
from mvbench.records import MEMORY_REMEDY, SEARCH_CUT_SHORT, Run

TRIALS = "trials.csv"


class TunedCell:
    """`training` marks the rows of the draw that the trials learn from, and are judged on."""

    def __init__(
        self,
        method: ResolvedMethod,
        how: Search,
        cell: Cell,
        draw: Draw,
        training: np.ndarray,
        shared: SharedWork,
        files: TrialFiles,
        recorder: Recorder,
    ) -> None:
        self._method, self._tuning, self._metric = method, how.tuning, how.criterion
        given = cell.data_id, method.record.fill, cell.complete_only, cell.n_clusters
        self._key = digest(how.trial_identity, given, cell.random_state)
        self._cell, self._draw, self._training = cell, draw, training
        self._shared, self._files, self._recorder = shared, files, recorder
        self._criterion = Criterion(self._metric, draw.dataset.Xs, training, cell.n_clusters)

    def run(self) -> tuple[Run, np.ndarray | None]:
        """The run, without the scores of its labels as yet, and those labels."""
        record, higher = self._method.record, self._metric.higher_is_better
        if record.oracle and not self._cell.metrics[0].needs_labels:
            raise Unsuitable(NO_LABELS)
        with self._files.searching(self._key), sharing_work():
            trials = search(
                self._tuning, record.params, higher, self._cell.random_state, self._trial
            )
        chosen = best_trial(trials, higher)
        if chosen.labels is None:
            run = Run(chosen.status, chosen.reason, files=chosen.files)
        else:
            chosen = self._best_by_labels(trials) if record.oracle else chosen
            run = Run("finished", _reason(trials), chosen.figures | _costs(trials))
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
                trial = self._fitted(params)
                self._files.note(key, "scoring")
                if trial.labels is not None:
                    self._criterion.judge(trial, trial.labels)
            seconds = meter.cpu_seconds + self._shared.seconds_saved - saved_before
            trial.figures |= {"cpu_seconds": seconds, "peak_mb": meter.peak_mb}
            trial.loaded = dict(self._recorder.states)
            self._files.write(key, trial)
        self._recorder.states |= trial.loaded | self._recorder.states
        return replace(trial, params=params)

    def _fitted(self, params: dict[str, Any]) -> Trial:
        method, fit = self._method.with_arguments(params), Fit(self._training)
        try:
            fit_on_draw(method.with_record(oracle=False), self._cell, self._draw, self._shared, fit)
        except BdbQuit:
            raise
        except (Exception, SystemExit) as error:
            return replace(failed_trial(error, params, method.module.package), curves=fit.curves)
        return Trial(params, labels=fit.labelings[""], curves=fit.curves, figures=fit.figures)

    def _best_by_labels(self, trials: list[Trial]) -> Trial:
        labelings = {
            str(number): np.where(self._training, trial.labels, -1)
            for number, trial in enumerate(trials)
            if trial.labels is not None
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


def _reason(trials: list[Trial]) -> str:
    met_limit = any(trial.was_stopped or trial.reason.endswith(MEMORY_REMEDY) for trial in trials)
    return (
        f"{shortfall(trials).rstrip('.')}. {SEARCH_CUT_SHORT}" if met_limit else shortfall(trials)
    )
