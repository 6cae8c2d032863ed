"""A store that is away, full, or left half-written."""

import resource
import subprocess
import sys

import pytest

import mvbench
from mvbench.storage.store import Store
from mvbench.ui import pages
from servers import free_port, running, wait_for

RUN = ["-m", "mvbench", "run", "--dataset", "synthetic", "--seed", "1000", "--jobs", "1"]


@pytest.mark.endurance
def test_results_outlast_a_server_that_is_away_and_no_credential_shows(workdir, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    monkeypatch.setenv("MVBENCH_STORE_WAIT", "0")
    port, database = free_port(), f"sqlite:///{workdir}/mlflow.db"
    uri = f"http://me:hunter2@127.0.0.1:{port}"
    run = [*RUN, "--method", "toy.py:Waits", "--repeats", "3", "--tracking-uri", uri]
    piped = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    first_server = pages.started(database, port)
    first_server.__enter__()
    with running(*run, **piped) as command:
        try:
            wait_for(lambda: list(workdir.glob("waiting-*")))
        finally:
            first_server.__exit__(None, None, None)
        (workdir / "go").touch()
        first = command.communicate()[0]
    assert command.returncode == 1
    assert "The results of 3 cells wait in" in first
    assert "Traceback" not in first

    with pages.started(database, port):
        second = subprocess.run([sys.executable, *run], check=True, **piped).stdout
        report = mvbench.report("default", tracking_uri=uri, output="report")
    assert "0 cells to run, 3 cached" in second
    assert report.n_finished.tolist() == [3]
    assert "hunter2" not in first + second
    written = [path for path in workdir.rglob("*") if path.is_file()]
    assert any(path.name == "labels.csv" for path in written)
    assert not [path for path in written if b"hunter2" in path.read_bytes()]


@pytest.mark.system
def test_a_full_disk_gives_a_message_and_a_store_that_still_opens(workdir, monkeypatch):
    monkeypatch.setenv("MVBENCH_STORE_WAIT", "0")
    room = (workdir / "mlflow.db").stat().st_size + 60_000
    command = [sys.executable, *RUN, "--method", "toy.py:Plain", "--repeats", "30"]
    full = subprocess.run(
        command,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert full.returncode == 1
    assert "Cannot use the store" in full.stderr
    assert "Traceback" not in full.stderr
    assert 0 < len(mvbench.results("default")) < 30
    rows = mvbench.run(
        datasets="synthetic", methods="toy.py:Plain", repeats=30, seed=1000, debug=True
    )
    assert rows.status.tolist() == ["finished"] * 30


@pytest.mark.system
def test_a_run_left_by_a_dead_command_is_cleared_and_a_live_ones_is_not(workdir):
    script = (
        "import sys; from mvbench.storage.store import Store\n"
        "store = Store('default', create=True)\n"
        "store.runs.client.set_terminated = lambda *_: print(flush=True) or sys.stdin.read()\n"
        "store.runs.write('half', {'mvbench.format': '1'}, {})"
    )

    def left_running():
        mvbench.run(datasets="synthetic", methods="toy.py:Plain", repeats=1, seed=1000, debug=True)
        store = Store("default")
        return len(
            store.runs.client.search_runs(
                [store.runs.experiment_id], "attributes.status = 'RUNNING'"
            )
        )

    with running("-c", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        assert left_running() == 1
    assert left_running() == 0
