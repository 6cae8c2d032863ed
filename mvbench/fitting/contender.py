"""A method with its parameters settled, ready to travel to a worker and be built there."""

import hashlib
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from mvbench.errors import unknown
from mvbench.fitting.siblings import import_beside
from mvbench.plugins.entries import MethodEntry
from mvbench.plugins.parameters import takes


@dataclass(frozen=True)
class ClassInFile:
    """`file.py:Class`. It carries the text, so that an edit during a run reaches no cell of it."""

    path: Path
    text: bytes
    name: str

    def resolve(self) -> Callable[..., Any]:
        import_beside(self.path)
        key = "mvbench_file_" + hashlib.sha256(bytes(self.path) + self.text).hexdigest()[:16]
        if key not in sys.modules:
            module = sys.modules[key] = ModuleType(key)
            module.__file__ = str(self.path)
            try:
                exec(compile(self.text, self.path, "exec"), vars(module))
            except BaseException:
                del sys.modules[key]
                raise
        names = vars(sys.modules[key])
        if not callable(names.get(self.name)):
            classes = [name for name, value in names.items() if hasattr(value, "fit")]
            raise unknown(f"class in {self.path.name}:", self.name, classes)
        return names[self.name]


@dataclass(frozen=True)
class Contender:
    """`params` holds every parameter but the seed, and `n_clusters` only if the user set it."""

    origin: MethodEntry | ClassInFile
    params: Mapping[str, Any]
    oracle: bool = False
    fill: str | None = None

    def build(self, n_clusters: int, random_state: int, memory: object = None) -> Any:
        target = self.origin.resolve()
        arguments = {"n_clusters": n_clusters, "random_state": random_state, **self.params}
        if memory is not None and takes(target, "memory") and arguments.get("memory") is None:
            arguments["memory"] = memory
        return target(**arguments)
