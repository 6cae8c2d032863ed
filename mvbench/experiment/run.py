"""Running a plan: the cells that the store does not hold yet are fitted, and recorded as they end.

`run_plan` schedules the plan against what is stored, scores runs by any new or edited metric, runs
the rest, and adds repeats in rounds while a verdict is open. `preview_rows` only says what it
would do.
"""

import json
import math
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from statistics import fmean
from typing import Any, Protocol

import numpy as np
from pydantic import TypeAdapter

from mvbench.analysis.rows import as_shown, identifying_fields
from mvbench.analysis.safeness import by_claim, repeats_wanted, safeness_tests
from mvbench.cache.dependencies import DependencyCheck
from mvbench.cache.freshness import (
    MetricCheck,
    find_runs,
    installed_entry,
    with_outdated_marks,
    with_revision_marks,
)
from mvbench.cache.isolation import PrivateImports, metric_imports
from mvbench.cache.key import by_name
from mvbench.data.dataset import Dataset
from mvbench.data.digests import digest
from mvbench.data.draws import Draw, draw
from mvbench.data.files import cache_folder, replacing
from mvbench.errors import InputError, RunStopped
from mvbench.experiment.plan import Plan, with_repeats
from mvbench.fitting.fit import Cell
from mvbench.fitting.scoring import LABELS, SUFFIXES, read_labels, score
from mvbench.methods.spec import n_points
from mvbench.plugins.catalog import catalog
from mvbench.plugins.entries import MethodEntry, MetricEntry
from mvbench.records import CellPosition, Dependencies, Results, Run, Scoring, Series
from mvbench.stats.paired import MIN_PAIRS, pairs_to_rule_out
from mvbench.storage.exports import kept_beside, require_same_draws, shipped_for
from mvbench.storage.store import Store
from mvbench.workers import Resources
from mvbench.workers.local import Pool, Runs, run_in_process


class Observer(Protocol):
    """It is told what a run does. See `ui/progress.py`."""

    def scheduled(
        self, name: str, n_to_run: int, n_cached: int, n_shipped: int, n_without_labels: int
    ) -> None: ...

    def fitting(
        self, positions: Sequence[CellPosition]
    ) -> AbstractContextManager[Callable[[CellPosition, Run], None]]:
        """It gives the function that is called as each of these cells ends."""

    def store_is_away(self, problem: str, folder: Path) -> None: ...

    def adding_repeats(self, n_rows: int) -> None: ...


def run_plan(plan: Plan, store: Store, resources: Resources, observer: Observer) -> int:
    """The number of cells that failed or timed out."""
    with closing(plan.pool):
        n_failed = _execute(plan, store, resources, observer)
    for more in _further_rounds(plan, store):
        observer.adding_repeats(len(more.series))
        n_failed += _execute(more, store, resources, observer)
    return n_failed


def _execute(plan: Plan, store: Store, resources: Resources, observer: Observer) -> int:
    store.relocate()
    outbox = _Outbox(store, observer)
    if outbox.waiting:  # what an earlier command could not send
        store.check_writable()
        outbox.flush()
    schedule = _save_plan(plan, store)
    to_refit = _score_anew(plan, schedule, store)
    if to_refit:
        store.check_writable()
    cells = [c for key, c in plan.cells.items() if key not in schedule.cached or key in to_refit]
    n_cached, n_failed = len(plan.cells) - len(cells), 0
    observer.scheduled(store.name, len(cells), n_cached, len(plan.shipped), len(to_refit))
    if not cells:
        return 0
    positions, metrics = [plan.positions[cell.key] for cell in cells], MetricCheck()
    with (
        closing(run_cells(cells, plan.datasets, resources, plan.pool)) as runs,
        observer.fitting(positions) as ended,
    ):
        for cell, run in runs:
            position = plan.positions[cell.key]
            run = replace(
                run,
                cell=schedule.cells[cell.key],
                cache_key=cell.key,
                mask_id=position.mask_id,
                data_id=position.data_id,
                metrics=tuple(metric.name for metric in cell.metrics),
                scoring=run.scoring and _defined(run.scoring.loaded, cell.metrics, metrics),
            )
            outbox.record(position, run)
            if cell.key in to_refit and run.settled:
                store.discard(to_refit[cell.key])
            n_failed += not run.settled
            ended(position, run)
    outbox.flush()
    return n_failed


def run_cells(
    cells: Sequence[Cell], datasets: Mapping[str, Dataset], resources: Resources, pool: Pool
) -> Runs:
    """The runs as they end; closing it stops the rest. The datasets go by their ids."""
    if resources.in_process:
        return run_in_process(cells, datasets)
    if resources.scheduler is None:
        return pool.run(cells, datasets, resources)
    from mvbench.workers.cluster import run_on_cluster  # Dask is an extra

    return run_on_cluster(cells, datasets, resources)


def _save_plan(plan: Plan, store: Store) -> "Schedule":
    with store.exclusive():
        stored = store.read()
        imported = [s for s in kept_beside(plan.shipped, stored.series) if s.method.imported]
        require_same_draws(imported, plan.positions.values(), "Run under another --name.")
        schedule = make_schedule(plan, stored)
        if len(schedule.cached) < len(plan.cells):
            store.check_writable()
        store.save([*schedule.series, *plan.shipped])
        store.note_datasets(plan.experiment.datasets, plan.unavailable)
    return schedule


def _score_anew(plan: Plan, schedule: "Schedule", store: Store) -> dict[str, Run]:
    """Apply new and edited metrics to the stored labels of every row in the plan's settings.

    By key, it gives the plan's runs that must be fitted again for that.
    """
    check, imports = MetricCheck(), metric_imports()
    settings = {setting.record.key: setting for setting in plan.settings}
    wanted = {run.cell: plan.cells[key].metrics for key, run in schedule.cached.items()}
    due = {
        run.cell: (series.setting.key, repeat, arm.view_names, series, run)
        for series in schedule.series
        if series.setting.key in settings
        for arm in series.arms.values()
        for repeat, run in enumerate(arm.runs)
        if run and run.status == "finished"
        if not check.holds(run) or {m.name for m in wanted.get(run.cell, ())} - {*run.metrics}
    }

    @lru_cache(maxsize=1)
    def draw_of(key: str, repeat: int) -> Draw:
        return draw(settings[key].loaded.dataset, replace(settings[key].specs[0], repeat=repeat))

    for key, repeat, views, series, run in sorted(due.values(), key=lambda each: each[:2]):
        drawn = draw_of(key, repeat).keep(views)
        if (
            drawn.data_id == run.data_id
            and (labels := _stored_labels(run, drawn, store)) is not None
        ):
            names = dict.fromkeys([*run.metrics, *(m.name for m in wanted.get(run.cell, ()))])
            new = _rescored(replace(run, metrics=tuple(names)), drawn, labels, imports, check)
            # A tuned run's reason also tells of its trials.
            new.reason = (series.method.tuning and run.reason) or new.reason
            store.rescore(run, new)
            del due[run.cell]
    # The scores of a diagnosed cell's snapshots cannot be had from its last labels.
    return {
        key: run
        for key, run in schedule.cached.items()
        if run.cell in due or (plan.cells[key].diagnosed and not check.holds(run))
    }


def _rescored(
    run: Run, drawn: Draw, labels: np.ndarray, imports: PrivateImports, check: MetricCheck
) -> Run:
    """The scores of a metric that is no longer installed stay."""
    metrics = [by_name(m) for name in run.metrics if (m := installed_entry(MetricEntry, name))]
    try:
        with imports.active():
            scores = score(drawn, labels, metrics)
    except Exception as error:
        raise InputError(f"A metric raised {type(error).__name__}: {error}") from error
    renewed = {metric.name + suffix for metric in metrics for suffix in SUFFIXES}
    kept = {name: value for name, value in run.scores.items() if name not in renewed}
    scoring = _defined(imports.dependencies, metrics, check)
    return replace(run, scores=scores.values | kept, reason=scores.reason, scoring=scoring)


def _defined(loaded: Dependencies, metrics: Sequence[MetricEntry], check: MetricCheck) -> Scoring:
    return Scoring(
        definitions={m.name: check.definition(m.name) or "" for m in metrics}, loaded=loaded
    )


def _stored_labels(run: Run, drawn: Draw, store: Store) -> np.ndarray | None:
    if (table := store.artifact(run, LABELS)) is not None:
        with suppress(ValueError, KeyError):  # a file that was cut short
            return read_labels(table, drawn)
    return None


@dataclass(frozen=True)
class Schedule:
    series: list[Series]  # the experiment's own, as they are to be stored
    cells: dict[str, str]  # for each key of the plan, its cell in the store
    cached: dict[str, Run]  # by key


def make_schedule(plan: Plan, stored: Results) -> Schedule:
    check = DependencyCheck()
    roots = {module: module.root for module in {method.module for method in plan.methods}}
    by_cell = {key: roots[cell.module] for key, cell in plan.cells.items()}
    cached, cells = find_runs(by_cell, stored.runs.values(), check)
    by_key = {series.key: series for series in stored.own.series}
    for series in plan.series:
        by_key[series.key] = _succeeding(_in_store(series, cells), by_key.get(series.key))
    merged = (series.with_runs(stored.runs) for series in by_key.values())
    return Schedule(reassessed(merged, plan, check), cells, cached)


def reassessed(
    stored: Iterable[Series], plan: Plan, check: DependencyCheck | None = None
) -> list[Series]:
    """The stored rows, each with the reasons why it is outdated beside this plan."""
    modules = {method.record.origin: method.module for method in plan.methods}
    roots = {origin: module.root for origin, module in modules.items()}
    return with_outdated_marks(stored, plan.series, roots, check or DependencyCheck())


def _succeeding(series: Series, earlier: Series | None) -> Series:
    """The new plan, without losing what an earlier one for the same method and data holds.

    A narrower command hides no finished repeat; an edited method or dataset starts afresh.
    """
    if earlier is None or any(
        a != b for a, b in zip(series.full.cells, earlier.full.cells, strict=False)
    ):
        return series
    arms = earlier.arms | {
        name: arm
        for name, arm in series.arms.items()
        if name not in earlier.arms or arm.cells != earlier.arms[name].cells[: len(arm.cells)]
    }
    margin_moved = earlier.claims and series.claims and series.margin != earlier.margin
    # Once a row could have been called safe, to add repeats is to test it again.
    was_tested = bool(earlier.claims) and earlier.repeats >= pairs_to_rule_out(0)
    again = series.repeats if was_tested and series.repeats > earlier.repeats else 0
    most = max(series.max_repeats or 0, earlier.max_repeats or 0, again) or None
    turns_sequential = bool(most) and not earlier.sequential
    update = {
        "arms": arms,
        "metrics": earlier.metrics | series.metrics,
        "claims": list(dict.fromkeys(earlier.claims + series.claims)),
        "margin": series.margin if series.claims else earlier.margin,
        "first_margin": earlier.original_margin if margin_moved else earlier.first_margin,
        "label_free": list(dict.fromkeys(earlier.label_free + series.label_free)),
        "scales": earlier.scales | series.scales,
        "same_draw_as": series.same_draw_as + earlier.same_draw_as[len(series.same_draw_as) :],
        "max_repeats": most,
        "after_fixed_test": earlier.after_fixed_test or (was_tested and turns_sequential),
        "first_repeats": earlier.first_repeats,
        "diagnostics": series.diagnostics or earlier.diagnostics,
    }
    grid = series.method.grid or earlier.method.grid
    untuned = series.method.untuned or earlier.method.untuned
    return series.model_copy(update=update).with_method(grid=grid, untuned=untuned)


def _in_store(series: Series, cells: Mapping[str, str]) -> Series:
    arms = {
        name: arm.model_copy(update={"cells": [cells[key] for key in arm.cells]})
        for name, arm in series.arms.items()
    }
    diagnostics = series.diagnostics and cells[series.diagnostics]
    return series.model_copy(update={"arms": arms, "diagnostics": diagnostics})


GROWTH = 1.25  # each round reads the store and starts workers, so rounds grow with the repeats


def _further_rounds(plan: Plan, store: Store) -> Iterator[Plan]:
    """Each plan must have been executed before the next one is asked for."""
    if (most := plan.experiment.max_repeats) is None:
        return
    done = {s.key: plan.experiment.repeats for s in plan.series if not s.method.pick}
    keys = {series.key for series in plan.series}
    while True:
        if not (wanted := _wanted(as_shown(store.read()).own, keys, plan, done, most)):
            return
        plan = with_repeats(plan, wanted)
        done |= wanted
        yield plan


def _wanted(
    stored: Results, keys: set[str], plan: Plan, done: dict[str, int], most: int
) -> dict[str, int]:
    """The repeats of each series that needs more. One with a failed cell gets none."""
    sound = {s.key: s for s in stored.series if s.key in done and _has_settled(s, done[s.key])}
    # An earlier command may have got further, or have been stopped within a round.
    counts = {key: min(series.repeats, most) for key, series in sound.items()}
    if all(count <= done[key] for key, count in counts.items()):
        for headline, others in by_claim(safeness_tests(stored, jointly=True)):
            series, least = headline.series, repeats_wanted(headline, others)
            if least and series.key in keys and headline.claim in plan.claims:
                grown = max(least, MIN_PAIRS, math.ceil(GROWTH * series.repeats))
                count = min(most, least if headline.verdict == "likely safe" else grown)
                for key in sound.keys() & (series.candidates or [series.key]):
                    counts[key] = max(counts[key], count)
    return {key: count for key, count in counts.items() if count > done[key]}


def _has_settled(series: Series, repeats: int) -> bool:
    runs = (run for arm in series.arms.values() for run in arm.runs[:repeats])
    return all(run is None or run.settled for run in runs)


def preview_rows(plan: Plan, stored: Results) -> list[dict[str, Any]]:
    """A cell's estimate is the mean cost of the method's earlier runs on the same dataset.

    One's own runs count before imported ones, and those before the shipped ones.
    """
    plan.pool.close()
    estimates = _mean_costs(stored.series) | _mean_costs(stored.own.series)
    lacking = (series for series in plan.series if _kind(series) not in estimates)
    if any(catalog().has(MethodEntry, series.method.origin) for series in lacking):
        current = (s for s in with_revision_marks(shipped_for(None)) if not s.method.differs_in)
        estimates = _mean_costs(current) | estimates
    cached = make_schedule(plan, stored).cached
    rows, of_arm = [], {}
    for key, position in plan.positions.items():
        series, arm = position.series, (id(position.series), position.views_of)
        if arm not in of_arm:  # the same for all its repeats
            of_arm[arm] = (
                identifying_fields(series, position.views_of),
                _estimate(series, estimates),
            )
        fields, seconds = of_arm[arm]
        cell = {"variant": position.arm, "repeat": position.repeat, "mask_id": position.mask_id}
        rows.append(fields | cell | {"cached": key in cached, "estimated_cpu_seconds": seconds})
    return rows


def _mean_costs(all_series: Iterable[Series]) -> dict[tuple[str, str], float]:
    costs: dict[tuple[str, str], list[float]] = defaultdict(list)
    for series in all_series:
        for arm in series.arms.values():
            costs[_kind(series)] += arm.values("cpu_seconds")
    return {kind: fmean(seconds) for kind, seconds in costs.items() if seconds}


def _estimate(series: Series, estimates: dict[tuple[str, str], float]) -> float | None:
    """A first search is taken to cost a fit at the defaults for each trial."""
    if not (tuning := series.method.tuning):
        return estimates.get(_kind(series))
    one_fit = estimates.get(_kind(series.with_method(tuning=None, oracle=False)))
    known = estimates.get(_kind(series.with_method(oracle=False)))
    if series.method.oracle and known is None:  # it takes the trials of the tuned row
        return 0.0
    return known or (one_fit and one_fit * min(tuning.trials, n_points(tuning.space)))


def _kind(series: Series) -> tuple[str, str]:
    """The same for an imported row, and under a label."""
    method = series.method
    plain = {"name": method.origin or method.name, "labelled": False, "per_dataset": False}
    return series.with_method(**plain, imported=False).method.key, series.setting.dataset_title


_WAITING = TypeAdapter(tuple[CellPosition, Run])
_RETRY_SECONDS = 30


class _Outbox:
    """What the store does not take waits in a file, for later in this run or for the next."""

    def __init__(self, store: Store, observer: Observer) -> None:
        self._store, self._observer = store, observer
        self._folder = cache_folder() / "unsent-runs" / digest(store.uri, store.name)
        self._next_try = 0.0
        self._problem = ""
        self.waiting = sorted(self._folder.glob("*.json"))

    def record(self, position: CellPosition, run: Run) -> None:
        if time.monotonic() >= self._next_try and self._send(position, run):
            self._send_waiting()
            return
        if not self.waiting:
            self._observer.store_is_away(self._problem, self._folder)
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with replacing(file := self._folder / f"{run.cell}.json") as partial:
                partial.write_text(json.dumps(_WAITING.dump_python((position, run))))
            self.waiting.append(file)
        except OSError as error:
            raise RunStopped(
                f"{self._problem} Nor can results wait in {self._folder}: {error.strerror}."
            ) from None

    def flush(self) -> None:
        """Send all that waits, giving the store MVBENCH_STORE_WAIT seconds to come back."""
        deadline = time.monotonic() + _patience()
        while not self._send_waiting():
            if time.monotonic() >= deadline:
                raise RunStopped(
                    f"{self._problem} The results of {len(self.waiting)} cells wait in "
                    f"{self._folder}."
                )
            time.sleep(2)

    def _send_waiting(self) -> bool:
        while self.waiting:
            file = self.waiting[0]
            if (found := _read(file)) is not None and not self._send(*found):
                return False
            file.unlink(missing_ok=True)
            del self.waiting[0]
        return True

    def _send(self, position: CellPosition, run: Run) -> bool:
        try:
            self._store.record(position, run)
        except InputError as error:
            # Each attempt can take a while, during which no worker gets its next cell.
            self._next_try = time.monotonic() + _RETRY_SECONDS
            self._problem = f"{str(error).rstrip('.')}."
            return False
        return True


def _patience() -> float:
    text = os.environ.get("MVBENCH_STORE_WAIT", "120")
    try:
        return float(text)
    except ValueError:
        raise InputError(f"MVBENCH_STORE_WAIT is a number of seconds, not '{text}'.") from None


def _read(file: Path) -> tuple[CellPosition, Run] | None:
    """None if another command has sent it, or it is damaged; the cell then simply runs again."""
    with suppress(OSError, ValueError):
        return _WAITING.validate_python(json.loads(file.read_text()))
    return None
