"""Experiment files as matrices of tox environments: a cell for each dataset and method.

tox imports this before anything is installed, so it needs only what tox itself brings. Environments
cannot share a folder, so each is an empty one that calls the Python of the one real environment,
`runtime`.
"""

import os
import re
import subprocess
import sys
import threading
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock
from tox.config.loader.memory import MemoryLoader
from tox.config.sets import EnvConfigSet
from tox.config.types import Command, EnvList
from tox.plugin import impl
from tox.session.state import State
from tox.tox_env.api import ToxEnv
from tox.tox_env.errors import Fail

__all__ = ["matrix_hooks"]

_RUNTIME = "runtime"
_GATE_OPTIONS = ("--only-unsafe", "--strict")
_PASSED = [
    *("MLFLOW_*", "MVBENCH_*", "CUDA_VISIBLE_DEVICES", "HOME", "XDG_CACHE_HOME"),
    *("AWS_*", "AZURE_*", "DATABRICKS_*", "GOOGLE_*"),  # what a remote store's credentials are in
]


@dataclass(frozen=True)
class Environment:
    name: str
    role: Literal["cell", "report", "gate"]
    description: str
    arguments: tuple[str, ...]  # of mvbench
    labels: tuple[str, ...] = ()
    depends: tuple[str, ...] = ()


def environments(files: Iterable[Path]) -> dict[str, Environment]:
    found: dict[str, Environment] = {}
    prefixes: set[str] = set()
    for file in dict.fromkeys(path.resolve() for path in files):
        found |= {each.name: each for each in _matrix(file, _factor(file.stem, prefixes))}
    return found


def _matrix(file: Path, prefix: str) -> Iterator[Environment]:
    try:
        data = tomllib.loads(file.read_text("utf-8-sig"))
        name, datasets = str(data.get("name", file.stem)), _names(data["datasets"])
        listed = data["methods"]
        methods = _names([listed] if isinstance(listed, Mapping) else listed)
    except (OSError, ValueError, KeyError, TypeError):
        # A broken file must not stop the others; mvbench itself says what is wrong with it.
        yield Environment(
            prefix, "cell", f"{file.name} is broken", ("run", str(file)), (file.stem,)
        )
        return
    cells = []
    for dataset, dataset_factor in _factors(datasets).items():
        for method, method_factor in _factors(methods).items():
            cells.append(f"{prefix}-{dataset_factor}-{method_factor}")
            yield Environment(
                cells[-1],
                "cell",
                f"{method} on {dataset}",
                ("run", str(file), f"--dataset={dataset}", f"--method={method}", "--jobs=1"),
                (file.stem,),
            )
    report = ("report", f"--output={Path('reports', prefix)}", "--", name)
    yield Environment(
        f"{prefix}-report", "report", "tables and figures", report, (file.stem,), tuple(cells)
    )
    yield Environment(
        f"{prefix}-gate",
        "gate",
        "fails unless every row is safe",
        ("gate", "--", name),
        depends=tuple(cells),
    )


def _names(value: Any) -> list[str]:
    items = [value] if isinstance(value, str) else value
    return [str(i.get("label") or i["name"]) if isinstance(i, Mapping) else str(i) for i in items]


def _factors(names: list[str]) -> dict[str, str]:
    taken: set[str] = set()
    return {name: _factor(name, taken) for name in dict.fromkeys(names)}


def _factor(name: str, taken: set[str]) -> str:
    """tox splits names at hyphens, and `-f dsimvc` must not select dsimvc-fast as well."""
    factor = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[-60:] or "x"
    while factor.lower() in taken:
        factor += "_"
    taken.add(factor.lower())
    return factor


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
    """What follows `--` on tox's command line goes to the cells, but for the gate's options."""
    if environment.role == "report":
        return []
    return [part for part in given if (part in _GATE_OPTIONS) == (environment.role == "gate")]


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
