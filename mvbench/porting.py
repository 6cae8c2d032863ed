"""For running a paper's released code as a method, without editing it."""

import inspect
import logging
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest.mock import patch

import numpy as np

from mvbench.cache.dependencies import is_installed
from mvbench.data.views import presence
from mvbench.errors import InputError
from mvbench.fitting.fit import seeded_generators

__all__ = ["cuda_on_cpu", "last_call", "load_release", "placeholder_labels", "zeros_and_mask"]


def zeros_and_mask(Xs: Sequence[np.ndarray]) -> tuple[list[np.ndarray], np.ndarray]:
    """The views with zeros in their absent rows, and a (samples, views) mask, 1 where present."""
    return [np.nan_to_num(X) for X in Xs], presence(list(Xs)).astype(np.int64)


def placeholder_labels(n_samples: int, n_clusters: int) -> np.ndarray:
    """For code that asks for labels to count the classes or to print scores. They mean nothing."""
    return np.arange(n_samples) % n_clusters


@contextmanager
def load_release(file: str | os.PathLike[str], seed: int | None = None) -> Iterator[ModuleType]:
    """The file as a module, loaded afresh with all that it imports from its folder.

    It sees an empty command line, and global random generators that start from `seed`. Afterwards
    they are as before, and the log handlers that it added are gone.
    """
    path = Path(file).resolve()
    spec = spec_from_file_location(path.stem, path)
    if not (path.is_file() and spec and spec.loader):
        raise InputError(f"There is no Python file '{path}'.")
    module, modules, handlers = module_from_spec(spec), dict(sys.modules), _log_handlers()
    try:
        with (
            patch.object(sys, "argv", [str(path)]),
            patch.object(sys, "path", [str(path.parent), *sys.path]),
            seeded_generators(np.random.RandomState().randint(2**31) if seed is None else seed),
        ):
            sys.modules[path.stem] = module
            spec.loader.exec_module(module)
            yield module
    finally:
        for name in sys.modules.keys() - modules.keys():
            if _lies_in(sys.modules[name], path.parent):
                del sys.modules[name]
        if path.stem in modules:
            sys.modules[path.stem] = modules[path.stem]
        for logger, handler in _log_handlers() - handlers:
            if not is_installed(getattr(sys.modules.get(logger.name), "__file__", None) or "", ""):
                logger.removeHandler(handler)
                handler.close()


@contextmanager
def last_call(owner: object, name: str) -> Iterator[dict[str, Any]]:
    """The arguments, by name, with which the function `name` of a module or class was last called.

    A release that returns only scores hands its predicted labels to the function that scores them.
    """
    function, arguments = getattr(owner, name), dict[str, Any]()

    def noting(*args: Any, **kwargs: Any) -> Any:
        arguments.clear()
        arguments.update(inspect.signature(function).bind(*args, **kwargs).arguments)
        return function(*args, **kwargs)

    is_bound = inspect.isclass(owner) and not inspect.isfunction(
        inspect.getattr_static(owner, name)
    )
    with patch.object(owner, name, staticmethod(noting) if is_bound else noting):
        yield arguments
    if not arguments:
        raise RuntimeError(
            f"{name} was never called. Name it in the module that calls it, if that imports it."
        )


@contextmanager
def cuda_on_cpu() -> Iterator[None]:
    """Whatever torch code sends to a CUDA device stays on the CPU."""
    import torch

    def on_cpu(value: Any) -> Any:
        is_cuda = isinstance(value, str | torch.device) and str(value).partition(":")[0] == "cuda"
        return torch.device("cpu") if is_cuda else value

    class OnCpu(torch.overrides.TorchFunctionMode):
        def __torch_function__(
            self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            if func is torch.Tensor.cuda:
                return args[0]
            if func is torch.device:
                return func(*args, **kwargs or {})
            return func(*map(on_cpu, args), **{k: on_cpu(v) for k, v in (kwargs or {}).items()})

    with ExitStack() as patches, OnCpu():
        for name in ("set_device", "synchronize"):
            patches.enter_context(patch.object(torch.cuda, name, lambda *_, **__: None))
        yield


def _lies_in(module: ModuleType, folder: Path) -> bool:
    """A virtual environment may lie there too, and its libraries cannot be loaded twice."""
    spec = getattr(module, "__dict__", {}).get("__spec__")
    place = str(spec and next(iter(spec.submodule_search_locations or ()), spec.origin))
    is_source = place.endswith(".py") or Path(place).is_dir()
    return is_source and Path(place).is_relative_to(folder) and not is_installed(place, "")


def _log_handlers() -> set[tuple[logging.Logger, logging.Handler]]:
    loggers = [logging.root, *logging.root.manager.loggerDict.values()]
    return {(a, b) for a in loggers if isinstance(a, logging.Logger) for b in a.handlers}
