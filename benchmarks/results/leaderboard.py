"""The leaderboard in the README, in the manual, and as a page of its own."""

from dataclasses import replace
from functools import cache

from mvbench.reporting.document import Document
from mvbench.reporting.leaderboard import leaderboard
from mvbench.reporting.text import grid, table_text
from mvbench.reporting.writers import render

N_ON_TOP = 5
HEADLINE_SUITE = "unseen"  # whose first tier the README shows


@cache
def _document() -> Document:
    return leaderboard(None, None)


def top() -> str:
    table = next(table for table in _document().tables if table.name.startswith(HEADLINE_SUITE))
    n_datasets = next(r["n_datasets"] for r in _document().rows if r["suite"] == HEADLINE_SUITE)
    header = [f"{len(table.blocks[0])} methods on {n_datasets} datasets", *table.header[1:]]
    return grid(header, ([item.text for item in row] for row in table.blocks[0][:N_ON_TOP]))


def tables() -> str:
    return "\n\n".join(
        [*_document().warnings, *(f"#{table_text(table)}" for table in _document().tables)]
    )


def page(*, drawn: bool = True) -> str:
    return render(_document() if drawn else replace(_document(), draw=lambda: iter(())), "html")
