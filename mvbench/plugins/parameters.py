"""The parameters of what a plugin registers, read from its signature."""

import inspect
import json
from collections.abc import Callable, Collection, Mapping
from typing import Any

from mvbench.errors import InputError, unknown

_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


def takes(target: Callable[..., Any], name: str) -> bool:
    return name in inspect.signature(target).parameters


def takes_any(target: Callable[..., Any]) -> bool:
    parameters = inspect.signature(target).parameters.values()
    return any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)


def settable(
    target: Callable[..., Any], positional: int, supplied: Collection[str]
) -> dict[str, Any]:
    """The defaults of the parameters that the harness does not pass itself."""
    return {
        parameter.name: parameter.default
        for parameter in list(inspect.signature(target).parameters.values())[positional:]
        if parameter.kind not in _VARIADIC and parameter.name not in supplied
    }


def resolve_parameters(
    target: Callable[..., Any],
    given: Mapping[str, Any],
    owner: str,
    *,
    positional: int = 0,
    supplied: Collection[str] = (),
) -> dict[str, Any]:
    """Every parameter's value: the one given, or else its default.

    The harness itself passes the first `positional` parameters and those named in `supplied`.
    """
    values = settable(target, positional, supplied)
    for name in given:
        if name in supplied:
            raise InputError(f"mvbench sets {name} of {owner} itself. Leave it out.")
        if name not in values and not takes_any(target):
            raise unknown(f"{owner} parameter", name, values)
    values.update(given)
    for name, value in values.items():
        if value is inspect.Parameter.empty:
            raise InputError(f"{owner} needs a value for {name}: --set {owner}.{name}=VALUE.")
    return values


def plain(value: Any) -> Any:
    """A parameter's value as JSON can hold it."""
    if inspect.isroutine(value) or inspect.isclass(value):
        return getattr(value, "__qualname__", type(value).__qualname__)
    if hasattr(value, "tolist") and getattr(value, "size", 0) <= 100:
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, set | frozenset):  # whose order differs between processes
        return sorted(map(plain, value), key=repr)
    if isinstance(value, float) and not abs(value) < float("inf"):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    # The default repr holds an address, which differs from run to run.
    return type(value).__qualname__ if " at 0x" in str(value) else str(value)


def as_text(value: Any) -> str:
    """A plain value as `--set` takes it."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
