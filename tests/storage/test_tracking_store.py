"""What the store holds for the UI, and that it is read whole."""

import html
import json
import sqlite3
from collections import Counter
from contextlib import closing

import pytest
from hypothesis import given, strategies

from mvbench import InputError
from mvbench.records import Run
from mvbench.storage import runs
from mvbench.storage.encoding import NOTE, cell_points
from mvbench.storage.location import tracking_uri
from mvbench.storage.store import Store
from mvbench.ui.summaries import log_summaries
from mvbench.ui.views import markdown_text


def search(store, query=""):
    return store.runs.client.search_runs([store.runs.experiment_id], query)


def curve(store, method):
    (run,) = search(store, f"tags.kind = 'curve' and params.method = '{method}'")
    history = store.runs.client.get_metric_history(run.info.run_id, "acc_by_rate")
    return {point.step: round(point.value, 6) for point in history}, len(history)


def test_runs_are_named_and_found_by_what_they_are(fill):
    store = fill(safeness=True, repeats=1, description="My words")
    kinds = Counter(run.data.tags["kind"] for run in search(store))
    assert kinds == {"cell": 8, "summary": 4, "curve": 2, "comparison-curve": 2}
    what = "params.dataset = 'synthetic' and params.method = 'harmed' and params.rate = '0.6'"
    (cell,) = search(store, f"{what} and params.variant = 'complete-only'")
    assert cell.info.run_name == "0.6 synthetic 3V #0 complete-only: harmed; samples"
    (summary,) = search(store, f"{what} and tags.kind = 'summary'")
    assert summary.data.metrics["acc_mean"] == pytest.approx(0.6)
    assert summary.data.metrics["complete-only/mean_diff"] == pytest.approx(-0.3)
    assert summary.data.tags["verdict.incomplete"] == "inconclusive"
    assert "-30.00 points" in summary.data.tags[NOTE]
    assert len(search(store, "datasets.name = 'synthetic'")) == kinds.total()

    tags = store.runs.client.get_experiment(store.runs.experiment_id).tags
    assert "My words" in tags[NOTE]
    for view, n_runs in {"verdicts": 4, "means": 4, "curves": 4, "cells": 8}.items():
        assert f"viewStateShareKey={view}" in tags[NOTE]
        state = json.loads(json.loads(tags[f"mlflow.sharedViewState.{view}"])["state"])
        assert len(search(store, state["searchFilter"])) == n_runs


def test_new_results_replace_the_summaries_and_curves(fill):
    assert curve(fill(repeats=1), "harmed") == ({20: 0.8, 60: 0.6}, 2)
    store = fill(rates=[0.2, 0.4], repeats=2)
    assert curve(store, "harmed") == ({20: 0.8005, 40: 0.7005, 60: 0.6}, 3)
    assert len(search(store, "tags.kind = 'summary'")) == 6


def test_publishing_again_replaces_the_report_and_adds_no_run(fill, workdir):
    fill(repeats=1)
    seen = []
    for name in ("old", "new"):
        (workdir / name / "figures").mkdir(parents=True)
        for file in ("report.html", f"{name}.csv", f"figures/{name}.png"):
            (workdir / name / file).write_text(name)
        store = Store("study")
        log_summaries(store, store.read(), workdir / name)
        seen.append(
            {
                run.info.run_id
                for run in store.runs.client.search_runs([store.runs.experiment_id], "", 3)
            }
        )
    assert seen[0] == seen[1]  # in the bin too
    (report,) = search(store, "tags.kind = 'report'")
    (folder,) = (workdir / "mlflow-artifacts").glob(f"*/{report.info.run_id}/artifacts")
    files = {str(p.relative_to(folder)): p.read_text() for p in folder.rglob("*.*")}
    assert files == {"report.html": "new", "new.csv": "new", "figures/new.png": "new"}
    assert report.info.run_id in store.runs.experiment_tags()[NOTE]
    assert all(report.data.tags.values())


def test_quotes_in_names_break_no_search(fill):
    name = "it's \"x\" and `y` = '%"
    fill(name, labels=[name], repeats=1)
    contents = Store(name).read()
    assert [series.method.name for series in contents.series] == [name] * 2
    assert contents.n_waiting == 0


def test_long_curves_are_thinned_and_keep_both_ends():
    curves = {"long": list(range(5000)), "short": [7, 8]}
    points = list(cell_points(Run("finished", curves=curves)))
    assert len(points) == 302
    assert (points[0], points[299]) == (("curve/long", 0, 0), ("curve/long", 4999, 4999))
    assert points[300:] == [("curve/short", 7, 0), ("curve/short", 8, 1)]


@given(strategies.text(strategies.sampled_from("ab <>&*_`[]()\\#!|~;\n")))
def test_text_in_a_description_stays_text(text):
    escaped = markdown_text(text)
    assert not set(escaped) & set("<>*_`[]\\!|~\n")
    assert html.unescape(escaped) == " ".join(text.split())


@pytest.mark.parametrize("in_a_millisecond", [1, 2, 7])
def test_paging_misses_no_run_when_times_tie(fill, workdir, monkeypatch, in_a_millisecond):
    store = fill(labels=["steady"], repeats=3)
    whole = store.read()
    with closing(sqlite3.connect(workdir / "mlflow.db")) as database, database:
        database.execute("UPDATE runs SET start_time = rowid / ?", [in_a_millisecond])
    monkeypatch.setattr(runs, "PAGE_SIZE", 3)
    assert store.read() == whole
    assert len(whole.runs) == 6


def test_paging_misses_no_run_when_another_is_deleted_meanwhile(workdir, monkeypatch):
    monkeypatch.setattr(runs, "PAGE_SIZE", 2)
    store = Store("study", create=True)
    ids = [
        store.runs.client.create_run(store.runs.experiment_id, start).info.run_id
        for start in range(1, 7)
    ]
    found = runs.MlflowRuns("study", store.uri, create=False).search()
    first = next(found).run_id
    store.runs.client.delete_run(first)
    assert [first, *(run.run_id for run in found)] == ids


def test_foreign_runs_are_passed_over_and_a_later_format_is_refused(workdir):
    store = Store("study", create=True)
    run_id = store.runs.client.create_run(
        store.runs.experiment_id, tags={"kind": "summary"}
    ).info.run_id
    store.runs.client.set_terminated(run_id)
    assert store.read().series == []
    store.runs.client.set_tag(run_id, "mvbench.format", "3")
    with pytest.raises(InputError, match="Upgrade mvbench"):
        store.read()


@pytest.mark.usefixtures("empty_store")
def test_a_new_store_is_a_copy_that_knows_no_other_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(runs, "_empty_database", None)  # it was built once, for `empty_store`
    monkeypatch.chdir(tmp_path)
    (default,) = runs.connect(tracking_uri("new.db")).search_experiments()
    assert str(tmp_path) in default.artifact_location


def test_a_new_store_needs_no_cache_folder(tmp_path, monkeypatch):
    (tmp_path / "cache").write_text("a file in its way")
    monkeypatch.setenv("MVBENCH_CACHE", str(tmp_path / "cache"))
    assert Store("study", tmp_path / "new.db", create=True).read().series == []
