"""Both claims, on methods built to meet or break them."""

import pytest
from scipy import stats

import mvbench
from mvbench.storage.store import Store

pytestmark = pytest.mark.usefixtures("workdir")


def verdicts(*methods, **settings):
    defaults = {
        "datasets": ["synthetic"],
        "repeats": 5,
        "seed": 1000,
        "debug": True,
        "safeness": True,
    }
    mvbench.run(methods=[f"toy.py:{m}" for m in methods], progress=False, **defaults | settings)
    return mvbench.safeness("default")


def headlines(rows):
    rows = rows[rows.headline]
    return {row.method.removeprefix("toy.py:"): row.verdict for row in rows.itertuples()}


def test_a_harmed_method_is_unsafe_and_one_that_ignores_incomplete_rows_is_safe():
    verdicts("NeedsComplete", rates=[0.5], holdout=0.2, repeats=1)
    rows = verdicts("Harmed", "Ignores", rates=[0.5], holdout=0.2)
    assert headlines(rows) == {
        "Harmed": "unsafe",
        "Ignores": "likely safe",
        "NeedsComplete": "undefined",
    }

    def tested(method):
        its = rows[rows.method == f"toy.py:{method}"]
        return set(zip(its.metric, its.samples, strict=True))

    assert {samples for _, samples in tested("Harmed")} == {"complete", "all"}  # it has no predict
    assert {("acc", "all"), ("acc", "held-out"), ("risk", "held-out")} <= tested("Ignores")

    runs = mvbench.results("default").query("method == 'toy.py:Harmed'")
    scores = runs.pivot(index="repeat", columns="variant", values="acc_complete")
    expected = stats.ttest_1samp(
        scores["full"] - scores["complete-only"], -0.01, alternative="less"
    )
    harmed = rows[rows.headline].set_index("method").loc["toy.py:Harmed"]
    assert harmed.p_unsafe == pytest.approx(expected.pvalue)
    assert headlines(mvbench.safeness("default", margin=0.9))["Harmed"] == "likely safe"

    store = Store("default")
    logged = store.runs.client.search_runs(
        [store.runs.experiment_id], "tags.`verdict.incomplete` = 'unsafe'"
    )
    assert [run.data.params["method"] for run in logged] == ["toy.py:Harmed"]


def test_held_out_samples_reach_neither_arm(workdir):
    import numpy as np

    (workdir / "seen").mkdir()
    verdicts("Plain", rates=[0.5], holdout=0.2, repeats=1, set={"Plain": {"folder": "seen"}})
    full, only = (
        np.hstack(list(np.load(f).values())) for f in sorted((workdir / "seen").iterdir())
    )
    assert (len(full), len(only)) == (300 - 30, 150 - 30)
    np.testing.assert_array_equal(full[~np.isnan(full).any(axis=1)], only)


def test_few_repeats_decide_nothing_and_raising_them_is_marked():
    first = verdicts("Harmed", rates=[0.5], repeats=4).iloc[0]
    assert (first.verdict, first.repeats_needed, first.repeats_raised) == ("inconclusive", 5, False)
    raised = verdicts("Harmed", rates=[0.5], repeats=5).iloc[0]
    assert (raised.verdict, raised.repeats_raised) == ("unsafe", True)


def test_without_complete_or_without_incomplete_samples_the_claim_is_undefined():
    rows = verdicts("Plain", rates=[0, 1], repeats=1)
    assert rows.verdict.tolist() == ["undefined", "undefined"]
    assert "No sample is incomplete" in rows.reason[0]
    assert "0 complete samples" in rows.reason[1]


def test_a_method_harmed_by_a_noise_view_is_unsafe():
    keys = {"views": [2], "protocols": ["noise-view"]}
    verdicts("NeedsTwoViews", repeats=1, **keys)
    rows = verdicts("HarmedByNoise", "Plain", **keys)
    assert headlines(rows) == {
        "HarmedByNoise": "unsafe",
        "Plain": "likely safe",
        "NeedsTwoViews": "undefined",
    }
    assert set(rows.against) == {"previous-views", "new-view"}


def test_each_arm_of_the_views_claim_runs_once():
    rows = verdicts("Ignores", views=[2, 3], repeats=1)
    runs = mvbench.results("default")
    a, b, c = mvbench.load_dataset("synthetic").views
    assert sorted(runs.view_names) == [[a], [a, b], [a, b, c], [b], [c]]
    assert runs.run_id.nunique() == 5
    assert rows[rows.headline].views.tolist() == [2, 2, 3, 3]
    assert "risk" not in set(rows.metric)  # it does not declare risks comparable across views


def test_views_are_chosen_and_ordered_by_name_and_both_claims_combine():
    a, _, c = mvbench.load_dataset("synthetic").views
    rows = verdicts("Plain", views=[[c, a]], rates=[0.5], claims=["incomplete", "views"], repeats=1)
    assert rows[rows.headline].n_pairs.tolist() == [1, 1, 1]
    runs = mvbench.results("default").set_index("variant").view_names
    assert (runs["full"], runs["previous-views"], runs["new-view"]) == ([c, a], [c], [a])
