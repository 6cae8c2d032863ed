"""A document in each format, and as the files of a folder.

HTML and LaTeX come from the Jinja templates in `templates/`, where every value is escaped unless
it is marked as markup. The plain formats are in `text.py`.
"""

import gc
import re
import unicodedata
from base64 import b64encode
from collections import Counter
from collections.abc import Callable
from functools import cache
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from mvbench.errors import unknown
from mvbench.reporting.document import Document, Drawing, Item, Table, slug
from mvbench.reporting.style import picture
from mvbench.reporting.text import json_text, markdown, printable, rows_csv, terminal

if TYPE_CHECKING:
    from jinja2 import Environment

# HTML: one page that needs no other file, no network and no script

_MOST_COLUMNS = 4  # of figures, on a telephone
_PIXELS_SHOWN = 0.59  # three column-wide figures in a row


def html(document: Document) -> str:
    verdicts = Counter(each.verdict for each in document.statements if each.verdict)
    page = _html_templates().get_template("page.html").render(document=document, verdicts=verdicts)
    # In ASCII, the page is right whatever encoding the shell that redirects it uses.
    return page.encode("ascii", "xmlcharrefreplace").decode()


@cache
def _html_templates() -> "Environment":
    templates = _templates(autoescape=True)
    templates.filters |= {"slug": slug, "column_groups": _column_groups, "image": _image}
    templates.tests |= {
        "table": lambda part: isinstance(part, Table),
        "drawing": lambda part: isinstance(part, Drawing),
    }
    return templates


def _templates(**options: Any) -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    return Environment(
        loader=PackageLoader("mvbench.reporting"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        **options,
    )


def _spans(table: Table) -> list[tuple[str, range]]:
    """Each group of columns, with their numbers."""
    starts = accumulate([table.n_labels, *(span for _, span in table.groups)])
    return [
        (name, range(at, at + span)) for (name, span), at in zip(table.groups, starts, strict=False)
    ]


def _column_groups(table: Table) -> list[list[tuple[str, range]]]:
    """The groups of a wide table stand apart, side by side where there is room."""
    groups = _spans(table)
    together = len(table.header) - table.n_labels <= _MOST_COLUMNS
    return [groups] if together or not groups else [[group] for group in groups]


def _image(drawing: Drawing) -> tuple[int, str]:
    """The width at which to show it, and its data."""
    png = picture(drawing, "png")
    width = int.from_bytes(png[16:20])  # from the PNG's header
    return round(width * _PIXELS_SHOWN), b64encode(png).decode()


# LaTeX and BibTeX, in ASCII that plain pdfLaTeX accepts

_COMMANDS = {
    **{character: f"\\{character}" for character in "_&%#"},
    # As the first character of a row, these two would be read as arguments of the \\ before.
    "[": "{[}",
    "*": "{*}",
    "]": "{]}",
    "$": r"\ensuremath{\mathdollar}",
    "\\": r"\textbackslash{}",
    "{": r"\textbraceleft{}",  # BibTeX counts a brace even after a backslash
    "}": r"\textbraceright{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': "''",
    "`": "{`}",
    "±": r"\ensuremath{\pm}",
    "†": r"\ensuremath{\dagger}",
    "×": r"\ensuremath{\times}",
    "µ": r"\ensuremath{\mu}",
    "–": "--",
    "—": "---",
    "‘": "{`}",
    "’": "'",
    "“": "{``}",
    "”": "''",
    "\xa0": "~",
    "ø": r"{\o}",
    "Ø": r"{\O}",
    "ß": r"{\ss}",
    "ł": r"{\l}",
    "Ł": r"{\L}",
    "æ": r"{\ae}",
    "Æ": r"{\AE}",
    "œ": r"{\oe}",
    "Œ": r"{\OE}",
    "ı": r"{\i}",
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
_GREEK = re.compile(r"GREEK SMALL LETTER (?!OMICRON)(\w+)")
_SPECIAL = re.compile(r"[^A-Za-z0-9 .,:;()/+=!?'@-]|-(?=-)")
_STYLES = {
    "": "%s",
    "best": r"\textbf{%s}",
    "second": r"\underline{\smash{%s}}",
    "aside": r"\textit{%s}",
}
_PLUS_MINUS = r"\,$\pm$\,"
_NEGATIVE = re.compile(r"(?<!\S)-(?=\d)")
_KEY = re.compile(r"(@\w+\s*[{(])[^,]*,")


class _Markup(str):
    """LaTeX, which a template does not escape again."""


def tex(text: str) -> str:
    """A character that the standard fonts lack is shown by its code, as U+4E2D."""
    return _SPECIAL.sub(_replacement, unicodedata.normalize("NFC", printable(text)))


def _replacement(match: re.Match[str]) -> str:
    character = match[0]
    if character == "-":
        return "-{}"  # two would become a dash
    if character in _COMMANDS:
        return _COMMANDS[character]
    base, *marks = list(unicodedata.normalize("NFD", character))
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"{{\\{_ACCENTS[marks[0]]}{{{base}}}}}"
    if "α" <= character <= "ω" and (greek := _GREEK.fullmatch(unicodedata.name(character))):
        return f"\\ensuremath{{\\{greek[1].lower().replace('lamda', 'lambda')}}}"
    return f"{{[}}U+{ord(character):04X}{{]}}"


def latex(template: str, document: Document) -> str:
    tables: dict[str, Table] = {}  # by label
    prefix = document.label or document.title
    for table in document.tables:
        tables[slug(f"{prefix[:40]} {table.name or table.title}", tables)] = table
    return _latex_templates().get_template(template).render(document=document, tables=tables)


@cache
def _latex_templates() -> "Environment":
    """Jinja's own delimiters are LaTeX's commonest characters, so these have angle brackets."""
    templates = _templates(
        block_start_string="<%",
        block_end_string="%>",
        variable_start_string="<<",
        variable_end_string=">>",
        comment_start_string="<#",
        comment_end_string="#>",
        finalize=lambda value: value if isinstance(value, _Markup) else tex(str(value)),
    )
    templates.filters |= {"math": _with_formulas, "cell": _cell, "spans": _spans}
    return templates


def _with_formulas(text: str, formulas: dict[str, list[str]]) -> _Markup:
    """Only within the names in `formulas` does $ start mathematics."""
    names = "|".join(map(re.escape, sorted(formulas, key=len, reverse=True)))
    parts = re.split(f"({names})", text) if formulas else [text]
    pieces = (pair for part in parts for pair in enumerate(formulas.get(part, [part])))
    return _Markup("".join(f"${piece}$" if number % 2 else tex(piece) for number, piece in pieces))


def _cell(item: Item, is_figure: bool, compact: bool, formulas: dict[str, list[str]]) -> _Markup:
    """In a compact table, the deviation is a subscript, and the marks stand above it."""
    text: str = _with_formulas(item.text, formulas)
    if is_figure:
        text = _NEGATIVE.sub("$-$", text).replace(r" \ensuremath{\pm} ", _PLUS_MINUS)
    elif text.startswith("("):
        text = "{}" + text  # booktabs' rules look ahead for a parenthesis
    signs = (r"$\dagger$" if item.tied else "") + item.mark
    mark = rf"\textsuperscript{{{signs}}}" if signs else ""
    if compact and is_figure and _PLUS_MINUS in text:
        text, _, deviation = text.partition(_PLUS_MINUS)
        above = (r"\dagger" if item.tied else "") + (item.mark and rf"\mathrm{{{item.mark}}}")
        mark = rf"\smash{{$_{{\pm{deviation}}}^{{{above}}}$}}"
    return _Markup(_STYLES[item.emphasis] % text + mark)


def bibtex(document: Document) -> str:
    entries: dict[str, str] = {}
    for citation, names in document.citations.items():
        key = slug(names[0], entries)
        used_for = tex(", ".join(names)).replace("@", " at ")  # even here, @ would start an entry
        registered = _KEY.sub(rf"\g<1>{key},", document.bibtex.get(citation, "").strip(), count=1)
        entries[key] = f"% {used_for}\n{registered or bibtex_note(key, citation)}\n"
    return "\n".join(entries.values())


def bibtex_note(key: str, citation: str) -> str:
    """A free-text citation stays whole: which of its parts is an author or a title is unknown."""
    return f"@misc{{{key},\n  key = {{{key}}},\n  note = {{{tex(' '.join(citation.split()))}}},\n}}"


# The formats, and a folder of them all

# The suffix of each format's file, and its writer.
FORMATS: dict[str, tuple[str, Callable[[Document], str]]] = {
    "table": (".txt", terminal),
    "markdown": (".md", markdown),
    "csv": (".csv", lambda document: rows_csv(document.rows)),
    "latex": ("-tables.tex", lambda document: latex("tables.tex", document)),
    "json": (".json", lambda document: json_text(document.rows)),
    "bibtex": (".bib", bibtex),
    "html": (".html", html),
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
            found[f"figures/{drawing.name}.png"] = picture(drawing, "png")
            found[f"figures/{drawing.name}.pdf"] = picture(drawing, "pdf")
    finally:
        gc.unfreeze()
    texts = {suffix: write(document) for suffix, write in FORMATS.values()}
    if document.protocol:
        texts["-protocol.tex"] = _with_formulas(document.protocol, document.formulas) + "\n"
    else:
        del texts["-protocol.txt"]
    texts[".tex"] = latex("document.tex", document)
    texts |= {f"-{name}.csv": rows_csv(rows) for name, rows in document.more_rows.items() if rows}
    return found | {document.stem + end: t.encode("utf-8", "replace") for end, t in texts.items()}
