"""Running the cells of a plan that the store does not hold yet."""

from contextlib import closing, suppress
from dataclasses import replace

import numpy as np
from rich.console import Console

from mvbench.data.draws import Draw, draw
from mvbench.errors import InputError
from mvbench.experiment.plan import Plan
from mvbench.experiment.progress import CellProgress
from mvbench.experiment.recorder import Recorder
from mvbench.experiment.schedule import Schedule, make_schedule
from mvbench.fitting.cell import Cell
from mvbench.fitting.sample_tables import LABELS, read_labels
from mvbench.fitting.scoring import score
from mvbench.records import MEAN_CLUSTER, Run
from mvbench.storage.exports import kept_beside, require_same_draws
from mvbench.storage.store import Store
from mvbench.workers.executors import executor_for
from mvbench.workers.resources import Resources


def execute(plan: Plan, store: Store, resources: Resources, console: Console) -> int:
    """The number of its cells that failed or timed out."""
    store.relocate()
    recorder = Recorder(store, console)
    if recorder.waiting:  # what an earlier command could not send
        store.check_writable()
        recorder.flush()
    schedule = _save_plan(plan, store)
    if plan.shipped:
        console.print(f"{store.name}: {len(plan.shipped)} rows of shipped results added.")
    to_refit = {
        key: run
        for key, run in schedule.cached.items()
        if not _score_anew(plan.cells[key], run, plan, store)
    }
    if to_refit:
        store.check_writable()
        console.print(
            f"A new metric needs the labels of {len(to_refit)} cells, which are gone from the "
            "store's artifacts. They are fitted again.",
            soft_wrap=True,
        )
    cells = [c for key, c in plan.cells.items() if key not in schedule.cached or key in to_refit]
    n_cached, n_failed = len(plan.cells) - len(cells), 0
    console.print(f"{store.name}: {len(cells)} cells to run, {n_cached} cached.")
    if not cells:
        return 0
    positions = [plan.positions[cell.key] for cell in cells]
    with (
        closing(executor_for(resources)(cells, plan.datasets, resources)) as runs,
        CellProgress(positions, console, bar=not resources.in_process) as progress,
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
            )
            recorder.record(position, run)
            if cell.key in to_refit and run.settled:
                store.discard(to_refit[cell.key])
            n_failed += not run.settled
            progress.advance(position, run)
    recorder.flush()
    return n_failed


def _save_plan(plan: Plan, store: Store) -> Schedule:
    with store.exclusive():
        stored = store.read()
        imported = [s for s in kept_beside(plan.shipped, stored.series) if s.method.imported]
        require_same_draws(imported, plan.positions.values(), "Run under another --name.")
        schedule = make_schedule(plan, stored)
        if len(schedule.cached) < len(plan.cells):
            store.check_writable()
        for run in schedule.adopted:
            store.add_cache_key(run)
        store.save([*schedule.series, *plan.shipped])
        store.note_datasets(plan.experiment.datasets, plan.unavailable)
    return schedule


def _score_anew(cell: Cell, run: Run, plan: Plan, store: Store) -> bool:
    """Add the scores that the run lacks, from its stored labels. False if a new metric cannot."""
    added = [metric for metric in cell.metrics if metric.name not in run.metrics]
    is_from_version_1 = MEAN_CLUSTER not in run.scores
    if not (added or is_from_version_1) or run.status != "finished":
        return True
    drawn = draw(plan.datasets[cell.dataset_id], cell.draw).keep(cell.views)
    if (labels := _stored_labels(run, drawn, store)) is None:
        return not added
    try:
        scores = score(drawn, labels, cell.metrics if is_from_version_1 else added)
    except Exception as error:
        raise InputError(f"A new metric raised {type(error).__name__}: {error}") from error
    new = {name: value for name, value in scores.values.items() if name not in run.scores}
    store.add_scores(run, [metric.name for metric in added], new, scores.reason)
    return True


def _stored_labels(run: Run, drawn: Draw, store: Store) -> np.ndarray | None:
    if (table := store.artifact(run, LABELS)) is not None:
        with suppress(ValueError, KeyError):  # a file that was cut short
            return read_labels(table, drawn)
    return None
