"""Names stay text in every format, and the figures show what the tables do."""

import csv
import io
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mvbench.analysis.rows import Selection
from mvbench.data.files import write_whole
from mvbench.reporting import writers
from mvbench.reporting.comparison import comparison_document
from mvbench.reporting.document import Document, Item, Table
from mvbench.reporting.report import report_document
from mvbench.reporting.style import picture
from mvbench.reporting.writers import bibtex_note, tex

NAMES = [
    "_a & 5% #1",
    "<script>alert(1)</script>",
    '=[x]* $\\bad$ {~^ | "it\'s" @é ø λ 中\n\x1b[2J',
]
BASE = np.array([0.5, 0.6, 0.7, 0.8, 0.55])


@pytest.fixture
def odd(made):
    made.name = " ".join(NAMES)
    for dataset in ("[a]_&%#", "(b) ../<script>"):
        for rate in (0.1, 0.5):
            for number, name in enumerate(NAMES):
                scores = [*(BASE - number / 10)[:4], "failed" if number == 2 else 0.5]
                where = {"dataset": dataset, "rate": rate, "citation": f"{dataset} }}"}
                made.add(name, scores, alone=BASE, method={"citation": name}, **where)
    return made


@pytest.mark.system
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex and booktabs")
def test_the_latex_and_bibtex_compile(odd, tmp_path):
    def succeeds(*command):
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout[-2000:]
        assert "Warning--" not in result.stdout

    files = writers.files(report_document(odd))
    write_whole({tmp_path / name: content for name, content in files.items()})
    (tmp_path / "pairs.tex").write_text(writers.render(comparison_document(odd, NAMES[0]), "latex"))
    main = report_document(odd, {"acc": NAMES[2]}, selection=Selection(tables=["main"]))
    (tmp_path / "main.tex").write_text(writers.render(main, "latex"))
    every_character = tex("".join(map(chr, range(0x400))))
    (tmp_path / "paper.tex").write_text(
        r"\documentclass[twocolumn]{article}\usepackage{booktabs}\begin{document}"
        rf"\input{{report-tables}}\input{{pairs}}\input{{main}}{every_character}\end{{document}}"
    )
    latex = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error"]
    succeeds(*latex, "paper")
    succeeds(*latex, "report")
    succeeds("bibtex", "report")
    succeeds(*latex, "report")
    assert (tmp_path / "report.bbl").read_text().count(r"\bibitem") == 6  # with mvbench


@given(st.text())
def test_any_text_becomes_ascii_with_balanced_braces(text):
    for written in (tex(text), bibtex_note("key", text)):
        assert written.isascii()
        depths = np.cumsum([0, *((c == "{") - (c == "}") for c in written)])
        assert depths.min() == depths[-1] == 0
        assert not re.search(r"(?<!\\)[_&%#$]", written)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_names_stay_text(odd):
    document = report_document(odd, selection=Selection(datasets="(b) ../<script>"))
    page = Page(writers.render(document, "html"))
    assert "script" not in page.tags
    assert NAMES[1] in page.text
    assert "more than 1 point of acc on the complete samples: acc" in page.text
    assert {link[:10] for link in page.links if link[0] != "#"} == {"data:image"}
    assert all(re.fullmatch(r"[a-z0-9-]+", drawing.name) for drawing in document.drawings)
    assert picture(document.drawings[0], "pdf").startswith(b"%PDF")

    latex = writers.latex("document.tex", document)
    assert latex.isascii()
    assert all(tex(name) in latex for name in NAMES)
    assert not re.search(r"<script|\\bad|(?<!\\)[_#]a|5% ", latex)

    markdown = writers.render(document, "markdown")
    assert "<" not in markdown.replace("<ins>", "").replace("</ins>", "")
    table = [line for line in markdown.splitlines() if line.startswith("|")][:5]
    assert {len(re.findall(r"(?<!\\)\|", line)) for line in table} == {5}
    assert "\x1b" not in writers.render(document, "table")
    rows = list(csv.DictReader(io.StringIO(writers.render(document, "csv"))))
    assert f"'{NAMES[2]}" in [row["method"] for row in rows]


def test_bibtex_holds_a_free_text_citation_whole(made):
    made.add("mine", BASE, method={"citation": "Cai, Løkse and\n Ding, A title, AAAI 2019"})
    text = writers.render(report_document(made), "bibtex").partition("% mine")[2]
    assert dict(re.findall(r"(\w+) = \{(.*)\},\n", text)) == {
        "key": "mine",
        "note": r"Cai, L{\o}kse and Ding, A title, AAAI 2019",
    }


def test_the_figures_hold_the_means_intervals_and_margin(made):
    for rate in (0.1, 0.5):
        made.add("a", BASE - rate / 2, alone=BASE[::-1], rate=rate)
    made.add("a", [0.2, 0.3, "failed", "failed", "failed"], rate=0.7)
    by_rate, by_cpu, forest = (d.figure.axes[0] for d in report_document(made).draw())
    means, bars, hollow = by_rate.lines
    assert means.get_xydata() == pytest.approx(np.array([[0.1, 58], [0.5, 38], [0.7, 25]]))
    assert bars.get_ydata()[:2] == pytest.approx(58 + np.array([-100, 100]) * BASE.std(ddof=1))
    assert (list(hollow.get_xdata()), hollow.get_markerfacecolor()) == ([0.7], "white")
    assert by_cpu.lines[0].get_xydata() == pytest.approx(np.array([[0.38, 38]]))
    drawn = {line.get_label(): list(line.get_xdata()) for line in forest.lines}
    assert (drawn["inconclusive"], drawn["unsafe"]) == (pytest.approx([-5]), pytest.approx([-25]))
    assert drawn["margin"] == [-1, -1]


def test_a_forest_row_shows_the_comparison_that_decides(made):
    made.add("a", BASE, alone=BASE)  # ties in every repeat, which is a p of 0
    made.add("b", BASE - [0.3, 0.31, 0.29, 0.3, 0.3])
    series, weak = made.series[0], made.series.pop()
    series.claims = ["views"]
    series.arms |= {"previous-views": series.arms["complete-only"], "new-view": weak.arms["full"]}
    forest = list(report_document(made).draw())[-1].figure.axes[0]
    assert [t.get_text() for t in forest.texts] == ["a, 0.5, 2 views vs previous", "63.00 : 63.00"]


def test_a_page_of_sections_escapes_each_kind_of_part_and_omits_empty_ones():
    name = NAMES[1]
    table = Table(name, [name], 1, blocks=[[[Item(name, "best")]]], footnotes={name: "a"})
    sections = {name: [name, [name], table], "Empty": [[]]}
    page = Page(writers.html(Document(name, warnings=[name], sections=sections)))
    assert "script" not in page.tags
    assert page.text.count(name) == 11
    assert page.links == ["#script-alert-1-script"]
