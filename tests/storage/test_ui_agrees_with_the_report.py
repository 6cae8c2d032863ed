"""What MLflow's views and the live report are given to show, without a browser."""

import json
from dataclasses import replace

import pytest

import mvbench
from mvbench import steps
from mvbench.analysis.rows import as_shown
from mvbench.reporting.style import colour, on_light_and_dark
from mvbench.storage.encoding import NOTE
from mvbench.storage.store import Store
from mvbench.ui.pages import experiments, live_report
from mvbench.ui.summaries import best_first, log_summaries, standing_in_words

METHODS = ["harmed", "flaky", "steady"]


def state(store, view):
    saved = store.runs.experiment_tags()[f"mlflow.sharedViewState.{view}"]
    return json.loads(json.loads(saved)["state"])


def means(store):
    """The runs of that view, in its order."""
    view = state(store, "means")
    return store.runs.client.search_runs(
        [store.runs.experiment_id], view["searchFilter"], order_by=[view["orderByKey"]]
    )


def test_means_has_the_reports_figures_and_marks_and_follows_new_results(fill):
    store = fill(labels=["harmed", "flaky"], rates=[0.1], repeats=1)
    shown = [(run.data.params["label"], run.info.status) for run in means(store)]
    assert sorted(shown) == [("flaky", "FINISHED"), ("harmed", "FINISHED")]

    store = fill(labels=METHODS, rates=[0.1], repeats=5)
    runs, report = means(store), mvbench.report("study").set_index("label")
    assert [(r.data.params["label"], r.data.tags["standing"], r.info.status) for r in runs] == [
        ("steady", "★ best", "FINISHED"),
        ("harmed", "place 2, worse", "FINISHED"),
        ("flaky", "not ranked: 2 of 5 failed", "FAILED"),
    ]
    for run, standing in zip(runs, ["best", "worse", "unranked"], strict=True):
        row = report.loc[run.data.params["label"]]
        assert row.acc_standing == standing
        assert run.data.metrics["acc on all samples"] == round(100 * row.acc_mean, 2)
        assert all(run.data.tags.values())

    before = store.runs._kept.state()
    steps.renew_summaries(["study"], None)
    assert store.runs._kept.state() == before  # nothing has changed, so nothing is written


def test_every_unranked_row_says_why(fill):
    results = as_shown(fill(rates=[0.6], repeats=2).read())
    steady, harmed = results.series
    first, second = harmed.full.runs

    def with_runs(*runs):
        return harmed.with_runs(dict(zip(harmed.full.cells, runs, strict=False)))

    def standings(*series):
        (scores,) = best_first(replace(results, series=list(series)))
        return [standing_in_words(score) for score in scores]

    partial = replace(second, scores=second.scores | {"labelled_share": 0.4})
    for why, series in {
        "1 of 2 timed out": with_runs(first, replace(second, status="timeout")),
        "2 of 2 skipped": with_runs(*[replace(first, status="skipped")] * 2),
        "1 of 2 not run": with_runs(first),
        "lacks acc": with_runs(first, replace(second, scores={})),
        "complete samples only": with_runs(first, partial),
        "oracle": harmed.with_method(oracle=True),
        "point of a grid": harmed.with_method(grid={"n_init": 2}),
    }.items():
        assert standings(series, steady)[1] == f"not ranked: {why}"
    assert standings(steady) == ["not ranked: no rival"]
    other_masks = with_runs(first, replace(second, mask_id="other"))
    assert standings(steady, other_masks) == ["not ranked: other data or masks"] * 2
    edited = steady.model_copy(update={"outdated": ["earlier-method"]})
    assert standings(harmed, edited)[0] == "★ best (outdated)"
    lucky = with_runs(replace(first, scores=first.scores | {"acc": 1}))
    assert standings(lucky, steady)[0] == "leads, but is not marked best"


def test_an_edit_marks_the_row_in_both_places_until_it_is_undone(workdir):
    mvbench.run(datasets="synthetic", methods="toy.py:Plain", repeats=1, seed=1000, debug=True)
    store, code = Store("default"), (workdir / "toy.py").read_text()
    for edit in ("Plain.fit = None\n", ""):
        (workdir / "toy.py").write_text(code + edit)
        assert ("(outdated)" in live_report("default", store.uri, {}, drawn=False)) == bool(edit)
        steps.renew_summaries(["default"], None)
        tags = means(store)[0].data.tags
        assert ("outdated" in tags) == ("(outdated)" in tags["standing"]) == bool(edit)


def test_rows_that_read_alike_are_told_apart_by_a_column_or_in_words(fill):
    for seed in (1000, 1001):
        store = fill(labels=["<i>a</i>", "harmed"], rates=[0.6], repeats=1, seed=seed)
    assert "params.`seed`" in state(store, "means")["selectedColumns"][:4]
    page = live_report("study", store.uri, {}, drawn=False)
    glance = page[page.index("<h2") : page.index('<h2 id="tables"')]
    assert glance.count("<b>&lt;i&gt;a&lt;/i&gt;</b>") == 2
    assert "seed 1000" in glance
    assert "seed 1001" in glance


def test_an_imported_experiment_says_why_it_has_no_cells(fill):
    store = fill(labels=["steady"], rates=[0.6], repeats=1)
    assert "No cells" not in store.runs.experiment_tags()[NOTE]
    mvbench.export_results("study", "study.jsonl")
    mvbench.import_results("study.jsonl", name="theirs")
    tags = Store("theirs").runs.experiment_tags()
    assert "No cells: imported rows" in tags[NOTE]
    assert "mlflow.sharedViewState.cells" not in tags
    store.runs.client.create_run(store.runs.client.create_experiment("not ours"))
    assert [each.name for each in experiments(store.uri)] == ["theirs", "study"]


def test_an_edited_description_is_not_lost(fill):
    store = fill(labels=["steady"], rates=[0.6], repeats=1)
    store.runs.tag_experiment({NOTE: "My own words"})
    for description in ("one", "two"):
        log_summaries(store, store.read(), description=description)
    assert store.runs.experiment_tags()["mvbench.replaced_description"] == "My own words"


@pytest.mark.parametrize(("page", "least"), [("#11171C", 3), ("#FFFFFF", 1.4)])
def test_every_curve_shows_in_both_themes(page, least):
    def luminance(text):
        """As WCAG defines it, with the 0.05 that its ratio of contrast adds."""
        parts = [part / 255 for part in bytes.fromhex(text[1:])]
        red, green, blue = (
            p / 12.92 if p < 0.04045 else ((p + 0.055) / 1.055) ** 2.4 for p in parts
        )
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05

    colours = {on_light_and_dark(colour(number)) for number in range(40)}
    assert len(colours) == 40
    for darker, lighter in (sorted(map(luminance, (each, page))) for each in colours):
        assert lighter / darker >= least
