"""A real Dask scheduler with two worker processes."""

import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

import mvbench
from mvbench.storage.store import Store
from mvbench.ui import pages
from servers import dask_cluster, free_port, kill_family, wait_for

EXPERIMENT = {
    "datasets": ["synthetic"],
    "methods": ["toy.py:Waits", "toy.py:Unseeded", "kmeans", "toy.py:Crashes"],
    "rates": [0.5],
    "repeats": 2,
    "seed": 1000,
}


def labels(name, uri=None):
    store = Store(name, uri)
    return {
        cell: (r.status, store.artifact(r, "labels.csv")) for cell, r in store.read().runs.items()
    }


def assert_cluster_equals_local(workdir, uri=None):
    with dask_cluster(2) as (address, workers), ThreadPoolExecutor() as background:
        run = background.submit(
            mvbench.run, name="cluster", scheduler=address, tracking_uri=uri, **EXPERIMENT
        )
        try:
            wait_for(lambda: run.done() or len(list(workdir.glob("waiting-*"))) == 2)
            kill_family(workers[0])  # each of the two is in the middle of a cell
        finally:
            (workdir / "go").touch()
        assert run.result().status.tolist() == ["finished"] * 6 + ["failed"] * 2
    mvbench.run(name="local", jobs=1, **EXPERIMENT)
    expected = labels("local")
    assert sum(text is not None for _, text in expected.values()) == 6
    assert labels("cluster", uri) == expected


@pytest.mark.system
def test_results_equal_the_local_ones_though_a_worker_is_killed(workdir):
    assert_cluster_equals_local(workdir)


@pytest.mark.system
def test_no_scheduler_is_one_message(cli):
    address = f"tcp://127.0.0.1:{free_port()}"
    result = cli("run", "--dataset", "synthetic", "--method", "kmeans", "--scheduler", address)
    assert result.returncode == 2
    assert f"Cannot reach a Dask scheduler at {address}" in result.stderr


@contextmanager
def postgresql():
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    programs, port = Path(found).resolve().parent, free_port()
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def call(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True)

        call("initdb", "-U", "mvbench", "-A", "trust", "-E", "UTF8")
        call("pg_ctl", "-w", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k {folder}", "start")
        try:
            yield f"postgresql+psycopg2://mvbench@127.0.0.1:{port}/postgres"
        finally:
            call("pg_ctl", "-m", "immediate", "stop")


@pytest.mark.postgres
def test_the_same_with_an_mlflow_server_on_postgresql(workdir):
    port = free_port()
    with postgresql() as database, pages.started(database, port):
        assert_cluster_equals_local(workdir, f"http://127.0.0.1:{port}")
