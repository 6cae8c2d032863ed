"""What is run again, and what is not."""

import pytest

import mvbench
from mvbench.storage.store import Store

pytestmark = pytest.mark.usefixtures("workdir")


def run(*methods, **settings):
    defaults = {
        "datasets": ["synthetic"],
        "rates": [0.5],
        "repeats": 2,
        "seed": 1000,
        "debug": True,
    }
    return mvbench.run(methods=list(methods), progress=False, **defaults | settings)


def stored_ids():
    store = Store("default")
    return {run.info.run_id for run in store.runs.client.search_runs([store.runs.experiment_id])}


def test_a_second_run_adds_nothing_and_a_narrower_one_hides_nothing():
    first = run("toy.py:Plain", "toy.py:NeedsComplete", safeness=True)
    before = stored_ids()
    assert run("toy.py:Plain", "toy.py:NeedsComplete", safeness=True).equals(first)
    assert run("toy.py:Plain", repeats=1).equals(first)
    assert stored_ids() == before


def test_editing_a_method_runs_no_other_and_replaces_its_rows(workdir):
    before = run("toy.py:Plain", "toy.py:Harmed", safeness=True)
    toy = workdir / "toy.py"
    toy.write_text(toy.read_text().replace("if not complete(Xs).all():", "if False:"))
    after = run("toy.py:Plain", "toy.py:Harmed")
    plain, edited = (after[after.method == f"toy.py:{name}"] for name in ("Plain", "Harmed"))
    assert set(plain.run_id) == set(before[before.method == "toy.py:Plain"].run_id)
    assert edited.variant.tolist() == ["full", "full"]  # its old comparisons went with it
    assert not set(edited.run_id) & set(before.run_id)


def test_failed_cells_run_again_and_count_once(workdir):
    assert run("toy.py:Raises").status.tolist() == ["failed"] * 2
    n_runs = len(stored_ids())
    (workdir / "mended").touch()
    assert run("toy.py:Raises").status.tolist() == ["finished"] * 2
    assert len(stored_ids()) == n_runs


def test_other_parameters_are_other_rows_but_a_default_spelt_out_is_not():
    run("toy.py:Plain", repeats=1)
    run("toy.py:Plain", repeats=1, set={"Plain": {"n_init": 3}})
    rows = run("toy.py:Plain", repeats=1, set={"Plain": {"n_init": 1}})
    assert rows.label.tolist() == ["toy.py:Plain", "toy.py:Plain [n_init=1]"]


def test_a_new_metric_is_scored_from_the_stored_labels():
    before = run("toy.py:Plain")
    after = run("toy.py:Plain", metrics=["silhouette"])
    fresh = run("toy.py:Plain", metrics=["silhouette"], name="fresh")
    assert after.run_id.equals(before.run_id)
    assert after.silhouette.tolist() == fresh.silhouette.tolist()


def test_a_preview_tells_cached_from_waiting_and_writes_nothing():
    run("toy.py:Plain", repeats=1)
    before = stored_ids()
    cells = mvbench.preview(
        datasets=["synthetic"], methods=["toy.py:Plain"], rates=[0.5], repeats=3, seed=1000
    )
    assert cells.cached.tolist() == [True, False, False]
    assert (cells.estimated_cpu_seconds > 0).all()
    assert stored_ids() == before


def test_arms_share_pretraining_and_each_reports_its_cost(workdir):
    rows = run("toy.py:Pretrains", safeness=True)
    assert len(rows) == 4
    assert (workdir / "pretrainings").read_text() == "xx"
    assert rows.cpu_seconds.min() >= 0.3


@pytest.mark.parametrize(
    ("error", "text", "is_kept"),
    [
        ("OverLimit", "Too large.", False),
        ("Unsuitable", "If you have the memory, raise --max-memory or MVBENCH_MAX_MEMORY.", True),
    ],
)
def test_the_kind_of_a_skip_decides_whether_it_is_tried_again_and_not_its_words(
    workdir, error, text, is_kept
):
    (workdir / "skips.py").write_text(
        "from mvbench import errors\nfrom toy import Plain\n"
        f"class Skips(Plain):\n    def fit(self, Xs): raise errors.{error}({text!r})\n"
    )
    first, second = (run("skips.py:Skips", repeats=1) for _ in range(2))
    assert second.status.tolist() == ["skipped"]
    assert second.run_id.equals(first.run_id) == is_kept
