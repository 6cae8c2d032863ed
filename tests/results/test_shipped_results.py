"""The docs say what the shipped results say, and today's code still meets their masks."""

import json
import math
import re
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


def cells_of(block):
    """Each cell of a block of the results page, after its heading, its row and its column."""
    text = PAGES[1].read_text("utf-8").partition(f"<!-- {block} -->")[2].partition("<!-- end")[0]
    heading = ""
    for paragraph in re.sub(r"[\\*`]", "", text).strip().split("\n\n"):
        if paragraph.startswith("#"):
            heading = paragraph.lstrip("# ").removesuffix(", continued")
        elif paragraph.startswith("|"):
            header, _, *rows = (line[2:-2].split(" | ") for line in paragraph.splitlines())
            for row in rows:
                yield from ((heading, row, *cell) for cell in zip(header, row, strict=True))


def place_of(name, series):
    """The block, the heading, the labels that start the row, and the column."""
    setting, title = series.setting, series.method.title
    dataset, views = setting.dataset, setting.view_names
    if name == "leaderboard":
        return "leaderboard", "Development suite: mean acc on each dataset", [title], dataset
    if name == "leaderboard-unseen":
        return "leaderboard", "Unseen suite: mean acc on each dataset", [title], dataset
    if name == "dsimvc-table1":
        return "accuracy", dataset, [title], f"Rate {setting.rate}"
    if name == "dsimvc-weighting":
        column = "Weighted" if series.method.params["weighted"] else "Unweighted"
        return "weighting", "", [setting.protocol, "all"], column
    if name == "dsmvc-digit":
        count = "2 views" if len(views) == 2 else str(len(views))
        return "digit", "", [title], "2 and noise" if "noise" in views else count
    if name == "dsmvc-multi-mnist":
        return "multi-mnist", "", [setting.dataset_title, title], "ACC"
    data = f"{dataset}, {len(views)} complete views" if setting.rate is None else dataset
    return {"releases": "releases", "since-2022": "since 2022"}[name], "", [data, title], "ACC"


@pytest.mark.parametrize("name", shipped_files())
def test_every_shipped_mean_is_in_its_own_row_and_column(name):
    """The means come from the file's own text, past the code that reads and tabulates it."""
    entries = map(json.loads, shipped_files()[name].read_text("utf-8").splitlines()[1:])
    cells = list(cells_of(place_of(name, rows_of(name)[0])[0]))
    for entry, series in zip(entries, rows_of(name), strict=True):
        assert entry["setting"]["seed"] == 0
        if name == "leaderboard" and entry["setting"]["rate"] != 0.5:
            continue  # the page has their means over the datasets: see test_leaderboard.py
        at = entry["score_names"].index("acc")
        mean = fmean(100 * repeat["scores"][at] for repeat in entry["arms"]["full"]["repeats"])
        _, heading, labels, column = place_of(name, series)
        printed = [
            float(text.split()[0])
            for above, row, top, text in cells
            if (above, row[: len(labels)], top) == (heading, labels, column)
        ]
        assert printed == [pytest.approx(mean, abs=0.00501)], series.title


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
