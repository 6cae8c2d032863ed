"""What is installed, as rows. Nothing that a plugin registers is imported for it."""

from dataclasses import fields
from typing import Any

from mvbench.errors import unknown
from mvbench.plugins.catalog import KINDS, catalog
from mvbench.plugins.parameters import plain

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
