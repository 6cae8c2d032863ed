"""A document in each format, and as the contents of a folder."""

import gc
from collections.abc import Callable

from mvbench.errors import unknown
from mvbench.reporting.document import Document
from mvbench.reporting.formats.bibtex import bibtex
from mvbench.reporting.formats.latex import latex_document, latex_protocol, latex_tables
from mvbench.reporting.formats.page import page
from mvbench.reporting.text import json_text, markdown, printable, rows_csv, terminal

# The suffix of each format's file, and its writer.
FORMATS: dict[str, tuple[str, Callable[[Document], str]]] = {
    "table": (".txt", terminal),
    "markdown": (".md", markdown),
    "csv": (".csv", lambda document: rows_csv(document.rows)),
    "latex": ("-tables.tex", latex_tables),
    "json": (".json", lambda document: json_text(document.rows)),
    "bibtex": (".bib", bibtex),
    "html": (".html", page),
    "protocol": (
        "-protocol.txt",
        lambda document: document.protocol and f"{printable(document.protocol)}\n",
    ),
}


def check_format(format: str | None) -> None:
    if format is not None and format not in FORMATS:
        raise unknown("format", str(format), FORMATS)


def render(document: Document, format: str) -> str:
    return FORMATS[format][1](document)


def files(document: Document) -> dict[str, bytes]:
    """By their paths within the folder."""
    found = {}
    gc.freeze()  # or a sixth of the drawing time goes on searching MLflow's objects for garbage
    try:
        for drawing in document.drawings:
            found[f"figures/{drawing.name}.png"] = drawing.png
            found[f"figures/{drawing.name}.pdf"] = drawing.pdf
    finally:
        gc.unfreeze()
    texts = {suffix: write(document) for suffix, write in FORMATS.values()}
    if document.protocol:
        texts["-protocol.tex"] = latex_protocol(document)
    else:
        del texts["-protocol.txt"]
    texts[".tex"] = latex_document(document)
    texts |= {f"-{name}.csv": rows_csv(rows) for name, rows in document.more_rows.items() if rows}
    return found | {document.stem + end: t.encode("utf-8", "replace") for end, t in texts.items()}
