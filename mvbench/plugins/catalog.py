"""Finding the installed plugins, and looking up and listing what they register.

Nothing that an entry points to is imported here. A plugin that does not load keeps its error,
which says if it was written for a newer mvbench.
"""

import inspect
import re
import sys
from collections.abc import Iterable
from contextlib import redirect_stdout
from dataclasses import dataclass, field, fields
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any, TypeVar

import pluggy

from mvbench.errors import InputError, unknown
from mvbench.plugins import entries
from mvbench.plugins.entries import (
    DatasetEntry,
    Entry,
    ExperimentEntry,
    MethodEntry,
    MetricEntry,
    ProtocolEntry,
)
from mvbench.plugins.parameters import plain

# Raised by one whenever plugins gain something: a hook, an entry field, an attribute of a method.
INTERFACE = 3
BUILT_IN = "mvbench"  # the package whose plugins come first
VERSION = "0.2.0"  # the build reads it here; an editable installation's metadata can lag behind
UPGRADE = "If the plugin was written for a newer mvbench, upgrade mvbench."

_UNKNOWN_FIELD = re.compile(r"(\w+Entry)\.__init__\(\) got an unexpected keyword argument '(\w+)'")


def check_interface(module: object) -> None:
    declared = getattr(module, "MVBENCH_INTERFACE", INTERFACE)
    if type(declared) is not int or declared < 1:
        raise InputError(f"MVBENCH_INTERFACE must be a whole number from 1, not {declared!r}.")
    if declared > INTERFACE:
        raise InputError(
            f"It was written for plugin interface {declared}, and this mvbench offers up to "
            f"{INTERFACE}. Upgrade mvbench, or install an older release of the plugin."
        )


def explain(error: BaseException) -> str:
    """Why a plugin did not load. A newer one can fail before its declared interface is read."""
    if isinstance(error, InputError):
        return str(error)
    if (found := _UNKNOWN_FIELD.match(str(error))) and hasattr(entries, found[1]):
        known = (field.name for field in fields(getattr(entries, found[1])))
        return f"{unknown(f'{found[1]} field', found[2], known)} {UPGRADE}"
    text = f"{type(error).__name__}: {error}"
    return f"{text.removesuffix('.')}. {UPGRADE}" if _asks_for_more(error) else text


def _asks_for_more(error: BaseException) -> bool:
    """Whether the plugin wanted a name or a hook argument that mvbench does not have."""
    if isinstance(error, ImportError):
        return (error.name or "").partition(".")[0] == "mvbench"
    if isinstance(error, AttributeError):
        return error.obj is sys.modules["mvbench"]
    return isinstance(error, pluggy.PluginValidationError)


AnyEntry = Entry | ExperimentEntry
E = TypeVar("E", bound=AnyEntry)

KINDS: dict[type[Any], str] = {
    DatasetEntry: "dataset",
    ProtocolEntry: "protocol",
    MethodEntry: "method",
    MetricEntry: "metric",
    ExperimentEntry: "experiment",
}
_HOOKS = {f"mvbench_{noun}s": kind for kind, noun in KINDS.items()}
# ":" and "/" mark files, "+" chains protocols and "=" ends a name in --set.
_NAME = re.compile(r"\w[\w.-]*")


@dataclass
class Plugin:
    name: str
    package: str
    version: str
    entries: list[AnyEntry] = field(default_factory=list)
    error: str = ""

    def __str__(self) -> str:
        return f"plugin '{self.name}' (package {self.package})"


class Catalog:
    """Everything registered. A broken plugin keeps its error, and stops no other."""

    def __init__(self, points: Iterable[EntryPoint]) -> None:
        self.plugins = [_load(point) for point in points]
        self._owners: dict[tuple[type, str], list[tuple[AnyEntry, Plugin]]] = {}
        for plugin in self.plugins:
            for entry in plugin.entries:
                kind = next(kind for kind in KINDS if isinstance(entry, kind))
                owners = self._owners.setdefault((kind, entry.name), [])
                owners.append((entry, plugin))
                if len(owners) > 1:
                    plugin.error = f"{plugin.error} {self._clash(kind, entry.name)}".strip()

    def entries(self, kind: type[E]) -> list[E]:
        """In the order of registration, the built-in ones first."""
        firsts = (owners[0][0] for owners in self._owners.values())
        return [entry for entry in firsts if isinstance(entry, kind)]

    def has(self, kind: type, name: str) -> bool:
        return (kind, name) in self._owners

    def find(self, kind: type[E], name: str) -> E | None:
        return self.get(kind, name) if self.has(kind, name) else None

    def owner(self, kind: type, name: str) -> Plugin:
        return self._owners[kind, name][0][1]

    def get(self, kind: type[E], name: str) -> E:
        if not self.has(kind, name):
            error = unknown(KINDS[kind], name, (entry.name for entry in self.entries(kind)))
            broken = "".join(
                f" The {p} did not load." for p in self.plugins if not p.entries and p.error
            )
            raise InputError(f"{error}{broken}")
        (entry, _), *others = self._owners[kind, name]
        if others:
            raise InputError(self._clash(kind, name))
        assert isinstance(entry, kind)
        return entry

    def _clash(self, kind: type, name: str) -> str:
        owners = " and by ".join(str(plugin) for _, plugin in self._owners[kind, name])
        return f"The {KINDS[kind]} '{name}' is registered by {owners}. Rename or uninstall one."


@cache
def catalog() -> Catalog:
    points = entry_points(group="mvbench")
    return Catalog(sorted(points, key=lambda point: (_package(point) != BUILT_IN, point.name)))


def _package(point: EntryPoint) -> str:
    return point.dist.name if point.dist else point.module


def _load(point: EntryPoint) -> Plugin:
    plugin = Plugin(point.name, _package(point), point.dist.version if point.dist else "")
    try:
        with redirect_stdout(sys.stderr):  # standard output is for a command's data
            plugin.entries = _registrations(point.load())
    except (Exception, SystemExit) as error:
        plugin.error = explain(error)
    return plugin


def _registrations(module: object) -> list[AnyEntry]:
    check_interface(module)
    # A manager for each plugin, so that a hook that raises costs only its own entries.
    manager = pluggy.PluginManager("mvbench")
    manager.add_hookspecs(entries)
    manager.register(module)
    _check_hooks(module, manager)
    found = []
    for name, kind in _HOOKS.items():
        for result in getattr(manager.hook, name)():
            if not isinstance(result, Iterable):
                raise InputError(f"{name} must return a list of {kind.__name__} objects.")
            for entry in result:
                if not isinstance(entry, kind):
                    raise InputError(f"{name} must return {kind.__name__} objects, not {entry!r}.")
                if not _NAME.fullmatch(entry.name):
                    raise InputError(
                        f"The name '{entry.name}' may hold only letters, digits, '_', '-' and '.'."
                    )
                found.append(entry)
    return found


def _check_hooks(module: object, manager: pluggy.PluginManager) -> None:
    callers = manager.get_hookcallers(module) or []
    marked = {caller.name for caller in callers}
    optional = {c.name for c in callers if all(impl.optionalhook for impl in c.get_hookimpls())}
    named = {
        name
        for name in dir(module)
        if name.startswith("mvbench_") and inspect.isroutine(getattr(module, name))
    }
    if misspelt := (marked | named) - optional - _HOOKS.keys():
        raise InputError(f"{unknown('hook', min(misspelt), _HOOKS)} {UPGRADE}")
    if unmarked := named - marked:
        raise InputError(f"{min(unmarked)} lacks the decorator @mvbench.hookimpl.")
    if not marked:
        raise InputError(
            "It has no hook. Point its entry point at the module that defines one of "
            f"{', '.join(_HOOKS)}."
        )


LISTS = {f"{noun}s": kind for kind, noun in KINDS.items()}


def listing(what: str) -> list[dict[str, Any]]:
    if what == "plugins":
        return [
            {"name": p.name, "package": p.package, "version": p.version, "error": p.error or None}
            for p in catalog().plugins
        ]
    if what not in LISTS:
        raise unknown("list", what, [*LISTS, "plugins"])
    return [
        {f.name: plain(getattr(entry, f.name)) for f in fields(entry) if f.name != "target"}
        | {"package": catalog().owner(LISTS[what], entry.name).package}
        for entry in catalog().entries(LISTS[what])
    ]


def plugin_problems() -> list[str]:
    return [f"Problem in {plugin}: {plugin.error}" for plugin in catalog().plugins if plugin.error]
