"""The docs say what the shipped results say, and today's code still meets their masks."""

import json
import re
from statistics import fmean

import pytest

import mvbench
from benchmarks.results import leaderboard
from benchmarks.results.pages import BLOCK, BLOCKS, LEADERBOARD_PAGE, PAGES, regenerated
from benchmarks.results.shipped import rows_of
from mvbench.storage.exports import shipped_files


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_tables_are_those_of_the_shipped_results(page):
    text = page.read_text("utf-8")
    assert BLOCK.search(text)
    assert text == regenerated(text), "Run: python -m benchmarks.results"


def test_the_leaderboards_page_is_that_of_the_shipped_results():
    """But for its pictures, whose bytes depend on the libraries."""
    page = LEADERBOARD_PAGE.read_text("utf-8")
    assert page.count("<figure>") >= 2
    pictures = r'<h2 id="figures">.*?(?=<h2)| <a href="#figures">Figures</a>'
    assert re.sub(pictures, "", page, flags=re.DOTALL) == leaderboard.page(drawn=False)


def test_every_table_is_on_a_page():
    shown = [name for page in PAGES for name in BLOCK.findall(page.read_text("utf-8"))]
    assert sorted(shown) == sorted(BLOCKS)


@pytest.mark.parametrize("name", shipped_files())
def test_every_shipped_mean_is_on_the_page(name):
    """From the file's own text, past the code that reads and tabulates it."""
    page = PAGES[1].read_text("utf-8")
    for entry in map(json.loads, shipped_files()[name].read_text("utf-8").splitlines()[1:]):
        column = entry["score_names"].index("acc")
        values = [100 * repeat["scores"][column] for repeat in entry["arms"]["full"]["repeats"]]
        assert entry["setting"]["seed"] == 0
        if name == "leaderboard" and entry["setting"]["rate"] != 0.5:
            continue  # the page has their means over the datasets: see test_leaderboard.py
        assert any(
            re.search(rf"\| \**{fmean(values) + tie:.2f}[ *]", page) for tie in (-1e-9, 1e-9)
        ), entry["method"]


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
