"""Chosen rows and layouts, captions, costs, references and colours."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from matplotlib.colors import to_hex

from mvbench import DatasetEntry, InputError, MethodEntry
from mvbench.analysis.rows import Selection, as_shown
from mvbench.plugins.catalog import catalog
from mvbench.reporting import writers
from mvbench.reporting.report import report_document
from mvbench.reporting.style import colour, paler

BASE = np.array([0.5, 0.6, 0.7, 0.8, 0.55])
WIDE = {"params": {"k": 5}, "changed": ["k"]}


@pytest.fixture
def study(made):
    for dataset in ("digit", "bdgp", "cub", "other"):
        for rate in (0.1, 0.3, 0.5):
            where = {"dataset": dataset, "rate": rate}
            made.add("a_1", BASE, alone=BASE + 0.001 * np.arange(5), **where)
            made.add("a_1", BASE + 0.1 - rate / 10, method=WIDE, **where)
            made.add("cheat", BASE + 0.19, method={"oracle": True}, **where)
            made.add("best", BASE + 0.15, **where)
    return as_shown(made)


def document(results, metrics=(), **selection):
    return report_document(results, metrics, selection=Selection(**selection))


def texts(table):
    return [[item.text for item in row] for row in table.rows]


def test_rows_are_chosen_ordered_and_renamed_and_keep_their_marks(study):
    rows = ["cheat=Theirs", "a_1 [k=5]=Ours, k=5", "a_1"]
    keys = {"datasets": ["cub=CUB", "digit"], "rates": [0.5, 0.1], "tables": ["scores"]}
    (table,) = document(study, ["acc=ACC"], rows=rows, across="datasets", **keys).tables
    assert (table.groups, table.header) == (
        [("CUB", 2), ("digit", 2)],
        ["method", *["0.1", "0.5"] * 2],
    )
    assert [row[0] for row in texts(table)] == ["Theirs (oracle)", "Ours, k=5", "a_1"]
    assert [text.split()[0] for text in texts(table)[1][1:]] == ["72.00", "68.00"] * 2
    assert [row[1].emphasis for row in table.rows] == ["aside", "best", "second"]
    assert "Not shown or compared: 1 other row." in table.legend
    assert table.caption.startswith("Clustering ACC on CUB and digit, at rates 0.1 and 0.5 (")

    (usual,) = document(study, rows=rows, **keys).tables
    assert [row[:2] for row in texts(usual)][:4] == [
        *(["CUB", "Theirs (oracle)"], ["", "Ours, k=5"], ["", "a_1"]),
        ["digit", "Theirs (oracle)"],
    ]


def test_a_choice_of_settings_changes_no_verdict(study):
    whole, part = (
        document(study).statements,
        document(study, datasets="cub", rates=[0.3]).statements,
    )
    assert len(part) == 1
    assert part[0] in whole


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ({"rows": "bset=Ours"}, "row in this experiment: 'bset'. Did you mean 'best'"),
        ({"rows": "a_1 [k=6]"}, "'a_1 [k=6]'"),
        ({"rows": ["best=X", "a_1=X"]}, "would both be shown as 'X'"),
        ({"rows": ["best=a_1", "a_1"]}, "would both be shown as 'a_1'"),
        ({"datasets": "digits"}, "Did you mean 'digit'"),
        ({"rates": [0.7]}, "rate in this experiment: '0.7'"),
        ({"across": "methods"}, "--across"),
        ({"tables": ["time"]}, "table 'time'"),
        ({"rows": "best=$5", "math": True}, "each $ needs a second one"),
    ],
)
def test_a_bad_choice_is_one_message(study, selection, message):
    with pytest.raises(InputError, match=re.escape(message)):
        document(study, **selection)


def test_mathematics_only_on_request_and_only_in_names_that_the_user_gave(made):
    made.add("mine", BASE, dataset="$d$")
    made.add(r"$\input{x}$", BASE, dataset="$d$", method={"imported": True, "labelled": True})
    rows = [r"mine=Ours_1 ($\lambda_1$) & 5%", r"$\input{x}$"]
    plain, math = (
        writers.render(document(made, rows=rows, math=m), "latex") for m in (False, True)
    )
    assert r"Ours\_1 ($\lambda_1$) \& 5\%" in math
    assert r"\lambda" not in plain
    assert not re.search(r"\\input|\$d\$", math)


@pytest.mark.system
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex and booktabs")
def test_the_table_the_paragraph_and_every_reference_compile_in_two_columns(study, tmp_path):
    keys = {"datasets": ["digit", "bdgp", "cub"], "rates": [0.1, 0.5], "across": "datasets"}
    found = document(study, rows=[r"best=Ours ($\alpha=1$)", "a_1"], math=True, **keys)
    (tmp_path / "tables.tex").write_text(latex := writers.render(found, "latex"))
    labels = re.findall(r"\\label\{(.*)\}", latex)
    assert labels[0] == "tab:made-acc"
    assert len(set(labels)) == len(found.tables) == 3
    assert re.search(r"\\caption\{Clustering acc .* over 5 repeats\. Bold: the best mean", latex)
    entries = [*catalog().entries(MethodEntry), *catalog().entries(DatasetEntry)]
    assert {entry.name for entry in entries if not entry.bibtex} == {"command", "imml"}
    (tmp_path / "all.bib").write_text("\n".join({entry.bibtex for entry in entries}))
    (tmp_path / "paper.tex").write_text(
        r"\documentclass[twocolumn]{article}\usepackage{booktabs}\begin{document}"
        r"\input{tables}\nocite{*}\bibliographystyle{plain}\bibliography{all}\end{document}"
    )
    for command in (["pdflatex", "-interaction=nonstopmode", "paper"], ["bibtex", "paper"]):
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout[-2000:]
        assert not re.search("Warning--|Overfull", result.stdout)


def test_a_registered_reference_is_given_whole_under_the_rows_name(made):
    made.add("mine", BASE, method={"origin": "dsimvc", "citation": "Tang, Liu"})
    bibtex = writers.render(document(made), "bibtex")
    assert "@inproceedings{mine,\n  author = {Huayi Tang and Yong Liu}" in bibtex


def test_the_paragraph_states_the_protocol_and_every_exception(study):
    text = writers.render(
        document(study, rows={"cheat": "X", "a_1 [k=5]": "Y"}, rates=[0.5]), "protocol"
    )
    for part in (
        "digit (2 views, 5 clusters), bdgp",
        "samples, at rate 0.5: the rate is the share of samples that keep",
        "5 repeats (seed 0)",
        "Chosen with the true labels, and so not ranked: X (oracle).",
        "Other parameters (k=5): Y.",
        "acc (accuracy under the best one-to-one matching",
    ):
        assert part in text


def test_costs_are_means_and_peaks_and_name_another_processor(made):
    for name, rate, hardware, peak in (
        ("a", 0.1, "P", 300),
        ("a", 0.5, "P", 500),
        ("b", 0.5, "Q", 9),
    ):
        made.add(name, [10 * rate, 30 * rate], rate=rate)
        for run in made.series[-1].runs:
            run.environment["hardware"], run.scores["peak_mb"] = hardware, peak
    (table,) = document(made, tables=["costs"]).tables
    assert texts(table) == [["a", "6.0", "500"], ["b", "10.0", "9"]]
    assert ("thread of P" in table.legend, table.footnotes) == (True, {"on Q": "a"})


def test_a_method_keeps_its_colour_and_shares_it_with_none(study):
    colours = [colour(number) for number in range(100)]
    assert len({*colours, *map(paler, colours)}) == 200

    def legend(found):
        (drawn,) = found.drawings[0].figure.legends
        pairs = zip(drawn.get_texts(), drawn.legend_handles, strict=True)
        return {text.get_text(): to_hex(line.get_color()).upper() for text, line in pairs}

    whole = legend(document(study, datasets="digit"))
    assert list(whole.values()) == colours[:4]
    assert legend(document(study, datasets="cub", rows="best")) == {"best": whole["best"]}


def test_a_grid_of_one_parameter_gets_a_curve(made):
    for k, mean in ((100, 0.7), (1, 0.5), (10, 0.9)):
        made.add("m", [mean - 0.1, mean + 0.1], method={"params": {"k": k}, "grid": {"k": k}})
    (curve,) = (each for each in document(made).drawings if each.name == "acc-by-k-m-d")
    (axes,) = curve.figure.axes
    assert axes.lines[0].get_xydata() == pytest.approx(np.array([[1, 50], [10, 90], [100, 70]]))
    assert axes.get_xscale() == "log"
