"""An unchanged store is read without MLflow, and any change to it shows at once."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

import mvbench
from mvbench.storage.store import Store


@pytest.fixture
def store(fill, workdir, monkeypatch):
    monkeypatch.setenv("MVBENCH_CACHE", str(workdir / "cache"))
    store = fill(labels=["steady"], rates=[0.2])
    assert len(mvbench.results("study")) == 2
    return store


def test_a_run_with_nothing_to_do_writes_nothing_and_loads_no_mlflow(cli, workdir):
    run = ["run", "--dataset", "synthetic", "--method", "toy.py:Plain", "--repeats", "1", "--debug"]
    first, before = cli(*run), (workdir / "mlflow.db").read_bytes()
    command = [sys.executable, "-X", "importtime", "-m", "mvbench", *run]
    again = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in again.stderr.splitlines()}
    assert imported & {"mlflow", "mvbench.storage.runs"} == {"mvbench.storage.runs"}
    assert again.stdout == first.stdout
    assert (workdir / "mlflow.db").read_bytes() == before


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_what_another_program_changes_shows(store, journal):
    client = store.runs.client
    with closing(sqlite3.connect("mlflow.db")) as held_open:
        held_open.execute(f"PRAGMA journal_mode = {journal}")
        first, second = mvbench.results("study").run_id
        for step, acc in enumerate((0.25, 0.75), 1):
            client.log_metric(first, "acc", acc, step=step)
            assert mvbench.results("study").acc[0] == acc
        client.delete_run(first)
        assert mvbench.results("study").run_id.tolist() == [second]
        client.delete_experiment(store.runs.experiment_id)
        with pytest.raises(mvbench.InputError, match="was deleted"):
            mvbench.results("study")


def test_a_store_that_was_replaced_is_read_anew(store, empty_store):
    shutil.copy2(empty_store, "mlflow.db")
    with pytest.raises(mvbench.InputError, match="Unknown experiment"):
        mvbench.results("study")


def test_a_write_during_a_search_is_not_missed_by_the_next(store):
    first, second = mvbench.results("study").run_id
    store.runs.client.delete_run(first)
    search = store.runs.search()
    next(search)
    store.runs.client.delete_run(second)
    assert second in {run.run_id for run in search}
    assert not Store("study").read().runs


@pytest.mark.parametrize("length", [0, 20, -4])
def test_a_damaged_copy_changes_no_result(store, workdir, length):
    kept = Store("study").read()
    (file,) = workdir.glob("cache/searches/*")
    file.write_bytes(file.read_bytes()[:length])
    assert Store("study").read() == kept
