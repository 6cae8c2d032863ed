"""The diagnostic figures that an experiment has the data for."""

from collections.abc import Iterator

from matplotlib.figure import Figure

from mvbench.fitting.diagnosis import FILE, Diagnosis
from mvbench.records import Results, Series
from mvbench.reporting.diagnostics.sensitivity import sensitivity_map
from mvbench.reporting.diagnostics.training import training_figures
from mvbench.reporting.document import slug
from mvbench.reporting.grids import grids_of
from mvbench.storage.store import Store


def diagnostic_figures(store: Store, results: Results) -> dict[str, Figure]:
    """By a name that is safe for a file, without a suffix. Empty if there is nothing to draw."""
    figures: dict[str, Figure] = {}
    for kind, series, figure in _figures(store, results):
        setting = series.setting
        rate = "" if setting.rate is None else f"{100 * setting.rate:g}"
        words = f"{kind} {series.method.name[-40:]} {setting.dataset[-40:]} {rate}"
        figures[slug(words, figures)] = figure
    return figures


def _figures(store: Store, results: Results) -> Iterator[tuple[str, Series, Figure]]:
    for series in results.series:
        run = results.runs.get(series.diagnostics or "")
        if run and run.status == "finished" and (text := store.artifact(run, FILE)):
            drawn = training_figures(Diagnosis.model_validate_json(text), series.title)
            yield from ((kind, series, figure) for kind, figure in drawn.items())
    for grid in grids_of(results, 2):
        yield "sensitivity", grid.points[0], sensitivity_map(grid)
