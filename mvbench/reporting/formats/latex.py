"""LaTeX: tables to \\input into a paper, and a document that shows them with the figures."""

import re

from mvbench.analysis.rows import split_formulas
from mvbench.reporting.document import Document, Item, Table, slug
from mvbench.reporting.formats.tex_text import tex

_STYLES = {
    "": "%s",
    "best": r"\textbf{%s}",
    "second": r"\underline{\smash{%s}}",
    "aside": r"\textit{%s}",
}
_NEGATIVE = re.compile(r"(?<!\S)-(?=\d)")
_PREAMBLE = r"""\documentclass{article}
\usepackage[margin=2cm]{geometry}
\usepackage{booktabs,graphicx}
\setlength{\parindent}{0pt}
\setlength{\parskip}{1ex}
\sloppy
\begin{document}"""


def latex_tables(document: Document) -> str:
    head = [r"% Needs \usepackage{booktabs}. With graphicx as well, a wide table shrinks to fit."]
    head += [f"% {tex(warning)}" for warning in document.warnings]
    return "\n\n".join(["\n".join(head), *_tables(document)]) + "\n"


def latex_document(document: Document) -> str:
    """It stands beside the figures and the BibTeX file."""
    parts = [_PREAMBLE, rf"\section*{{{tex(document.title)}}}", *map(tex, document.warnings)]
    parts += [latex_protocol(document)] if document.protocol else []
    # LaTeX holds only so many floats in waiting.
    parts += [table + "\n\\clearpage" for table in _tables(document)]
    parts += [
        rf"\begin{{center}}\parbox{{\linewidth}}{{\centering"
        rf"\includegraphics{{figures/{drawing.name}.pdf}}\par\small {tex(drawing.caption)}}}"
        r"\end{center}"
        for drawing in document.drawings
    ]
    for each in document.statements:
        verdict = rf"\textbf{{{each.verdict}:}} " if each.verdict else ""
        parts.append(verdict + tex(f"{each.sentence} {each.evidence}"))
    if document.citations:
        parts.append(rf"\nocite{{*}}\bibliographystyle{{plain}}\bibliography{{{document.stem}}}")
    return "\n\n".join([*parts, r"\end{document}"]) + "\n"


def latex_protocol(document: Document) -> str:
    return _tex(document.protocol, document.formulas) + "\n"


def _tex(text: str, formulas: set[str]) -> str:
    """Only within the names in `formulas` does $ start mathematics."""
    names = "|".join(map(re.escape, sorted(formulas, key=len, reverse=True)))
    parts = re.split(f"({names})", text) if formulas else [text]
    return "".join(
        f"${piece}$" if number % 2 else tex(piece)
        for part in parts
        for number, piece in enumerate(split_formulas(part) if part in formulas else [part])
    )


def _tables(document: Document) -> list[str]:
    by_label: dict[str, str] = {}
    prefix = document.label or document.title
    for table in document.tables:
        label = slug(f"{prefix[:40]} {table.name or table.title}", by_label)
        by_label[label] = _table(table, label, document.formulas)
    return list(by_label.values())


def _table(table: Table, label: str, formulas: set[str]) -> str:
    legend = table.typeset_legend
    caption = f"{table.caption or table.title + '.'} {legend}"
    columns = "l" * table.n_labels + "r" * (len(table.header) - table.n_labels)
    lines = [
        r"\begin{table*}[!htp]",
        rf"\caption{{{_tex(caption.strip(), formulas)}}}",
        rf"\label{{tab:{label}}}",
        r"\smallskip\centering\footnotesize\setlength{\tabcolsep}{4pt}",
        r"\renewcommand{\arraystretch}{1.1}",
        r"\providecommand{\resizebox}[3]{#3}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        *_groups(table),
        _line([tex(name) for name in table.header]),
    ]
    for block in table.blocks:
        lines.append(r"\midrule")
        for row in block:
            lines.append(
                _line([_item(x, i >= table.n_labels, formulas) for i, x in enumerate(row)])
            )
    notes = [rf"\textsuperscript{{{mark}}}{tex(text)}" for text, mark in table.footnotes.items()]
    lines += [r"\bottomrule", r"\end{tabular}}", r"\par\smallskip\raggedright"]
    return "\n".join([*lines, *(rf"{note}\par" for note in notes), r"\end{table*}"])


def _groups(table: Table) -> list[str]:
    if not table.groups:
        return []
    names, rules, start = [""] * table.n_labels, "", table.n_labels + 1
    for name, span in table.groups:
        names.append(rf"\multicolumn{{{span}}}{{c}}{{{tex(name)}}}")
        rules += rf"\cmidrule(lr){{{start}-{start + span - 1}}}"
        start += span
    return [_line(names), rules]


def _line(texts: list[str]) -> str:
    return " & ".join(texts) + r" \\"


def _item(item: Item, is_figure: bool, formulas: set[str]) -> str:
    text = _tex(item.text, formulas)
    if is_figure:
        text = _NEGATIVE.sub("$-$", text).replace(r" \ensuremath{\pm} ", r"\,$\pm$\,")
    elif text.startswith("("):
        text = "{}" + text  # booktabs' rules look ahead for a parenthesis
    signs = (r"$\dagger$" if item.tied else "") + item.mark
    mark = rf"\textsuperscript{{{signs}}}" if signs else ""
    return _STYLES[item.emphasis] % text + mark
