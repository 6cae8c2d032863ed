"""The leaderboard in the README, in the manual, and as a page of its own."""

from dataclasses import replace
from functools import cache

from mvbench.reporting.document import Document, Table
from mvbench.reporting.leaderboard import leaderboard
from mvbench.reporting.text import grid, table_text
from mvbench.reporting.writers import render

N_ON_TOP = 8


@cache
def _document() -> Document:
    return leaderboard(None, None)


def _tables(name: str) -> list[Table]:
    return [table for table in _document().tables if table.name.startswith(name)]


def _widest() -> Table:
    return max(_tables("unseen-rank"), key=lambda table: len(table.blocks[0]))


def _bare(table: Table, n_columns: int | None = None) -> str:
    """Without the legend, as the manual explains the columns once for all tables."""
    rows = [row[:n_columns] for row in table.rows]
    cut = replace(table, header=table.header[:n_columns], blocks=[rows], legend="", disclosure="")
    title, *parts = filter(None, table_text(cut).split("\n\n"))
    return "\n\n".join([f"**{title.removeprefix('## ')}**", *parts])


def top() -> str:
    table = _widest()
    header = [f"The first {N_ON_TOP} of {len(table.blocks[0])} methods", *table.header[1:-1]]
    return grid(header, ([item.text for item in row[:-1]] for row in table.blocks[0][:N_ON_TOP]))


def every_method() -> str:
    """The verdicts are left to the table with more masks."""
    return _bare(_widest(), n_columns=-1)


def most_masks() -> str:
    return _bare(_tables("unseen-rank")[0])


def rates() -> str:
    return _bare(_tables("unseen-rates")[0])


def both_suites() -> str:
    return "\n\n".join(map(_bare, _tables("both-")))


def page(*, drawn: bool = True) -> str:
    return render(_document() if drawn else replace(_document(), draw=lambda: iter(())), "html")
