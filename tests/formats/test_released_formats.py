"""What an earlier release wrote must open, whole."""

import json
import lzma
import sqlite3
import tarfile
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import mvbench
from formats.releases import V1, V2, assert_as_then, tables_of
from mvbench import steps
from mvbench.storage.store import Store

NOT_EXPORTED = ["label", "run_id", "imported"]
# `safe` now needs collapses ruled out as well, which takes more repeats than these have.
# `reason` now explains inconclusive verdicts too.
JUDGED_ANEW = ["verdict", "verdict_holm", "repeats_needed", "reason"]
EXPERIMENTS = ["study", "views", "tuned", "edited"]


@pytest.fixture
def first_store(tmp_path):
    with closing(sqlite3.connect(tmp_path / "v1.db")) as database:
        database.executescript(lzma.decompress((V1 / "mlflow.sql.xz").read_bytes()).decode())
    return tmp_path / "v1.db"


def assert_table(now, then, but=()):
    assert_as_then(now, then, [*but, *JUDGED_ANEW])
    if "verdict" in now:
        was = [row[then["columns"].index("verdict")] for row in then["data"]]
        changes = {(old, new) for old, new in zip(was, now.verdict, strict=True) if old != new}
        assert changes == ({("safe", "likely safe")} if "safe" in was else set())
        reasons = [row[then["columns"].index("reason")] for row in then["data"]]
        assert all(old in (None, new) for old, new in zip(reasons, now.reason, strict=True))


def assert_first_tables(store, but=()):
    tables = json.loads(lzma.decompress((V1 / "tables.json.xz").read_bytes()))
    for table in ("results", "safeness"):
        assert_table(getattr(mvbench, table)("sample", tracking_uri=store), tables[table], but)


def test_a_store_of_version_1_gives_the_tables_that_it_gave_then(first_store):
    assert_first_tables(first_store)


def test_an_export_of_version_1_gives_the_tables_of_its_store(workdir):
    mvbench.import_results(V1 / "results.jsonl")
    assert_first_tables("mlflow.db", but=NOT_EXPORTED)


def test_an_experiment_file_draws_the_masks_that_it_drew_then(first_store):
    planned = mvbench.preview(V1 / "experiment.toml", tracking_uri=first_store)
    stored = mvbench.results("sample", tracking_uri=first_store).drop_duplicates("run_id")
    names = ["label", "variant", "repeat", "mask_id"]
    assert sorted(planned[names].values.tolist()) == sorted(stored[names].values.tolist())


def test_a_dataset_file():
    dataset = mvbench.load_dataset(V1 / "study")
    assert (dataset.labels.tolist(), dataset.credit) == (["A", "B", "A"], "Made up")
    expected = [[1.5, 2.5], [0.5, 2.5], [np.nan, np.nan]]
    np.testing.assert_array_equal(dataset.views["second"], expected)


@pytest.fixture
def second_project(tmp_path, monkeypatch):
    with tarfile.open(V2 / "project.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return tables_of(V2)


def test_a_store_of_version_2_gives_the_tables_that_it_gave_then(second_project):
    # mine.py was edited after `tuned` had run, which reading now notices. So it is undone there.
    assert mvbench.results("tuned").outdated.notna().any()
    edited = Path("mine.py").read_text()
    for title, then in second_project.items():
        table, _, name = title.partition(" ")
        undone = edited.replace("[3.0, 1.0]", "[2.0, 1.0]")
        Path("mine.py").write_text(undone if name == "tuned" else edited, newline="\n")
        if table in ("results", "report", "safeness"):
            assert_table(getattr(mvbench, table)(name), then)
    assert_as_then(mvbench.compare("study", "cca"), second_project["compare study"])


def assert_summaries_are_renewed(name, uri):
    """As `mvbench ui` does when it starts."""
    store, before = Store(name, uri), mvbench.results(name, tracking_uri=uri)
    summaries = partial(
        store.runs.client.search_runs, [store.runs.experiment_id], "tags.kind = 'summary'"
    )
    ids = {run.info.run_id for run in summaries()}
    store.runs.client.set_tag(min(ids), "mine", "a note")
    steps.renew_summaries([name], uri)
    tags = {run.info.run_id: run.data.tags for run in summaries()}
    assert (tags.keys(), tags[min(ids)]["mine"]) == (ids, "a note")
    assert all(each["standing"] and all(each.values()) for each in tags.values())
    now = mvbench.safeness(name, tracking_uri=uri).query("headline and claim == 'incomplete'")
    assert sorted(each["verdict.incomplete"] for each in tags.values()) == sorted(now.verdict)
    assert mvbench.results(name, tracking_uri=uri).equals(before)


def test_the_summaries_of_version_1_are_brought_up_to_date_in_place(first_store):
    assert_summaries_are_renewed("sample", first_store)


def test_the_summaries_of_version_2_are_brought_up_to_date_in_place(second_project):
    assert_summaries_are_renewed("study", None)


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_an_export_of_version_2_gives_the_runs_of_its_store(second_project, name):
    imported = mvbench.import_results(f"{name}.jsonl", name="again")
    assert_as_then(imported, second_project[f"results {name}"], but=NOT_EXPORTED)


def test_a_store_of_version_2_takes_further_repeats_on_the_same_masks(second_project):
    stored = mvbench.results("study").query("method == 'cca'")
    more = mvbench.run("study.toml", methods=["cca"], repeats=6, debug=True, progress=False)
    more = more.query("method == 'cca'")
    assert more.repeat.max() == 5
    fields = ["variant", "repeat", "mask_id", "data_id"]
    assert len(more.merge(stored, on=fields)) == len(stored)
