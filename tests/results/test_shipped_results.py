"""The docs say what the shipped results say, and today's code still meets their masks."""

import json
from statistics import fmean

import pytest

import mvbench
from benchmarks.results.pages import BLOCK, BLOCKS, PAGES, regenerated
from mvbench.storage.shipped import shipped_files


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_tables_are_those_of_the_shipped_results(page):
    text = page.read_text("utf-8")
    assert BLOCK.search(text)
    assert text == regenerated(text), "Run: python -m benchmarks.results"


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
        assert any(f"| {fmean(values) + tie:.2f} " in page for tie in (-1e-9, 1e-9)), entry[
            "method"
        ]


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
