"""A bad method costs its own cells, and a stopped command only those in flight."""

import json
import os
import signal
import subprocess
import sys

import psutil
import pytest

import mvbench
from mvbench.storage.store import Store
from servers import has_ended, wait_for

RUN = ["run", "--dataset", "synthetic", "--repeats", "1", "--seed", "1000", "--jobs", "1"]


def methods(*names):
    return [part for name in names for part in ("--method", f"toy.py:{name}")]


def test_each_failure_is_recorded_with_its_cause_and_shown(cli):
    bad = {
        "Raises": ("failed", "RuntimeError: it [bold]broke"),
        "Diverges": ("failed", "loss became nan"),
        "TooFewLabels": ("failed", "(299,) for 300 samples"),
        "Crashes": ("failed", "SIGKILL"),
    }
    result = cli(*RUN, *methods(*bad, "Vandal"), "--format", "json")
    assert result.returncode == 1
    *rows, good = json.loads(result.stdout)  # though the last method prints
    assert good["status"] == "finished"
    report = cli("report", "default").stdout
    for row, (status, reason) in zip(rows, bad.values(), strict=True):
        assert (row["status"], row["acc"]) == (status, None)
        assert reason in row["reason"]
        assert reason in " ".join(report.split())
    store = Store("default")
    failed = next(run for run in store.read().runs.values() if "broke" in run.reason)
    assert "in spoil" in store.artifact(failed, "traceback.txt")
    assert cli(*RUN, *methods("Vandal")).returncode == 0  # the others are not this command's


def test_a_method_that_hangs_is_stopped(cli):
    result = cli(*RUN, *methods("Hangs"), "--timeout", "0.5", "--format", "json")
    assert result.returncode == 1
    assert [row["status"] for row in json.loads(result.stdout)] == ["timeout"]


@pytest.mark.system
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_command_keeps_finished_cells_and_leaves_no_worker(workdir, stop):
    command = [sys.executable, "-m", "mvbench", *RUN, *methods("Plain", "Hangs")]
    # A terminal sends Ctrl-C to the whole group; a background shell would have it ignored.
    options = {
        "process_group": 0,
        "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    }
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as process:
        assert any("finished" in line for line in process.stderr)
        (marker,) = wait_for(lambda: list(workdir.glob("hanging-*")))
        worker = psutil.Process(int(marker.name.split("-")[1]))
        (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
        assert "Traceback" not in process.stderr.read()
    wait_for(lambda: has_ended(worker))
    assert mvbench.results("default").status.tolist() == ["finished"]
    assert mvbench.report("default").note.tolist() == ["", "1 not run yet"]


@pytest.mark.endurance
def test_commands_that_start_together_share_one_new_store(tmp_path):
    command = [sys.executable, "-m", "mvbench", *RUN, "--method", "kmeans"]
    processes = [subprocess.Popen(command, cwd=tmp_path) for _ in range(3)]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert len(mvbench.results("default", tracking_uri=tmp_path / "mlflow.db")) == 1
    store = Store("default", tmp_path / "mlflow.db")
    assert (
        len(store.runs.client.search_runs([store.runs.experiment_id], "tags.status = 'finished'"))
        == 1
    )
