"""Running the cells of a plan that the store does not hold yet."""

from contextlib import closing

import joblib
from rich.console import Console

from mvbench.data.draws import draw
from mvbench.errors import InputError
from mvbench.experiment.plan import Plan
from mvbench.experiment.progress import CellProgress
from mvbench.fitting.cell import Cell
from mvbench.fitting.pool import run_cells
from mvbench.fitting.sample_tables import read_labels
from mvbench.fitting.scoring import score
from mvbench.tracking.records import Contents, Run
from mvbench.tracking.store import Store


def is_cached(cell: Cell, contents: Contents) -> bool:
    """Failed and timed-out cells are tried again."""
    run = contents.runs.get(cell.id)
    return run is not None and run.status in ("finished", "skipped")


def execute(
    plan: Plan, store: Store, jobs: int | None, timeout: float | None, console: Console
) -> None:
    contents = store.read()
    store.plan(plan.series, contents)
    if plan.experiment.description:
        store.overview.describe(plan.experiment.description)
    cells = [
        cell
        for cell in plan.cells.values()
        if not is_cached(cell, contents)
        or not _score_anew(cell, contents.runs[cell.id], plan, store)
    ]
    n_cached = len(plan.cells) - len(cells)
    console.print(f"{store.name}: {len(cells)} cells to run, {n_cached} cached.")
    if not cells:
        return
    jobs = jobs or joblib.cpu_count(only_physical_cores=True)
    with (
        CellProgress([plan.places[cell.id] for cell in cells], console) as progress,
        closing(run_cells(cells, plan.datasets, jobs, timeout)) as outcomes,
    ):
        for cell, outcome in outcomes:
            store.record(cell.id, plan.places[cell.id], outcome)
            progress.advance(plan.places[cell.id], outcome)


def _score_anew(cell: Cell, run: Run, plan: Plan, store: Store) -> bool:
    """Score metrics added since the run from its stored labels. False if those are gone."""
    added = [metric for metric in cell.metrics if metric.name not in run.metrics]
    if not added or run.status != "finished":
        return True
    if (table := store.artifact(run, "labels.csv")) is None:
        store.discard(run)
        return False
    drawn = draw(plan.datasets[cell.dataset_id], cell.recipe).keep(cell.views)
    try:
        scores = score(drawn, read_labels(table, drawn), added)
    except Exception as error:
        raise InputError(f"A new metric raised {type(error).__name__}: {error}") from error
    store.add_scores(run, [metric.name for metric in added], scores)
    return True
