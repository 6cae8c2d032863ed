"""All that is known of one registered thing. Unlike a listing, this imports it."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from mvbench.errors import InputError, unknown
from mvbench.plugins.catalog import KINDS, LISTS, catalog, explain, listing
from mvbench.plugins.entries import (
    DatasetEntry,
    Entry,
    MethodEntry,
    MetricEntry,
    ProtocolEntry,
)
from mvbench.plugins.parameters import plain, settable

# What the harness passes itself: so many leading arguments, and those of these names.
_SUPPLIED: dict[type, tuple[int, set[str]]] = {
    DatasetEntry: (0, set()),
    ProtocolEntry: (3, {"repeat"}),
    MethodEntry: (0, {"n_clusters", "random_state", "memory"}),
    MetricEntry: (2, set()),
}
_OFFERS = ("predict", "transform", "risk")


def details(what: str, name: str) -> dict[str, Any]:
    """The row of `name` in the listing `what`, with its parameters, needs and documentation."""
    rows = {row["name"]: row for row in listing(what)}
    if what == "plugins":
        if name not in rows:
            raise unknown("plugin", name, rows)
        entries = [e for p in catalog().plugins if p.name == name for e in p.entries]
        return rows[name] | {
            plural: [entry.name for entry in entries if isinstance(entry, kind)]
            for plural, kind in LISTS.items()
        }
    kind = LISTS[what]
    entry: Any = catalog().get(kind, name)
    row = rows[name] | {"version": catalog().owner(kind, name).version}
    try:
        if not isinstance(entry, Entry):
            return row | {"doc": entry.path.read_text("utf-8-sig")}
        target = entry.resolve()
        row |= _signature(entry, target, *_SUPPLIED[kind])
        return row | _abilities(entry, target) if isinstance(entry, MethodEntry) else row
    except (Exception, SystemExit) as error:
        raise InputError(
            f"The {KINDS[kind]} '{name}' of {catalog().owner(kind, name)} did not load: "
            f"{explain(error)}"
        ) from error


def _signature(
    entry: Entry, target: Callable[..., Any], positional: int, supplied: set[str]
) -> dict[str, Any]:
    values = settable(target, positional, supplied) | dict(entry.params)
    required = [name for name, value in values.items() if value is inspect.Parameter.empty]
    return {
        "target": entry.target if isinstance(entry.target, str) else plain(target),
        "params": plain({name: value for name, value in values.items() if name not in required}),
        "required": required,
        "doc": inspect.cleandoc(target.__doc__ or ""),
    }


def _abilities(entry: MethodEntry, target: Callable[..., Any]) -> dict[str, Any]:
    from mvbench.cache.freshness import revision_of
    from mvbench.methods.needs import needs_of

    method: Any = target
    with suppress(TypeError):  # a required parameter: the class alone must tell
        method = target(n_clusters=2, random_state=0, **entry.params)
    return {
        "revision": revision_of(method),
        "needs": asdict(needs_of(method)),
        "scaling": plain(getattr(method, "scaling", "none")),
        "search_space": plain(getattr(method, "search_space", None) or {}),
        "offers": [name for name in _OFFERS if hasattr(method, name)],
        "oracle": entry.oracle or getattr(method, "oracle", False) is True,
    }
