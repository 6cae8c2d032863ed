"""From `--diagnostics` to the figures, through a real store."""

import io
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mvbench
from mvbench.experiment.plan import make_plan
from mvbench.experiment.spec import define
from mvbench.records import FULL, Results, Run
from mvbench.reporting.diagnostics import diagnostic_figures, grids_of, sensitivity_map
from mvbench.reporting.style import rendered
from mvbench.storage.store import Store

FILE = Path(__file__).with_name("snapshot_methods.py")
BASE = {"datasets": ["synthetic"], "rates": [0.5], "repeats": 2, "seed": 1000}


def planned(*methods, **settings):
    return make_plan(define(None, BASE | {"methods": list(methods)} | settings))


def test_diagnostics_add_one_fit_and_change_no_ordinary_cell():
    methods = f"{FILE}:Learns", "kmeans", {"name": f"{FILE}:Learns", "grid": {"a": [2, 3]}}
    plain, asked = planned(*methods), planned(*methods, diagnostics=True)
    (added,) = asked.cells.keys() - plain.cells.keys()
    assert [series.diagnostics for series in asked.series] == [added, None, None, None]
    assert [series.arms for series in asked.series] == [series.arms for series in plain.series]
    assert not asked.notes
    assert "n_snapshots" in planned("kmeans", diagnostics=True).notes[0]


def test_the_registered_experiment_plans_a_recorded_fit_and_a_grid():
    plan = make_plan(define("dsimvc-diagnostics", {}))
    assert sum(cell.diagnosed for cell in plan.cells.values()) == 1
    assert sum(len(series.method.grid) == 2 for series in plan.series) == 9


def test_from_the_flag_to_the_figures(cli, workdir):
    shutil.copy(FILE, workdir / "m.py")
    flags = ["run", "--dataset", "synthetic", "--rate", 0.5, "--repeats", 1, "--seed", 1000]
    flags += ["--method", "m.py:Learns", "--method", "m.py:Garbles", "--debug"]
    result = cli(*flags, "--diagnostics")
    assert result.returncode == 1
    assert re.search(r'Garbles diagnostics: .*failed .*"labels" of a snapshot', result.stderr)
    rows = mvbench.results("default")
    assert rows.status.tolist() == ["finished"] * 2
    assert "1 cell to run, 3 cached" in cli(*flags, "--diagnostics", "--dry-run").stdout
    assert cli(*flags).returncode == 0  # and the diagnostics are not forgotten

    store = Store("default")
    contents = store.read()
    figures = diagnostic_figures(store, contents)
    kinds = ["convergence", "consistency", "weights", "tsne"]
    assert list(figures) == [f"{kind}-m-py-learns-synthetic-50" for kind in kinds]
    objective, scores = next(iter(figures.values())).axes
    assert [line.get_ydata().tolist() for line in objective.lines] == [[4, 3, 2, 1]]
    assert scores.lines[0].get_xydata()[-1] == pytest.approx([4, 100 * rows.acc[0]])
    assert all(rendered(figure, "pdf").startswith(b"%PDF") for figure in figures.values())
    run = contents.runs[contents.series[0].diagnostics]
    logged = store.runs.client.get_metric_history(run.run_id, "curve/snapshots/consistency")
    assert [(point.step, point.value == 1) for point in logged] == [(0, False), (4, True)]


def scored(grid, accuracy):
    plan = planned({"name": f"{FILE}:Learns", "label": "m", "grid": grid})
    runs = {
        cell: Run("finished", scores={"acc": value})
        for series in plan.series
        for repeat, cell in enumerate(series.arms[FULL].cells)
        if (value := accuracy(repeat, **series.method.grid)) is not None
    }
    return Results("grid", [series.with_runs(runs) for series in plan.series])


def test_the_map_puts_each_mean_in_its_place_and_marks_what_is_missing():
    table = {(10, "$x$"): (0.1, 0.3), (10, "y"): (0.5, None), (2, "$x$"): (0.7, 0.7)}
    grid = {"a": [10, 2], "b": ["$x$", "y"]}
    (found,) = grids_of(scored(grid, lambda r, a, b: table.get((a, b), [None] * 2)[r]), 2)
    panel = sensitivity_map(found).axes[0]
    assert [tick.get_text() for tick in panel.get_yticklabels()] == ["2", "10"]
    np.testing.assert_allclose(panel.images[0].get_array().filled(-1), [[70, -1], [20, 50]])
    assert [text.get_text() for text in panel.texts] == ["70.0", "none", "20.0", "50.0*"]


@pytest.mark.parametrize(
    ("grid", "n_maps"),
    [
        ({"a": [1, 2]}, 0),
        ({"a": [1, 2], "b": [1, 2], "n_clusters": [3]}, 1),
        ({"a": [1, 2], "b": [1, 2], "n_clusters": [3, 4]}, 0),
    ],
)
def test_a_map_needs_exactly_two_parameters_that_vary(grid, n_maps):
    assert len(grids_of(scored(grid, lambda *_, **__: 0.5), 2)) == n_maps


def test_a_method_with_transform_keeps_its_embedding_and_gets_a_map(workdir):
    data = {"datasets": "synthetic", "set": {"synthetic": {"n_samples": 60}}, "rates": 0.5}
    mvbench.run(**data, methods=["cca", "kmeans"], repeats=1, diagnostics=True, debug=True)
    store = Store("default")
    found = store.read()
    assert [bool(series.diagnostics) for series in found.series] == [True, False]
    kept = pd.read_csv(
        io.StringIO(store.artifact(found.runs[found.series[0].diagnostics], "embedding.csv"))
    )
    whole = mvbench.load_dataset("synthetic", n_samples=60)
    assert kept.row.tolist() == list(range(60))
    points = kept.filter(regex="^x").to_numpy()
    distances = np.linalg.norm(points[:, None] - points, axis=2) + np.diag([np.inf] * 60)
    assert (whole.classes[distances.argmin(axis=1)] == whole.classes).mean() > 0.8
    assert list(diagnostic_figures(store, found)) == ["tsne-cca-synthetic-50"]
