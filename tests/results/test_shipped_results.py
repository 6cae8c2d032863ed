"""The docs say what the shipped results say, and today's code still meets their masks."""

import gzip
import json
import math
import re
from functools import cache
from statistics import fmean

import pytest

import mvbench
from benchmarks.results import leaderboard
from benchmarks.results.pages import BLOCK, BLOCKS, LEADERBOARD_PAGE, PAGES, regenerated
from benchmarks.results.shipped import rows_of
from mvbench.storage.exports import shipped_files, shipped_for


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_tables_are_those_of_the_shipped_results(page):
    text = page.read_text("utf-8")
    assert BLOCK.search(text)
    assert text == regenerated(text), "Run: python -m benchmarks.results"


def test_the_leaderboards_page_is_that_of_the_shipped_results():
    """But for its pictures, whose bytes depend on the libraries."""
    page = LEADERBOARD_PAGE.read_text("utf-8")
    assert page.count("<figure>") >= 2
    pictures = r'<h2 id="figures">.*?(?=<h2)|<a href="#figures">Figures</a>\n'
    assert re.sub(pictures, "", page, flags=re.DOTALL) == leaderboard.page(drawn=False)


def test_every_table_is_on_a_page():
    shown = [name for page in PAGES for name in BLOCK.findall(page.read_text("utf-8"))]
    assert sorted(shown) == sorted(BLOCKS)


@cache
def entries(name):
    """The file's own text, past the code that reads and tabulates it."""
    return list(
        map(json.loads, gzip.decompress(shipped_files()[name].read_bytes()).splitlines()[1:])
    )


def mean_accuracy(name, method, **setting):
    """Of the one row of the method at its defaults, in the setting."""
    (entry,) = (
        e
        for e in entries(name)
        if (e["method"]["name"], e["method"]["changed"]) == (method, [])
        and e["setting"].items() >= setting.items()
    )
    at = entry["score_names"].index("acc")
    return fmean(100 * repeat["scores"][at] for repeat in entry["arms"]["full"]["repeats"])


def printed(block):
    """The rows of a block of the results page, with each cell's first figure as a number."""
    text = PAGES[1].read_text("utf-8").partition(f"<!-- {block} -->")[2].partition("<!-- end")[0]
    lines = [line for line in re.sub(r"[\\*`]", "", text).splitlines() if line.startswith("|")]

    def value(cell):
        figure = re.match(r"[+-]?\d+(\.\d+)?( |$)", cell)
        return pytest.approx(float(figure[0]), abs=0.00501) if figure else cell

    return [list(map(value, line[2:-2].split(" | "))) for line in lines[2:]]


def test_dsimvcs_row_holds_its_shipped_means():
    rows = {row[0]: row[2:] for row in printed("table 1") if row[1] == "ours"}
    settings = [e["setting"] for e in entries("dsimvc-table1") if e["method"]["name"] == "dsimvc"]
    assert len(settings) == sum(cell != "-" for row in rows.values() for cell in row)
    for setting in settings:
        cell = rows[setting["dataset"]][[0.1, 0.3, 0.5, 0.7].index(setting["rate"])]
        assert cell == mean_accuracy("dsimvc-table1", "dsimvc", **setting)


def test_a_baselines_gap_is_ours_minus_the_papers():
    gap = mean_accuracy("dsimvc-table1", "completer", dataset="bdgp") - 41.54
    assert ["completer", 1, gap, gap] in printed("baselines")


def test_the_weightings_gains_are_differences_of_shipped_means():
    rows = printed("weighting")
    assert len(rows) == 3
    for protocol, *figures in rows:
        found = [e for e in entries("dsimvc-weighting") if e["setting"]["protocol"] == protocol]
        means = {
            (e["method"]["params"]["weighted"], arm): fmean(
                100 * repeat["scores"][e["score_names"].index("acc")] for repeat in runs["repeats"]
            )
            for e in found
            for arm, runs in e["arms"].items()
        }
        own = means[True, "full"]
        assert figures == [own, own - means[False, "full"], own - means[True, "complete-only"]]


def test_dsmvcs_row_holds_its_shipped_means():
    views = ["pix", "fou", "fac", "zer", "kar", "mor"]
    columns = [views[:2], views[:4], views, [*views[:2], "noise"]]
    means = [mean_accuracy("dsmvc-digit", "dsmvc", view_names=names) for names in columns]
    assert ["dsmvc", *means] in printed("digit")


def test_the_newer_methods_rows_hold_their_shipped_means():
    rows = [row for row in printed("since 2022") if "[" not in row[1]]
    assert rows
    for dataset, method, ours, _ in rows:
        assert ours == mean_accuracy("since-2022", method, dataset=dataset)


@pytest.mark.parametrize("name", shipped_files())
def test_every_shipped_row_is_at_seed_0_and_no_run_is_missing(name):
    assert {entry["setting"]["seed"] for entry in entries(name)} == {0}
    assert all(all(arm["repeats"]) for entry in entries(name) for arm in entry["arms"].values())


@pytest.mark.parametrize("name", shipped_files())
def test_every_shipped_row_is_of_the_installed_revision_and_defaults(name):
    outdated = [row.title for row in rows_of(name) if row.method.differs_in or row.outdated]
    assert outdated == [], "Run these again, as in benchmarks/results/measure.sh"


def test_a_new_run_pairs_with_the_shipped_one(workdir):
    settings = {
        "datasets": ["digit"],
        "rates": [0.7],
        "methods": ["cca"],
        "repeats": 2,
        "debug": True,
    }
    mvbench.run("dsimvc-table1", shipped=True, progress=False, **settings)
    duel = mvbench.compare("dsimvc-table1", "cca").set_index("against").loc["cca (imported)"]
    assert duel.n_pairs == 2
    assert abs(duel.mean_diff) < 0.005  # another CPU's rounding may move a few labels


def test_a_dry_run_estimates_from_the_shipped_times_at_any_seed_and_under_a_label(workdir):
    methods = [{"name": "pvc", "label": "rival"}, {"name": "cca", "params": {"scaling": "none"}}]
    cells = mvbench.preview(datasets="digit", methods=methods, rates=0.2, seed=1000, repeats=1)
    seconds = dict(zip(cells.method, cells.estimated_cpu_seconds, strict=True))
    times = [
        time
        for series in shipped_for(None)
        if (series.method.name, series.setting.dataset) == ("pvc", "digit")
        for arm in series.arms.values()
        for time in arm.values("cpu_seconds")
    ]
    assert seconds["rival"] == pytest.approx(sum(times) / len(times))
    assert math.isnan(seconds["cca"])  # other parameters may cost anything
