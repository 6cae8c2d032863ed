"""A document in each format, and as a folder of files."""

import gc
import os
from collections.abc import Callable
from pathlib import Path

from mvbench.errors import InputError, unknown
from mvbench.reporting.document import Document
from mvbench.reporting.formats.bibtex import bibtex
from mvbench.reporting.formats.data import json_text, rows_csv
from mvbench.reporting.formats.latex import latex_document, latex_tables
from mvbench.reporting.formats.markdown import markdown
from mvbench.reporting.formats.page import page
from mvbench.reporting.formats.text import terminal

# The suffix of each format's file, and its writer.
FORMATS: dict[str, tuple[str, Callable[[Document], str]]] = {
    "table": (".txt", terminal),
    "markdown": (".md", markdown),
    "csv": (".csv", lambda document: rows_csv(document.rows)),
    "latex": ("-tables.tex", latex_tables),
    "json": (".json", lambda document: json_text(document.rows)),
    "bibtex": (".bib", bibtex),
    "html": (".html", page),
}
_LEDGER = ".mvbench-files"  # the names that may be overwritten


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
    texts[".tex"] = latex_document(document)
    texts |= {f"-{name}.csv": rows_csv(rows) for name, rows in document.more_rows.items() if rows}
    return found | {document.stem + end: t.encode("utf-8", "replace") for end, t in texts.items()}


def check_folder(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write into {folder}: name a folder that you can write to.")


def save(contents: dict[str, bytes], folder: Path) -> None:
    """The folder may be a paper's, so no file is replaced that mvbench did not write."""
    ledger = folder / _LEDGER
    try:
        ours = set(ledger.read_text("utf-8", "replace").split()) if ledger.exists() else set()
        if foreign := [name for name in contents.keys() - ours if os.path.lexists(folder / name)]:
            raise InputError(
                f"{folder / min(foreign)} was not written by mvbench, and would be overwritten. "
                "Move it, or name another folder."
            )
        folder.mkdir(parents=True, exist_ok=True)
        ledger.write_text("".join(f"{name}\n" for name in sorted(ours | contents.keys())), "utf-8")
        write_files(contents, folder)
    except OSError as error:
        raise InputError(f"Cannot write into {folder}: {error.strerror}.") from None


def write_files(contents: dict[str, bytes], folder: Path) -> None:
    for name, content in contents.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
