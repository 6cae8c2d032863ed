"""One HTML page that needs no other file, no network and no script."""

from base64 import b64encode
from collections import Counter
from html import escape

from mvbench.reporting.document import Document, Drawing, Item, Statement, Table

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1b1b1b; background: #fff;
  max-width: 76rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h2 { margin-top: 2.5rem } h3 { font-size: 1rem; margin: 2rem 0 .5rem }
nav a { margin-right: 1rem; color: #005a8c }
.warning { border-left: 4px solid #e69f00; background: #fdf6e3; padding: .5rem 1rem }
.wide { overflow-x: auto }
table { border-collapse: collapse; border-block: 2px solid; font-size: .85rem;
  font-variant-numeric: tabular-nums }
th, td { padding: .15rem .55rem; text-align: right; white-space: nowrap }
.name { text-align: left } th[colspan]:not(:empty) { text-align: center }
tbody { border-top: 1px solid } tbody tr:hover { background: #f2f2f2 }
i, .note, figcaption, details p { color: #555 }
.note, figcaption { font-size: .85rem; margin: .3rem 0 }
details, .statement { margin: .35rem 0 } details p { margin: .2rem 0 .6rem 1.1rem }
summary { cursor: pointer }
.verdict { padding: 0 .4rem; border-radius: 3px; color: #fff; background: #666 }
.safe { background: #0072b2 } .unsafe { background: #b84d00 }
.figures { display: flex; flex-wrap: wrap; gap: 2rem 1.5rem; align-items: start }
figure { margin: 0; display: table } figcaption { display: table-caption; caption-side: bottom }
img { display: block; max-width: calc(100vw - 2rem) }
"""
_TAGS = {"best": "b", "second": "u", "aside": "i"}
_PIXELS_SHOWN = 0.59  # three column-wide figures in a row


def page(document: Document) -> str:
    figures = "".join(map(_figure, document.drawings))
    references = "".join(
        f"<li><b>{escape(', '.join(names))}</b>: {escape(citation)}</li>\n"
        for citation, names in document.citations.items()
    )
    sections = {
        "Tables": "".join(map(_table, document.tables)),
        "Figures": figures and f'<div class="figures">\n{figures}</div>',
        "Verdicts": _verdicts(document.statements),
        "Sources": references and f"<ul>\n{references}</ul>",
    }
    shown = {name: body for name, body in sections.items() if body}
    lines = [
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escape(document.title)}</title>\n<style>{_STYLE}</style>\n</head>\n<body>",
        f"<h1>{escape(document.title)}</h1>",
        *(f'<p class="warning">{escape(warning)}</p>' for warning in document.warnings),
        "<nav>" + " ".join(f'<a href="#{name.lower()}">{name}</a>' for name in shown) + "</nav>",
        *(f'<h2 id="{name.lower()}">{name}</h2>\n{body}' for name, body in shown.items()),
        "</body>\n</html>\n",
    ]
    # In ASCII, the page is right whatever encoding the shell that redirects it uses.
    return "\n".join(lines).encode("ascii", "xmlcharrefreplace").decode()


def _table(table: Table) -> str:
    def row(tag: str, texts: list[str]) -> str:
        starts = [f'<{tag} class="name">'] * table.n_labels + [f"<{tag}>"] * len(texts)
        return f"<tr>{''.join(f'{a}{b}</{tag}>' for a, b in zip(starts, texts, strict=False))}</tr>"

    spans = "".join(f'<th colspan="{span}">{escape(name)}</th>' for name, span in table.groups)
    notes = [escape(table.legend.format(best="Bold", second="Underlined", tied="†"))]
    notes += [f"<sup>{mark}</sup> {escape(text)}" for text, mark in table.footnotes.items()]
    lines = [
        f'<h3>{escape(table.title)}</h3>\n<div class="wide"><table>\n<thead>',
        spans and f'<tr><th colspan="{table.n_labels}"></th>{spans}</tr>',
        row("th", [escape(name) for name in table.header]) + "</thead>",
    ]
    for block in table.blocks:
        lines += ["<tbody>", *(row("td", list(map(_item, items))) for items in block), "</tbody>"]
    lines += ["</table></div>", *(f'<p class="note">{note}</p>' for note in notes)]
    return "\n".join(lines) + "\n"


def _item(item: Item) -> str:
    text = escape(item.text)
    if tag := _TAGS.get(item.emphasis):
        text = f"<{tag}>{text}</{tag}>"
    signs = ("†" if item.tied else "") + item.mark
    return f"{text}<sup>{signs}</sup>" if signs else text


def _figure(drawing: Drawing) -> str:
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
