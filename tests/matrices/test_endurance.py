"""Long trials, outside the default tests: `tox -e endurance`."""

import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import mvbench
from mvbench.storage.store import Store
from servers import has_ended, running, wait_for

pytestmark = pytest.mark.endurance

ROOT = Path(__file__).parents[2]


def labels(name):
    store = Store(name)
    return {cell: store.artifact(run, "labels.csv") for cell, run in store.read().runs.items()}


def test_twenty_kills_and_a_clean_run_equal_an_undisturbed_run(workdir):
    run = ["-m", "mvbench", "run", "--dataset", "synthetic", "--rate", "0.5", "--seed", "1000"]
    run += ["--method", "kmeans", "--method", "toy.py:Unseeded", "--repeats", "100", "--jobs", "2"]
    rng = random.Random(0)
    for _ in range(20):
        with running(*run, stderr=subprocess.PIPE, text=True) as command:
            # After the plan or the first result, so that the kill meets work and not imports.
            awaited = rng.choice(["cells to run", "left]", "left]", "left]"])
            assert any(awaited in line for line in command.stderr)
            time.sleep(rng.uniform(0, 0.3))
            family = psutil.Process(command.pid).children(recursive=True)
            command.send_signal(rng.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM]))
            assert command.wait() != 0
            wait_for(lambda: all(map(has_ended, family)))  # noqa: B023
    assert 0 < len(mvbench.results("default")) < 200
    for name in ("default", "undisturbed"):
        subprocess.run([sys.executable, *run, "--name", name], check=True, capture_output=True)
    expected = labels("undisturbed")
    assert len(expected) == 200
    assert None not in expected.values()
    assert labels("default") == expected
    store = Store("default")
    runs = store.runs.client.search_runs([store.runs.experiment_id])
    assert {run.info.status for run in runs} == {"FINISHED"}
    assert sum("mvbench.cell" in run.data.tags for run in runs) == 200


def test_tox_in_a_fresh_clone_gives_exactly_the_planned_runs_ten_times(tmp_path, monkeypatch):
    """The first trial installs the runtime, and the others keep that alone."""
    subprocess.run(["git", "clone", "-q", ROOT, tmp_path / "clone"], check=True)
    monkeypatch.chdir(tmp_path / "clone")
    Path("experiments").mkdir(exist_ok=True)
    Path("experiments/trial.toml").write_text(
        'datasets = ["digit", "synthetic"]\nmethods = ["bsv", "kmeans", "cca", "os-lf-imvc"]\n'
        "views = [2]\nrates = [0.5]\nrepeats = 2\nseed = 1000"
    )
    for trial in range(10):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/{trial}/mlflow.db")
        for folder in Path(".tox").glob("trial-*"):
            shutil.rmtree(folder)
        cells = ["-f", "trial", "digit", "-f", "trial", "synthetic"]
        subprocess.run([sys.executable, "-m", "tox", "p", "-p", "8", *cells], check=True)
        assert mvbench.results("trial").status.tolist() == ["finished"] * 16
        store = Store("trial")
        runs = store.runs.client.search_runs([store.runs.experiment_id])
        assert sum("mvbench.cell" in run.data.tags for run in runs) == 16
