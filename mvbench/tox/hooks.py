"""Telling tox about the environments.

Environments cannot share a folder, so each is an empty one that calls the Python of the one real
environment, `runtime`.
"""

import os
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock
from tox.config.loader.memory import MemoryLoader
from tox.config.sets import EnvConfigSet
from tox.config.types import Command, EnvList
from tox.plugin import impl
from tox.session.state import State
from tox.tox_env.api import ToxEnv
from tox.tox_env.errors import Fail

from mvbench.tox.environments import Environment, environments

_RUNTIME = "runtime"
_GATE_OPTION = "--only-unsafe"
_PASSED = [
    *("MLFLOW_*", "MVBENCH_*", "CUDA_VISIBLE_DEVICES", "HOME", "XDG_CACHE_HOME"),
    *("AWS_*", "AZURE_*", "DATABRICKS_*", "GOOGLE_*"),  # what a remote store's credentials are in
]


def matrix_hooks(toxfile: str, *patterns: str) -> dict[str, Callable[..., Any]]:
    """tox's hooks for the experiment files that match, and those in MVBENCH_EXPERIMENTS.

    In a `toxfile.py`: `globals().update(matrix_hooks(__file__, "experiments/*.toml"))`.
    """
    files = [path for pattern in patterns for path in sorted(Path(toxfile).parent.glob(pattern))]
    files += map(Path, filter(None, os.environ.get("MVBENCH_EXPERIMENTS", "").split(os.pathsep)))
    matrix = _Matrix(environments(files))
    return {name: getattr(matrix, name) for name in dir(matrix) if name.startswith("tox_")}


class _Matrix:
    def __init__(self, known: dict[str, Environment]) -> None:
        self.known = known
        self.lock = threading.Lock()
        self.install_failure: str | None = None

    @impl
    def tox_extend_envs(self) -> list[str]:
        return list(self.known)

    @impl
    def tox_add_env_config(self, env_conf: EnvConfigSet, state: State) -> None:
        if (environment := self.known.get(env_conf.name)) is None:
            return
        self.state = state
        python = _runtime_python(state) or Path(sys.executable)
        command, *arguments = environment.arguments
        extra = _extra_arguments(environment, state.conf.pos_args(None) or ())
        settings = MemoryLoader(
            description=environment.description,
            base_python=[sys.executable],
            skip_install=True,
            deps="",
            commands=[Command([str(python), "-m", "mvbench", command, *extra, *arguments])],
            allowlist_externals=["*"],
            labels=list(environment.labels),
            depends=EnvList(list(environment.depends)),
            pass_env=list(_PASSED),
            set_env="VIRTUALENV_NO_SEED=1",
            interrupt_timeout=10,  # time to stop the workers
        )
        env_conf.loaders.insert(0, settings)

    @impl
    def tox_before_run_commands(self, tox_env: ToxEnv) -> None:
        """`depends` only orders, so a cell that is selected alone has to install the runtime."""
        if tox_env.name not in self.known or _runtime_python(self.state) is None:
            return
        with self.lock:
            if self.install_failure is None:
                self.install_failure = _install_runtime(self.state)
        if self.install_failure:
            raise Fail(self.install_failure)


def _extra_arguments(environment: Environment, given: tuple[str, ...]) -> list[str]:
    """What follows `--` on tox's command line goes to the cells, but for the gate's option."""
    if environment.role == "report":
        return []
    return [part for part in given if (part == _GATE_OPTION) == (environment.role == "gate")]


def _runtime_python(state: State) -> Path | None:
    if _RUNTIME not in state.conf:
        return None
    script = "Scripts/python.exe" if os.name == "nt" else "bin/python"
    return Path(state.conf.core["work_dir"], _RUNTIME, script)


def _install_runtime(state: State) -> str:
    """What went wrong, if anything did."""
    work_dir = Path(state.conf.core["work_dir"])
    places = ["-c", str(state.conf.src_path), "--workdir", str(work_dir)]
    with FileLock(work_dir / f"{_RUNTIME}.lock"):  # against other tox commands
        result = subprocess.run(
            [sys.executable, "-m", "tox", "run", "-e", _RUNTIME, "--notest", *places],
            capture_output=True,
            text=True,
        )
    if result.returncode:
        return f"The runtime did not install:\n{result.stdout}{result.stderr}"
    return ""
