"""The global random generators, on which a method that forgets its `random_state` draws."""
# ruff: noqa: NPY002

import random
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec
from types import ModuleType

import numpy as np


@contextmanager
def seeded_generators(seed: int) -> Iterator[None]:
    """Start them from a known state, and hand the caller's back afterwards."""
    with ExitStack() as afterwards:

        def seed_torch(torch: ModuleType) -> None:
            afterwards.callback(torch.set_rng_state, torch.get_rng_state())
            torch.manual_seed(seed)

        afterwards.callback(random.setstate, random.getstate())
        afterwards.callback(np.random.set_state, np.random.get_state())
        random.seed(seed)
        np.random.seed(seed % 2**32)
        if torch := sys.modules.get("torch"):
            seed_torch(torch)
        else:
            sys.meta_path.insert(0, finder := _AfterTorchImport(seed_torch))
            afterwards.callback(sys.meta_path.remove, finder)
        yield


class _AfterTorchImport:
    """For a method that imports torch in `fit`. Importing it for all would take seconds."""

    def __init__(self, action: Callable[[ModuleType], None]) -> None:
        self._action = action

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != "torch":
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_act(module: ModuleType) -> None:
                execute(module)
                self._action(module)

            spec.loader.exec_module = execute_and_act  # type: ignore[method-assign]
        return spec
