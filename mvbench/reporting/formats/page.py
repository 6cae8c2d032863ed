"""One HTML page that needs no other file, no network and no script."""

from base64 import b64encode
from collections import Counter
from collections.abc import Iterable, Mapping
from html import escape
from itertools import accumulate

from mvbench.reporting.document import Document, Drawing, Item, Statement, Table, slug

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1b1b1b; background: #fff;
  max-width: 76rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h2 { margin-top: 2.5rem } h3 { font-size: 1rem; margin: 2rem 0 .5rem }
nav { display: flex; flex-wrap: wrap } nav a { margin-right: 1rem; color: #005a8c }
.warning { border-left: 4px solid #e69f00; background: #fdf6e3; padding: .5rem 1rem }
.parts { display: flex; flex-wrap: wrap; gap: 1rem 2rem; align-items: start }
.wide { overflow-x: auto; max-width: 100% }
table { border-collapse: collapse; border-block: 2px solid; font-size: .85rem;
  font-variant-numeric: tabular-nums }
th, td { padding: .15rem .55rem; text-align: right; white-space: nowrap }
td { vertical-align: baseline } sup { line-height: 0 }
.name { text-align: left; white-space: normal; min-width: 7rem; max-width: 22rem }
thead th[colspan] { text-align: center; white-space: normal }
@media (max-width: 700px) {
  body { padding: 0 .5rem } table { font-size: .75rem } th, td { padding: .15rem .25rem }
  .name { min-width: 5.5rem } td:not(.name) { white-space: normal; overflow-wrap: normal }
}
tbody { border-top: 1px solid } tbody tr:hover { background: #f2f2f2 }
i, .note, figcaption, details p { color: #555 }
.note, figcaption { font-size: .85rem; margin: .3rem 0 }
details, .statement { margin: .35rem 0 } details p { margin: .2rem 0 .6rem 1.1rem }
summary { cursor: pointer }
.verdict { padding: 0 .4rem; border-radius: 3px; color: #fff; background: #666 }
.safe { background: #0072b2 } .unsafe { background: #b84d00 }
.figures { display: flex; flex-wrap: wrap; gap: 2rem 1.5rem; align-items: start }
figure { margin: 0; display: table } figcaption { display: table-caption; caption-side: bottom }
img { display: block; max-width: calc(100vw - 3rem) }
"""
_TAGS = {"best": "b", "second": "u", "aside": "i"}
_MOST_COLUMNS = 4  # of figures, on a telephone
_PIXELS_SHOWN = 0.59  # three column-wide figures in a row


def page(document: Document) -> str:
    figures = "".join(map(figure, document.drawings))
    references = "".join(
        f"<li><b>{escape(', '.join(names))}</b>: {escape(citation)}</li>\n"
        for citation, names in document.citations.items()
    )
    sections = {
        "Tables": "".join(map(table, document.tables)),
        "Figures": figures and f'<div class="figures">\n{figures}</div>',
        "Verdicts": _verdicts(document.statements),
        "Protocol": document.protocol and paragraph(document.protocol),
        "Sources": references and f"<ul>\n{references}</ul>",
    }
    return document_of(document.title, document.warnings, sections)


def document_of(title: str, warnings: Iterable[str], sections: Mapping[str, str]) -> str:
    """`sections` are HTML, by their headings."""
    shown = {name: body for name, body in sections.items() if body}
    lines = [
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escape(title)}</title>\n<style>{_STYLE}</style>\n</head>\n<body>",
        f"<h1>{escape(title)}</h1>",
        *(f'<p class="warning">{escape(warning)}</p>' for warning in warnings),
        "<nav>" + " ".join(f'<a href="#{slug(name)}">{name}</a>' for name in shown) + "</nav>",
        *(f'<h2 id="{slug(name)}">{name}</h2>\n{body}' for name, body in shown.items()),
        "</body>\n</html>\n",
    ]
    # In ASCII, the page is right whatever encoding the shell that redirects it uses.
    return "\n".join(lines).encode("ascii", "xmlcharrefreplace").decode()


def paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def bullets(texts: Iterable[str]) -> str:
    items = "".join(f"<li>{escape(text)}</li>\n" for text in texts)
    return items and f"<ul>\n{items}</ul>"


def table(table: Table) -> str:
    """Its groups of columns stand apart, side by side where there is room."""
    starts = list(accumulate([table.n_labels, *(span for _, span in table.groups)]))
    groups = [
        (name, range(at, at + span)) for (name, span), at in zip(table.groups, starts, strict=False)
    ]
    together = len(table.header) - table.n_labels <= _MOST_COLUMNS
    parts = [groups] if together or not groups else [[group] for group in groups]
    notes = [escape(table.typeset_legend)]
    notes += [f"<sup>{mark}</sup> {escape(text)}" for text, mark in table.footnotes.items()]
    lines = [
        f'<h3>{escape(table.caption or table.title)}</h3>\n<div class="parts">',
        *(_part(table, part) for part in parts),
        "</div>",
        *(f'<p class="note">{note}</p>' for note in notes),
    ]
    return "\n".join(lines) + "\n"


def _part(table: Table, groups: list[tuple[str, range]]) -> str:
    """A first column that names each block becomes a line of its own, which saves its width."""
    names_blocks = table.n_labels > 1 and not any(r[0].text for b in table.blocks for r in b[1:])
    labels = range(names_blocks, table.n_labels)
    figures = [at for _, span in groups for at in span] or range(table.n_labels, len(table.header))

    def row(tag: str, texts: list[str]) -> str:
        cells = [f'<{tag} class="name">{texts[at]}</{tag}>' for at in labels]
        return f"<tr>{''.join(cells + [f'<{tag}>{texts[at]}</{tag}>' for at in figures])}</tr>"

    spans = "".join(f'<th colspan="{len(span)}">{escape(name)}</th>' for name, span in groups)
    lines = [
        '<div class="wide"><table>\n<thead>',
        spans and f'<tr><th colspan="{len(labels)}"></th>{spans}</tr>',
        row("th", [escape(name) for name in table.header]) + "</thead>",
    ]
    for block in table.blocks:
        width = len(labels) + len(figures)
        heading = (
            f'<tr><th class="name" colspan="{width}">{_item(block[0][0])}</th></tr>'
            if names_blocks
            else ""
        )
        rows = (row("td", list(map(_item, items))) for items in block)
        lines += ["<tbody>", heading, *rows, "</tbody>"]
    return "\n".join([*lines, "</table></div>"])


def _item(item: Item) -> str:
    text = escape(item.text)
    if tag := _TAGS.get(item.emphasis):
        text = f"<{tag}>{text}</{tag}>"
    signs = ("†" if item.tied else "") + item.mark
    return f"{text}<sup>{signs}</sup>" if signs else text


def figure(drawing: Drawing) -> str:
    caption, data = escape(drawing.caption), b64encode(drawing.png).decode()
    width = round(int.from_bytes(drawing.png[16:20]) * _PIXELS_SHOWN)  # from the PNG's header
    image = f'<img alt="{drawing.name}" width="{width}" src="data:image/png;base64,{data}">'
    return f"<figure>{image}<figcaption>{caption}</figcaption></figure>\n"


def _verdicts(statements: list[Statement]) -> str:
    tally = Counter(each.verdict for each in statements if each.verdict)
    counts = ", ".join(f"{count} {verdict}" for verdict, count in tally.most_common())
    lines = [f"<p>{counts}. Open a verdict for its evidence.</p>"] if tally else []
    for each in statements:
        badge = f'<b class="verdict {each.verdict}">{each.verdict}</b> ' if each.verdict else ""
        text = badge + escape(each.sentence)
        lines.append(
            f"<details><summary>{text}</summary><p>{escape(each.evidence)}</p></details>"
            if each.evidence
            else f'<p class="statement">{text}</p>'
        )
    return "\n".join(lines)
