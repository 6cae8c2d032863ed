"""Running the cells of a plan that the store does not hold yet."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import replace

from rich.console import Console

from mvbench.data.draws import draw
from mvbench.errors import InputError
from mvbench.experiment.plan import Plan
from mvbench.experiment.progress import CellProgress
from mvbench.experiment.recorder import Recorder
from mvbench.fitting.cell import Cell, Outcome
from mvbench.fitting.sample_tables import read_labels
from mvbench.fitting.scoring import score
from mvbench.records import Results, Run
from mvbench.storage.importing import kept_beside, record_imported, require_same_draws
from mvbench.storage.store import Store
from mvbench.workers.local import run_locally
from mvbench.workers.resources import Resources


def is_cached(cell: Cell, contents: Results) -> bool:
    return cell.id in contents.runs and contents.runs[cell.id].settled


def execute(plan: Plan, store: Store, resources: Resources, console: Console) -> None:
    recorder = Recorder(plan, store, console)
    recorder.flush()  # what an earlier command could not send
    with store.exclusive():
        contents = store.read()
        earlier = replace(contents, series=kept_beside(plan.shipped.series, contents))
        require_same_draws(earlier, plan.places.values(), "Run under another --name.")
        store.plan([*plan.series, *plan.shipped.series], contents)
        store.note_datasets(plan.experiment.datasets, plan.unavailable)
        if plan.experiment.description:
            store.overview.describe(plan.experiment.description)
        if n_shipped := len(plan.shipped.series):
            console.print(f"{store.name}: adding {n_shipped} rows of shipped results.")
            record_imported(plan.shipped, store, contents)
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
    with (
        closing(_outcomes(cells, plan, resources)) as outcomes,
        CellProgress([plan.places[cell.id] for cell in cells], console) as progress,
    ):
        for cell, outcome in outcomes:
            recorder.record(cell.id, outcome)
            progress.advance(plan.places[cell.id], outcome)
    recorder.flush()


def _outcomes(
    cells: list[Cell], plan: Plan, resources: Resources
) -> Generator[tuple[Cell, Outcome], None, None]:
    if resources.scheduler is None:
        return run_locally(cells, plan.datasets, resources)
    from mvbench.workers.cluster import run_on_cluster  # Dask is an extra

    return run_on_cluster(cells, plan.datasets, resources)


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
