"""Who gets the bold, and what a table says about the rest."""

from itertools import product

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mvbench import InputError
from mvbench.analysis.comparison import scores_by_setting
from mvbench.analysis.safeness import safeness_tests
from mvbench.plugins.catalog import catalog
from mvbench.plugins.entries import DatasetEntry, ExperimentEntry, MethodEntry
from mvbench.reporting.comparison import comparison_document
from mvbench.reporting.report import report_document
from mvbench.reporting.sources import read_published
from mvbench.reporting.tables import Layout, Place, Sheet, sweeps
from mvbench.reporting.writers import FORMATS, render

BASE = np.array([0.5, 0.6, 0.7, 0.8, 0.55])
WOBBLE = np.array([1, -1, 1, -1, 0]) / 1000


def standings(made, metric="acc"):
    rows = report_document(made, [metric]).rows
    return {row["method"]: row[f"{metric}_standing"] for row in rows if row["variant"] == "full"}


def texts(table):
    return [[item.text for item in row] for row in table.rows]


def test_the_test_against_the_best_is_paired(made):
    made.add("best", BASE)
    made.add("always just below", BASE - 0.01 + WOBBLE)
    made.add("erratic", BASE[::-1] - 0.03)
    made.add("equal", BASE)
    assert list(standings(made).values()) == ["best", "worse", "tied", "best"]


def test_the_marks_are_holm_corrected(made):
    made.add("best", BASE)
    made.add("narrow", BASE - [0.04, 0.0, 0.03, 0.01, 0.02])  # p = 0.047
    assert standings(made)["narrow"] == "worse"
    made.add("erratic", BASE[::-1] - 0.03)
    assert standings(made)["narrow"] == "tied"


def test_oracles_and_short_or_partial_means_never_take_the_bold(made):
    made.add("fair", BASE)
    made.add("peeks", BASE + 0.1, method={"oracle": True})
    made.add("short", [0.99, 0.99, "failed", "timeout", None])
    made.add("partial", BASE + 0.15, share=0.5)
    made.add("unfit", ["skipped"] * 5)
    text = render(report_document(made), "markdown")
    assert "**" not in text
    for words in (
        "| fair | 63.00 ± 12.04 (a) |",
        "(a) not marked as best: short is not ranked, but has a better mean",
        "| peeks (oracle) | *73.00 ± 12.04* |",
        "| short | 99.00 ± 0.00 (b) |",
        "| unfit | skipped (d) |",
        "(b) mean of 2 of 5 repeats; 1 failed: a reason; 1 timed out: a reason; 1 not run yet",
        "(c) scored on the complete samples alone",
    ):
        assert words in text
    del made.series[2]
    assert standings(made, "acc_complete")["partial"] == "best"
    del made.series[2]
    assert standings(made)["fair"] == "best"  # beneath the oracle alone


def test_a_mean_that_leads_only_by_its_other_masks_is_not_best(made):
    made.add("five", BASE)
    made.add("ten", [*(BASE - 0.1 + WOBBLE), *[1.0] * 5])
    made.add("third", BASE - 0.2 + WOBBLE)
    rows = report_document(made).rows
    assert rows[0]["acc_mean"] < rows[1]["acc_mean"]
    found = [(row["acc_place"], row["acc_standing"]) for row in rows]
    assert found == [(None, "tied"), (None, "worse"), (3, "worse")]
    assert "on the 5 masks that both met, it has 53.00 and five has 63.00" in rows[1]["note"]


@given(
    st.lists(st.lists(st.integers(1, 9) | st.just(0), min_size=1, max_size=7), min_size=2),
    st.booleans(),
)
@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_the_best_leads_its_column_and_every_ranked_rival_on_shared_masks(made, table, higher):
    made.series.clear()
    for number, tenths in enumerate(table):
        made.add(f"m{number}", [each / 10 or "failed" for each in tenths], higher=higher)
    (scores,) = scores_by_setting(made, ["acc"])["acc"]

    def lead(ours, theirs):
        return (1 if higher else -1) * round(np.mean(ours) - np.mean(theirs), 9)

    scored = [score for score in scores if score.values]
    for score in scored:
        shared = [zip(score.values, s.values, strict=False) for s in scored if s.whole]
        leads = [lead(*zip(*pairs, strict=True)) for pairs in shared]
        leads += [lead(score.values, other.values) for other in scored]
        assert (score.standing == "best") == (score.whole and len(scored) > 1 and min(leads) >= 0)


def test_bold_is_best_underlined_is_second_and_a_dagger_is_not_significantly_worse(made):
    made.add("noisy", BASE - 0.1 + 200 * WOBBLE)
    made.add("best", BASE)
    made.add("equal in print", BASE - 1e-6)
    made.add("second", BASE - 0.05 + WOBBLE)
    expected = {
        "markdown": ["| 53.00 ± 18.57 † |", "<ins>58.00 ± 12.00</ins> |", "**63.00 ± 12.04** |"],
        "html": [">53.00 &#177; 18.57<sup>&#8224;</sup>", "<u>58.00 &#177; 12.00</u></td>"],
        "latex": [r"18.57\textsuperscript{$\dagger$}", r"\underline{\smash{58.00"],
        "table": ["18.57 ~", "12.00 +", "12.04 *"],
    }
    for format, marks in expected.items():
        text = render(report_document(made), format)
        assert all(mark in text for mark in marks), text
    assert render(report_document(made), "latex").count(r"\textbf{63.00") == 2


def test_of_a_grid_only_the_default_and_a_pick_without_labels_are_ranked(made):
    for dataset in "de":
        for k, gain in {1: 0, 2: 0.15}.items():
            point = {"grid": {"k": k}, "params": {"k": k}, "changed": ["k"] if k > 1 else []}
            made.add("tuned", BASE + gain, method=point, dataset=dataset)
        made.add("rival", BASE + 0.05 + WOBBLE, dataset=dataset)
    document = report_document(made)
    assert [row["acc_standing"] for row in document.rows[:3]] == ["worse", "unranked", "best"]
    assert [row[0].text for row in document.tables[-2].rows] == ["rival", "tuned [k=1]"]
    compared = comparison_document(made, "tuned [k=2]")
    assert not compared.more_rows["ranks"]
    assert "one point of a grid" in compared.rows[0]["note"]


def test_compare_says_why_it_finds_less_than_the_report(made):
    for rate in np.linspace(0.1, 0.8, 8):
        made.add("best", BASE, rate=rate)
        made.add("behind", BASE - 0.1 + 60 * WOBBLE, rate=rate)
    assert standings(made)["behind"] == "worse"
    for method in ("best", "behind"):
        row = comparison_document(made, method).rows[0]
        assert row["verdict"] == "inconclusive"
        assert "report shows a difference here, as its Holm correction" in row["note"]


@pytest.mark.parametrize(("n_samples", "decides"), [(2, False), (3, True)])
def test_a_sample_or_two_decides_nothing(made, n_samples, decides):
    made.add("ahead", BASE)
    made.add("behind", BASE - n_samples / 90, alone=BASE)
    for run in (run for series in made.series for run in series.runs):
        run.scores |= {"n_labelled": 90, "n_labelled_complete": 90}
    (pair,) = comparison_document(made, "ahead").rows
    found = standings(made)["behind"], pair["verdict"]
    assert found == (("worse", "better") if decides else ("tied", "inconclusive"))
    assert ("a sample or two" in pair["note"]) != decides
    assert safeness_tests(made)[0].verdict == ("unsafe" if decides else "inconclusive")


def test_a_method_with_two_repeats_leaves_the_others_their_tests(made):
    made.add("good", BASE)
    made.add("poor", BASE - 0.1 + WOBBLE)
    made.add("slow", BASE[:2] - 0.05)
    assert standings(made) == {"good": "best", "poor": "worse", "slow": "untested"}


def test_a_method_that_leads_on_few_repeats_is_best_and_no_test_is_claimed(made):
    made.add("good", BASE)
    made.add("slow", BASE[:1] + 0.3)
    assert standings(made) == {"good": "untested", "slow": "best"}
    assert "one repeat, too few to test the others" in render(report_document(made), "latex")


def test_a_single_run_that_decides_the_ranks_is_not_called_a_mean(made):
    made.add("slow", BASE[:1])
    made.add("quicker", BASE[:2])
    notes = [row["note"] for row in report_document(made).rows]
    assert "one repeat" in notes


def test_other_data_is_not_ranked(made):
    made.add("old", BASE)
    made.add("new", BASE + 0.1, data="edited")
    assert set(standings(made).values()) == {"unranked"}
    assert "different data or masks" in render(report_document(made), "latex")


def test_lower_is_better_and_few_repeats_are_not_tested(made):
    made.add("low", BASE[:3], higher=False)
    made.add("high", BASE[:3] + 0.1, higher=False)
    assert standings(made) == {"low": "best", "high": "untested"}


def test_rates_are_columns_and_seeds_are_tables(made):
    made.add("a", [0.3], rate=0.3)
    made.add("a", [0.1], rate=0.1)
    made.add("a", [0.9], rate=0.3, dataset="e")
    made.add("a", [0.7], rate=0.3, seed=1)
    first, second, _costs = report_document(made).tables
    assert first.flat_header == ["dataset", "method", "acc 0.1", "acc 0.3"]
    assert texts(first) == [["d", "a", "10.00", "30.00"], ["e", "a", "-", "90.00"]]
    assert (texts(second), "seed 1" in second.title) == ([["d", "a", "70.00"]], True)


def test_views_are_columns_only_where_one_selection_holds_the_other(made):
    for views, score in (("uv", 0.2), ("uvw", 0.3), ("uw", 0.4)):
        made.add("a", [score], view_names=tuple(views), rate=None, protocol="none")
    table, _costs = report_document(made).tables
    assert table.header[2:] == ["2V", "3V"]
    assert texts(table) == [["d (u, v, w)", "a", "20.00", "30.00"], ["d (u, w)", "a", "40.00", "-"]]


def test_long_tables_lose_no_row(made):
    for number in range(100):
        made.add(f"m{number}", [0.5])
    tables = report_document(made).tables
    tables = [table for table in tables if table.n_labels == 2]
    assert len(tables) == 3
    assert [row[1] for table in tables for row in texts(table)] == [f"m{n}" for n in range(100)]


@pytest.mark.parametrize("format", FORMATS)
def test_an_empty_or_unfinished_experiment_says_so(made, format):
    empty = report_document(made, published=True)
    made.add("a", [None] * 5, alone=[None] * 5)
    made.add("b", [0.5, None, None, None, None])
    unfinished = report_document(made)
    for document, words in ((empty, "holds no runs"), (unfinished, "14 of 15 cells have not run")):
        assert words in document.warnings[0]
        assert (words in render(document, format)) == (
            format not in ("csv", "json", "bibtex", "protocol")
        )


def add_bdgp(made, **changes):
    citation = catalog().get(DatasetEntry, "bdgp").citation
    made.add("dsimvc", BASE, **{"dataset": "bdgp", "citation": citation} | changes)


def test_published_figures_follow_our_row_and_take_no_bold(made):
    add_bdgp(made)
    document = report_document(made, published=True)
    assert texts(document.tables[0])[1:3] == [
        ["", "dsimvc (published)", "95.29 ± 0.37"],
        ["", "bsv (oracle, published)", "44.49 ± 0.59"],
    ]
    assert "**" not in render(document, "markdown")
    (theirs,) = [row for row in document.rows if row["label"] == "dsimvc (published)"]
    assert (theirs["variant"], theirs["acc_mean"]) == ("published", 0.9529)
    assert "ICML" in render(document, "bibtex")
    assert len(report_document(made).rows) == 1


@pytest.mark.parametrize(
    "change",
    [
        {"rate": 0.4},
        {"protocol": "one-view"},
        {"protocol": "noisy+samples"},
        {"protocol_params": {"samples.x": 1}},
        {"dataset_params": {"n_samples": 100}},
        {"view_names": ("text",)},
        {"n_clusters": 4},
        {"holdout": 0.2},
        {"citation": "my own data of that name"},
    ],
    ids=str,
)
def test_published_figures_need_the_papers_setting(made, change):
    add_bdgp(made, **change)
    document = report_document(made, published=True)
    assert len(document.rows) == len(texts(document.tables[0])) == 1
    assert "No published figure" in document.warnings[0]


def test_a_published_row_names_its_own_source_and_doubt(made):
    add_bdgp(made)
    (row,) = [
        row for row in report_document(made, published=True).rows if row["method"] == "divide"
    ]
    assert row["acc_mean"] == 0.5712
    assert row["note"].startswith("from DIMVC-HIA, AAAI 2026")
    assert "doubt: its rule for hiding views is unclear; suspect" in row["note"]


@pytest.mark.parametrize(("names", "n_rows"), [(("kar", "fou"), 4), (("pix", "fou"), 0)])
def test_figures_on_some_views_need_those_views(made, names, n_rows):
    citation = catalog().get(DatasetEntry, "digit").citation
    add_bdgp(made, dataset="digit", citation=citation, view_names=names, n_clusters=10)
    assert len(report_document(made, published=True).rows) == 1 + n_rows


def test_the_published_file_covers_its_experiment():
    import tomllib

    entry = catalog().get(ExperimentEntry, "dsimvc-table1")
    plan = tomllib.loads(entry.path.read_text("utf-8"))
    found = [(key[0], key[-1], row.method) for key, row in read_published(entry.published)]
    planned = [(d, r, m) for d in plan["datasets"] for r in plan["rates"] for m in plan["methods"]]
    assert sorted(found) == sorted(planned)
    assert all(catalog().has(MethodEntry, name) for name in plan["methods"])


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# source\ndataset,oracle\nd,true",
        "# source\ndataset,views,clusters,protocol,rate,method,oracle\nd,two,5,p,,m,true",
    ],
)
def test_a_broken_published_file_is_explained(tmp_path, text):
    (tmp_path / "p.csv").write_text(text)
    with pytest.raises(InputError, match=r"p\.csv"):
        read_published(tmp_path / "p.csv")


def test_losing_to_an_oracle_is_no_disagreement_with_the_report(made):
    made.add("fair", BASE)
    made.add("peeks", BASE + 0.1 + WOBBLE, method={"oracle": True})
    (row,) = comparison_document(made, "fair").rows
    assert (row["verdict"], row["note"]) == ("worse", "")


def test_any_dimension_can_run_down_across_or_within(made):
    for rate, dataset in product((0.1, 0.5), "de"):
        made.add("a", [rate + (dataset == "e") / 100], rate=rate, dataset=dataset)
    fields = scores_by_setting(made, ["acc", "acc_complete"])
    cells = {
        Place(scores[0].setting.dataset, metric, scores[0].setting.rate): scores
        for metric, settings in fields.items()
        for scores in settings
    }
    sweep, layout = sweeps(fields["acc"], "rate")[0], Layout("x", "dataset", "metric")
    (table,) = Sheet(cells, layout, sweep, ["a"], {"acc": "ACC"}, None).tables()
    assert table.groups == [("d", 2), ("e", 2)]
    assert table.header == ["rate", "method", *["ACC", "acc_complete"] * 2]
    assert texts(table) == [
        ["missing rate 0.1", "a", "10.00", "10.00", "11.00", "11.00"],
        ["missing rate 0.5", "a", "50.00", "50.00", "51.00", "51.00"],
    ]
