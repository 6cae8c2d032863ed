"""The private part of what the built-in plugins share. The harness never imports it.

Every command loads this module, so it holds only their BibTeX entries.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TypeVar

from mvbench.plugins.entries import Entry

Kind = TypeVar("Kind", bound=Entry)


def with_references(entries: Iterable[Kind]) -> list[Kind]:
    """An oracle has the reference of its method."""
    return [
        replace(entry, bibtex=_by_name().get(entry.name.removesuffix("-oracle"), ""))
        for entry in entries
    ]


@cache
def _by_name() -> dict[str, str]:
    """In the file, a comment before each entry lists the names that it serves."""
    text = Path(__file__).with_name("references.bib").read_text("ascii")
    parts = (part.strip().partition("\n") for part in text.split("\n\n"))
    return {name: entry for names, _, entry in parts for name in names.removeprefix("% ").split()}
