import gc
import os
import shutil
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path
from uuid import uuid4

import pytest

# Set before the numerical libraries load: tests run side by side, one thread each.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"
gc.set_threshold(20_000)  # as the command line does
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.pop("MLFLOW_TRACKING_URI", None)

from hypothesis import settings  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["MVBENCH_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    """Creating a store takes seconds, so tests copy this one."""
    from mvbench.storage.runs import connect

    path = tmp_path_factory.mktemp("empty") / "mlflow.db"
    connect(f"sqlite:///{path}")
    return path


@pytest.fixture
def workdir(tmp_path, empty_store, monkeypatch):
    """A working folder with an empty store, and tests/toy_methods.py as `toy.py`."""
    shutil.copy(empty_store, tmp_path / "mlflow.db")
    shutil.copy(Path(__file__).with_name("toy_methods.py"), tmp_path / "toy.py")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def cli(workdir, capfd, monkeypatch):
    """Calls the command line in this process, which saves loading MLflow each time."""
    from mvbench.cli.main import main

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["mvbench", *map(str, arguments)])
        capfd.readouterr()
        handler = signal.getsignal(signal.SIGTERM)
        with pytest.raises(SystemExit) as ending:
            main()
        signal.signal(signal.SIGTERM, handler)
        return subprocess.CompletedProcess(arguments, ending.value.code, *capfd.readouterr())

    return call


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """Installs a module's text as a plugin of this process."""
    from mvbench.plugins.catalog import catalog

    def install(text):
        site, module = tmp_path / "site", f"plugin_{uuid4().hex}"
        (info := site / "stranger-1.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text("Name: stranger\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[mvbench]\nstranger = {module}\n")
        (site / f"{module}.py").write_text(f"from mvbench import *\n{text}")
        monkeypatch.syspath_prepend(site)
        catalog.cache_clear()

    yield install
    catalog.cache_clear()


@pytest.fixture
def verifying_here(monkeypatch):
    """`verify` fits in this process, which saves starting a worker."""
    from mvbench.workers import Resources

    monkeypatch.setattr("mvbench.steps.Resources", partial(Resources, in_process=True))
