"""Parameter grids, and the row that picks the best setting."""

import json
from statistics import fmean

import pytest

import mvbench
from mvbench.analysis.rows import with_picks
from mvbench.experiment.plan import make_plan
from mvbench.experiment.spec import define
from mvbench.records import FULL, Run
from mvbench.storage.store import Store

BASE = {"datasets": ["synthetic"], "rates": [0.5], "repeats": 2, "seed": 1000}


def planned(*methods, **settings):
    return make_plan(define(None, BASE | {"methods": list(methods)} | settings))


def kmeans(**keys):
    return {"name": "kmeans", "grid": {"n_init": [1, 10], "n_clusters": [2, 4]}} | keys


def titles(plan):
    return [series.method.title for series in plan.series]


def test_each_setting_is_a_row_with_the_cells_it_would_have_alone():
    plan = planned(kmeans())
    assert titles(plan) == [f"kmeans [n_clusters={k}, n_init={n}]" for n in (1, 10) for k in (2, 4)]
    alone = planned({"name": "kmeans", "params": {"n_init": 1, "n_clusters": 4}})
    assert plan.series[1].arms == alone.series[0].arms
    assert len(plan.cells) == 8


def test_a_label_does_not_hide_the_setting():
    plan = planned(kmeans(label="mine", grid={"n_init": [1, 2]}, pick="nmi"))
    assert titles(plan) == [
        "mine [n_init=1]",
        "mine [n_init=2]",
        "mine [best of 2 by nmi] (oracle)",
    ]


def test_set_narrows_a_grid_and_its_pick_is_another_row():
    plan = planned(kmeans(pick="acc"), set={"kmeans": {"n_init": 10}})
    assert titles(plan)[:2] == titles(planned(kmeans()))[2:]
    assert titles(plan)[2:] == ["kmeans [n_init=10, best of 2 by acc] (oracle)"]


def test_a_setting_that_is_also_listed_alone_is_one_row_of_the_grid():
    plan = planned({"name": "kmeans", "params": {"n_init": 1}}, kmeans(grid={"n_init": [1, 2]}))
    assert [series.method.grid for series in plan.series] == [{"n_init": 1}, {"n_init": 2}]


@pytest.mark.parametrize(
    ("methods", "words"),
    [
        ([kmeans(grid={name: list(range(1000)) for name in "abcd"})], "2,000,000,000,000 cells"),
        ([kmeans(grid={"n_init": range(10**30)})], "more than 100,000 values"),
        ([kmeans(grid={"n_init": []})], "one or more values"),
        ([kmeans(grid={"n_init": 3})], "list of one or more"),
        ([kmeans(grid=[1, 2])], "should be a table"),
        ([kmeans(grid={"n_inti": [1, 2]})], "Did you mean 'n_init'"),
        ([kmeans(grid={"n_init": [1, "many"]})], "n_init must be a whole number"),
        ([kmeans(grid={"n_init": [1, 1]})], "twice"),
        ([kmeans(grid={"fill": ["mean", "zero"]})], "cannot vary fill"),
        ([kmeans(params={"n_init": 1})], "both params and grid"),
        ([kmeans(pick="ac")], "Did you mean 'acc'"),
        ([{"name": "kmeans", "pick": "acc"}], "no grid"),
        ([kmeans(grid={"n_init": n}, pick="acc") for n in ([1, 2], [3, 4])], "Give each grid"),
    ],
)
def test_a_bad_grid_is_refused_before_any_work(methods, words):
    with pytest.raises(mvbench.InputError, match=words):
        planned(*methods)


def picked(metric, *scores):
    """The pick among settings with these scores by repeat. None has not run; "x" has failed."""
    plan = planned(kmeans(grid={"n_init": [1, 2, 3]}, pick=metric))
    runs = {
        cell: Run("failed") if value == "x" else Run("finished", scores={metric: value})
        for series, values in zip(plan.series, scores, strict=False)
        for cell, value in zip(series.arms[FULL].cells, values, strict=True)
        if value is not None
    }
    pick = with_picks([series.with_runs(runs) for series in plan.series])[-1]
    shown = [run and run.scores.get(metric) for run in pick.full.runs]
    return pick.method.grid.get("n_init"), shown


@pytest.mark.parametrize(
    ("metric", "scores", "expected"),
    [
        ("acc", [(0.9, 0.1), (0.6, 0.6), (0.2, 0.8)], (2, [0.6, 0.6])),  # not the best of each
        ("davies-bouldin", [(3, 3), (2, 2), (1, 1)], (3, [1, 1])),
        ("acc", [(0.5, 0.5), (0.5, 0.5), (0.1, 0.1)], (1, [0.5, 0.5])),
        ("acc", [(0.9, "x"), (0.5, 0.5), ("x", "x")], (2, [0.5, 0.5])),
        ("acc", [(0.5, 1.0), (0.6, 0.1), (0.4, None)], (2, [0.6, None])),
        ("acc", [(0.5, 0.5), (0.6, 0.6), (None, None)], (None, [None, None])),
        ("acc", [("x", "x")] * 3, (None, [None, None])),
    ],
)
def test_the_choice(metric, scores, expected):
    assert picked(metric, *scores) == expected


def test_a_pick_reaches_the_tables_and_is_an_oracle_only_with_labels(cli, workdir):
    grid = "name = 'toy.py:Plain', grid = {n_clusters = [2, 4, 9]}"
    (workdir / "g.toml").write_text(
        "datasets = ['synthetic']\nrates = [0.5]\nrepeats = 2\nseed = 1000\nsafeness = true\n"
        f"methods = [{{{grid}, pick = 'acc'}}, {{{grid}, pick = 'silhouette'}}]"
    )
    first = cli("run", "g.toml", "--debug")
    assert "12 cells to run" in first.stderr
    rows = [
        r
        for r in json.loads(cli("results", "g", "--format", "json").stdout)
        if r["variant"] == "full"
    ]
    for metric, oracle in (("acc", True), ("silhouette", False)):
        label = f"toy.py:Plain [best of 3 by {metric}]" + " (oracle)" * oracle
        settings = [[r for r in rows if r["label"].endswith(f"={k}]")] for k in (2, 4, 9)]
        best = max(settings, key=lambda runs, metric=metric: fmean(r[metric] for r in runs))
        pick = [row for row in rows if row["label"] == label]
        assert [(r["run_id"], r["params"]) for r in pick] == [
            (r["run_id"], r["params"]) for r in best
        ]
        assert [row["oracle"] for row in pick + best] == [oracle] * 2 + [False] * 2
        assert f"picked n_clusters={best[0]['params']['n_clusters']}." in " ".join(
            first.stdout.split()
        )
        assert label in first.stdout
        for table in (mvbench.report("g"), mvbench.safeness("g")):
            assert set(table[table.label == label].oracle) == {oracle}

    store = Store("g")
    (summary,) = store.runs.client.search_runs([store.runs.experiment_id], "params.oracle = 'true'")
    assert "(oracle)" in summary.info.run_name
    assert summary.data.tags["picked"].startswith("n_clusters=")
    before = {run.info.run_id for run in store.runs.client.search_runs([store.runs.experiment_id])}
    assert "0 cells to run" in cli("run", "g.toml").stderr
    assert {
        run.info.run_id for run in store.runs.client.search_runs([store.runs.experiment_id])
    } == before
