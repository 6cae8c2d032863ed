"""The field's main table, what its caption discloses, and the figures beside it."""

import csv
import io
import json
import re
import shlex
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

import mvbench
from manual import DOCS, blocks
from mvbench import DatasetEntry, InputError, MethodEntry
from mvbench.analysis.rows import Selection, as_shown
from mvbench.plugins.catalog import VERSION, catalog
from mvbench.records import Results, Tuning
from mvbench.reporting import writers
from mvbench.reporting.comparison import comparison_document
from mvbench.reporting.report import report_document
from mvbench.reporting.style import picture
from mvbench.reporting.writers import tex
from mvbench.storage.exports import line_of, locate, read_export, series_of

BASE = np.array([0.5, 0.6, 0.7, 0.8, 0.55])
METRICS = {"acc": "ACC", "nmi": "NMI", "ari": "ARI"}
OURS = f"mvbench's implementation (version {VERSION})"
ONE_SETTING = "has one setting for all datasets"
needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex and booktabs")


def main(results, metrics=(), published=False, **selection):
    selection = Selection(tables=["main"], **selection)
    return report_document(as_shown(results), metrics, published, selection=selection)


def texts(table):
    return [[item.text for item in row] for row in table.rows]


@pytest.fixture(scope="module")
def shipped():
    """CUB at rate 0.5, with published figures and two rows of one method."""
    found = read_export(locate("since-2022"))
    return replace(found, series=[s for s in found.series if s.setting.dataset == "cub"])


def grid_of(made, methods, datasets, rates):
    for dataset in datasets:
        for rate in rates:
            for number, name in enumerate(methods):
                made.add(name, BASE - rate / 10 - number / 100, dataset=dataset, rate=rate)
    for series in made.series:
        series.metrics = dict.fromkeys(METRICS, True)
        for run in series.runs:
            run.scores |= {"nmi": run.scores["acc"] - 0.1, "ari": run.scores["acc"] - 0.2}
    return made


def test_rates_run_down_and_metrics_stand_under_each_dataset(made):
    grid_of(made, "ab", "xyz", [0.5, 0.1])
    del made.series[-1], made.series[1::4]  # b lacks z at 0.1, and everything at 0.5
    found = main(made, METRICS, rows=["b=B", "a"], datasets=["z=Z", "x"])
    (table,) = found.tables
    assert (table.groups, table.header[2:]) == ([("Z", 3), ("x", 3)], ["ACC", "NMI", "ARI"] * 2)
    assert [[text.split(" ±")[0] for text in row] for row in texts(table)] == [
        ["missing rate 0.1", "B", "-", "-", "-", "61.00", "51.00", "41.00"],
        ["", "a", *["62.00", "52.00", "42.00"] * 2],
        ["missing rate 0.5", "B", *["-"] * 6],
        ["", "a", *["58.00", "48.00", "38.00"] * 2],
    ]
    assert "A dash: no result." in table.legend
    assert r"\textbf{62.00}\smash{$_{\pm12.04}^{}$}" in writers.render(found, "latex")


@pytest.mark.parametrize(
    ("setting", "label"),
    [
        ({"protocol": "noisy"}, "share of noise 0.5"),
        ({"protocol": "noise-view+cells"}, "missing rate 0.5"),
        ({"protocol": "misalign+samples"}, "rate 0.5"),
        ({"protocol": "uninstalled"}, "rate 0.5"),
        ({"protocol": "none", "rate": None}, "a"),
    ],
)
def test_a_block_is_named_as_its_protocol_names_the_rate(made, setting, label):
    made.add("a", BASE, **setting)
    assert texts(main(made).tables[0])[0][0] == label


def test_a_large_table_is_split_evenly_and_loses_no_figure(made):
    tables = main(grid_of(made, "abcdefghijk", "wxyz", [0.1, 0.3, 0.5, 0.7]), METRICS).tables
    assert [(len(table.groups), len(table.blocks)) for table in tables] == [(2, 2)] * 4
    assert sum("±" in text for t in tables for row in texts(t) for text in row) == 11 * 4 * 4 * 3


def test_a_note_on_a_whole_row_stands_by_its_name(made):
    for dataset in "xy":
        made.add("long", [*BASE, *BASE], dataset=dataset)
        made.add("short", BASE - 0.1, dataset=dataset)
        made.add("fails", [0.1, 0.1 if dataset == "x" else "failed"] * 5, dataset=dataset)
    (table,) = main(made).tables
    marks = [[item.mark for item in row[1:]] for row in table.rows]
    assert marks == [["", "", ""], ["a", "", ""], ["", "", "b"]]
    assert table.footnotes["mean of 5 repeats"] == "a"


TUNING = Tuning(trials=3, criterion="silhouette", space={"k": [1, 2]}, declared=True)


@pytest.mark.parametrize(
    ("method", "said"),
    [
        ({"origin": "cca"}, "row, graph and pvc are mvbench's implementations"),
        ({"origin": "cca", "tuning": TUNING}, f"is {OURS}, and is tuned in each repeat"),
        ({"origin": "cca", "oracle": True}, f"is {OURS}, and chooses with the true labels"),
        ({"origin": "cca", "pick": "dbi"}, f"is {OURS}, and is picked from a grid in each setting"),
        ({"origin": "cca", "imported": True}, "is imported from a file of results, and has"),
        (
            {"origin": "m.py:M", "per_dataset": True},
            "of mvbench, and has settings for each dataset",
        ),
        ({"origin": "m.py:cca"}, f"is not part of mvbench, and {ONE_SETTING}"),
        ({"origin": "imml"}, "is other code, run through the wrapper imml, and"),
        ({"origin": "command"}, "is other code, run through the wrapper command, and"),
        ({"origin": ""}, "has code of unrecorded origin, and"),
    ],
)
def test_every_caption_says_what_is_true_of_each_row(made, method, said):
    for dataset in "xy":
        made.add("row", BASE, method=method, dataset=dataset)
        made.add("graph", BASE - 0.1, method={"origin": "graph"}, dataset=dataset)
        made.add("pvc", BASE - 0.2, method={"origin": "pvc"}, dataset=dataset)
    found = report_document(made)
    rivals = f"graph and pvc are mvbench's implementations (version {VERSION}), and each has"
    for text in (found.protocol, found.tables[0].disclosure, found.tables[-1].disclosure):
        assert said in text
        assert rivals in text
    assert all(table.disclosure for table in comparison_document(made, "graph").tables)


def test_a_plugin_is_credited_and_an_own_run_names_the_version_that_made_it(made, monkeypatch):
    monkeypatch.setattr(catalog().owner(MethodEntry, "consensus"), "package", "theirs")
    made.add("consensus", BASE, method={"origin": "consensus"})
    made.add("cca", BASE, method={"origin": "cca"})
    for run in made.series[-1].runs:
        run.environment["version.mvbench"] = "0.0.7"
    said = report_document(made).tables[0].disclosure
    assert "consensus is from the package theirs" in said
    assert "cca is mvbench's implementation (version 0.0.7)" in said


@pytest.mark.parametrize(
    ("where", "said"),
    [("dataset", "has settings for each dataset"), ("rate", "has parameters that vary")],
)
def test_a_label_does_not_hide_parameters_that_vary(made, where, said):
    for k, value in enumerate({"dataset": "xy", "rate": (0.1, 0.5)}[where]):
        method = {"origin": "m.py:M", "labelled": True, "params": {"k": k}, "changed": ["k"]}
        made.add("mine", BASE, method=method, **{where: value})
    assert (
        f"is not part of mvbench, and {said}" in main(made, rows="mine=Ours").tables[0].disclosure
    )


def test_only_unaltered_shipped_results_are_called_mvbenchs(shipped):
    (series,) = (each for each in shipped.series if each.method.name == "imvc-cbg")
    assert f"X is {OURS}, and {ONE_SETTING}." in main(shipped, rows="imvc-cbg=X").protocol
    altered = series.model_copy(deep=True)
    altered.full.runs[0].scores["nmi"] += 0.01
    theirs = Results("theirs", [series_of(json.loads(line_of(altered)))])
    assert "X is imported from a file" in main(theirs, rows="imvc-cbg=X").protocol


def test_the_bibliography_cites_mvbench_once_as_its_citation_file_does(made):
    made.add("consensus", BASE, method={"origin": "consensus"})
    bibtex = writers.render(report_document(made), "bibtex")
    cff = (DOCS.parent / "CITATION.cff").read_text("utf-8")
    assert re.findall(r"@\w+\{(.*),", bibtex) == ["mvbench"]
    for part in (*re.findall(r'title: "(.*)"', cff), *re.findall(r"- name: (.*)", cff)):
        assert f"{{{{{part}}}}}" in bibtex
    assert f"version {VERSION}" in bibtex


def test_results_stored_without_a_datasets_authors_get_them(shipped):
    fields = json.loads(line_of(shipped.series[0]))
    fields["setting"]["citation"] = (
        "Distributed in UeharaSetsuYu/Multi-view-Datasets; authors not stated"
    )
    assert "Catherine Wah" in writers.render(main(Results("", [series_of(fields)])), "bibtex")
    assert not [e for e in catalog().entries(DatasetEntry) if "not stated" in e.citation]


def test_a_name_means_the_plainest_row_and_needs_no_marks(made):
    changed = {"params": {"k": 5}, "changed": ["k"]}
    made.add("a", BASE, method={"imported": True})
    made.add("a", BASE + 0.01, method={"imported": True, **changed})
    made.add("b", BASE + 0.02, method={"imported": True, "fill": "mean"})
    made.add("b", BASE + 0.03, method={"fill": "mean"})
    made.add("b", BASE + 0.04, method={"fill": "mean", "tuning": TUNING})
    made.add("c", BASE + 0.05, method=changed)
    (table,) = main(made, rows=["a=A", "a [k=5]=A5", "b=B", "c=C"]).tables
    assert [(row[1], row[2][:2]) for row in texts(table)] == [
        *(("A", "63"), ("A5", "64"), ("B (mean fill)", "66"), ("C", "68"))
    ]


def test_chosen_rows_bring_only_their_own_published_figures(shipped):
    found = main(shipped, "acc", published=True, rows="dvimc=DVIMC")
    assert {row[1] for row in texts(found.tables[0])} == {"DVIMC", "DVIMC (published)"}
    assert {row["method"] for row in found.rows} == {"dvimc"}
    assert "Published rows are quoted" in found.protocol
    fewer = replace(shipped, series=[s for s in shipped.series if s.method.name != "dvimc"])
    both = main(fewer, "acc", published=True, rows=["imvc-cbg=C", "dvimc=D"])
    assert "D (published)" in [row[1] for row in texts(both.tables[0])]
    with pytest.raises(InputError, match="Choose one of those too"):
        main(fewer, published=True, rows="dvimc")


def test_verdicts_come_only_where_no_table_or_theirs_is_chosen(made):
    made.add("a", BASE, alone=BASE - 0.1)
    chosen = ([], ["verdicts"], ["scores"], ["main", "costs"])
    found = [report_document(made, selection=Selection(tables=tables)) for tables in chosen]
    assert [len(each.statements) for each in found] == [1, 1, 0, 0]
    assert [len(each.tables) for each in found] == [2, 0, 1, 2]


def test_figures_take_the_tables_names_order_and_spread(made):
    made.add("b", BASE, rate=0.5)  # the first setting lacks the first row
    for rate in (0.1, 0.5):
        made.add("a", [1, 1, 1, 1, 0.2], rate=rate)
    rows = {"b": r"B $\lambda$", "a": r"A $\unknown$"}
    drawing = next(main(made, "acc=ACC", rows=rows, datasets="d=D", math=True).draw())
    (axes,), (legend,) = drawing.figure.axes, drawing.figure.legends
    assert [text.get_text() for text in legend.get_texts()] == [rows["b"], r"A \$\unknown\$"]
    labels = axes.get_title(), axes.get_xlabel(), axes.get_ylabel()
    assert labels == ("D", "missing rate", "ACC (%), mean ± s.d.")
    assert 100 < axes.get_ylim()[1] < 103  # the bar would end at 120
    assert drawing.caption.startswith("ACC against the missing rate on D")
    assert picture(drawing, "png")


def test_given_names_stay_text_in_rows_headings_and_captions(made):
    odd = "=1+1 {best} <i>&_% \\x $y$"
    made.add("a", BASE)
    found = main(made, {"acc": f"{odd}m"}, rows={"a": f"{odd}r"}, datasets={"d": f"{odd}d"})
    latex, html = (writers.render(found, format) for format in ("latex", "html"))
    for end in "mrd":
        assert latex.count(tex(odd + end)) == 2  # in the caption, and in the table
        assert html.count(f"{{best}} &lt;i&gt;&amp;_% \\x $y${end}") >= 2
    assert "<i>&" not in html
    (row,) = csv.DictReader(io.StringIO(writers.render(found, "csv")))
    assert row["label"] == f"'{odd}r"


def compiled(folder, tables, packages):
    (folder / "doc.tex").write_text(
        rf"\documentclass[twocolumn]{{article}}\usepackage{{{packages}}}"
        rf"\begin{{document}}\input{{{tables}}}\end{{document}}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "doc"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-2000:]
    assert not re.search("Overfull|Float too large", result.stdout), result.stdout[-2000:]


@pytest.mark.system
@needs_latex
def test_the_manuals_table_fits_two_columns_without_shrinking(cli, workdir):
    """Shipped rows stand in for the first command, as its data would have to be downloaded."""
    mvbench.import_results("dsimvc-table1", name="paper")
    (_, commands), *_ = blocks("reports.md", "## A paper's main table")
    report = commands.replace("\\\n", "").splitlines()[1].replace("mine.py:Mine", "ueaf")
    result = cli(*shlex.split(report.replace("-o paper", "--format latex"))[1:])
    assert result.returncode == 0, result.stderr
    (workdir / "tables.tex").write_text(latex := result.stdout)
    assert (latex.count(r"\begin{table*}"), latex.count(r"\label{tab:paper-main}")) == (1, 1)
    assert latex.count(r"_{\pm") == (7 * 9 - 3) * 4  # ueaf lacks Scene-15
    compiled(workdir, "tables", "booktabs")


@pytest.mark.system
@needs_latex
@pytest.mark.parametrize("n_methods", [7, 8, 9, 50])
def test_the_largest_tables_fit_the_page(made, tmp_path, n_methods):
    methods = [f"a method with a long name, {number}" for number in range(n_methods)]
    methods = methods if n_methods > 8 else list("abcdefgh"[:n_methods])  # these are not shrunk
    grid_of(made, methods, "xyz", [0.1, 0.3, 0.5, 0.7])
    for number, series in enumerate(made.series[::5] if n_methods == 9 else ()):
        series.full.runs[0].status, series.full.runs[0].reason = "failed", f"cause {number} " * 25
    found = main(made, METRICS)
    (tmp_path / "tables.tex").write_text(writers.render(found, "latex"))
    compiled(tmp_path, "tables", "booktabs,graphicx")


def test_two_metrics_cannot_share_a_heading(made):
    made.add("ours", [0.5] * 5)
    with pytest.raises(InputError, match="'acc' and 'acc_complete' would both be shown as 'acc'"):
        report_document(made, ["acc", "acc_complete=acc"])
