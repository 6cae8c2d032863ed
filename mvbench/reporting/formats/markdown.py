"""Markdown, with the tables of GitHub's dialect."""

import re
from collections.abc import Iterable, Sequence

from mvbench.reporting.document import Document, Item, Table
from mvbench.reporting.formats.text import printable

_MARKUP = re.compile(r"[\\`*_\[\]|#~$]")
_STYLES = {"": "{}", "best": "**{}**", "second": "<ins>{}</ins>", "aside": "*{}*"}


def markdown(document: Document) -> str:
    statements = "\n".join(
        (f"- **{each.verdict}**: " if each.verdict else "- ")
        + _escape(f"{each.sentence} {each.evidence}".strip())
        for each in document.statements
    )
    parts = [
        f"# {_escape(document.title)}",
        *(f"> {_escape(warning)}" for warning in document.warnings),
        *map(table_text, document.tables),
        *(["## Verdicts", statements] if statements else []),
        *(["## Protocol", _escape(document.protocol)] if document.protocol else []),
    ]
    return "\n\n".join(parts) + "\n"


def table_text(table: Table) -> str:
    header = [_escape(text) for text in table.flat_header]
    cells = grid(header, (map(_item, row) for row in table.rows), table.n_labels)
    legend = _escape(table.typeset_legend)
    notes = [_escape(f"({mark}) {text}") for text, mark in table.footnotes.items()]
    return "\n\n".join([f"## {_escape(table.title)}", cells, legend, *notes])


def grid(header: Sequence[str], rows: Iterable[Iterable[str]], n_labels: int = 1) -> str:
    """A table of cells that are Markdown already. The columns after the labels align right."""
    rules = [":--"] * n_labels + ["--:"] * (len(header) - n_labels)
    return "\n".join(f"| {' | '.join(line)} |" for line in (header, rules, *rows))


def _item(item: Item) -> str:
    style = _STYLES[item.emphasis if item.text != "-" else ""]
    text = style.format(_escape(item.text)) + (" †" if item.tied else "")
    return f"{text} ({item.mark})" if item.mark else text


def _escape(text: str) -> str:
    # Entities, as not every dialect lets a backslash disarm a tag.
    text = printable(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return _MARKUP.sub(r"\\\g<0>", text)
