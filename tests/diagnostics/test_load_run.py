"""A run in a notebook, and several methods' maps side by side."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import mvbench
from manual import blocks
from mvbench import InputError, steps
from mvbench.analysis.rows import Selection

FILE = Path(__file__).with_name("snapshot_methods.py")


class Embeds:
    """Its embedding is its first view."""

    def __init__(self, n_clusters, random_state, fails=False):
        self.n_clusters, self.random_state, self.fails = n_clusters, random_state, fails

    def fit(self, Xs):
        if self.fails:
            raise ValueError("no luck")
        self.labels_ = np.nan_to_num(Xs[0][:, 0]).astype(int) % self.n_clusters
        self.curves_ = {"loss": [3.0, 2.0, 1.5]}
        return self

    def transform(self, Xs):
        return np.nan_to_num(Xs[0])


def test_every_part_is_in_the_datasets_order_or_says_why_it_is_absent(workdir):
    numbers = np.arange(1.0, 41)[:, None] * [1, 2]
    numbers[-1] = np.nan  # with two views chosen, this sample is left out
    views = {"u": numbers, "v": -numbers, "w": np.random.default_rng(0).normal(size=(40, 2))}
    data = mvbench.Dataset(views, np.arange(40) // 20, trusted=True)
    methods = [{"name": Embeds, "label": "e"}]
    methods += [{"name": Embeds, "label": "bad", "params": {"fails": True}}]
    keys = {"rates": 0.5, "holdout": 0.2, "repeats": 2, "seed": 1000, "diagnostics": True}
    rows = mvbench.run(name="n", datasets={"d": data}, views=2, methods=methods, debug=True, **keys)

    run = mvbench.load_run("n", method="e")
    assert (run.view_names, run.mask.shape, run.mask.dtype) == (["u", "v"], (40, 2), bool)
    trained = run.mask.any(axis=1) & ~run.held_out
    assert 0 < run.held_out.sum() == 39 - trained.sum()
    seen = np.where(run.mask[:, :1], numbers, 0)
    np.testing.assert_array_equal(run.embedding, np.where(trained[:, None], seen, np.nan))
    np.testing.assert_array_equal(run.labels, np.where(trained, seen[:, 0] % 2, -1))
    assert {name: curve.to_dict() for name, curve in run.curves.items()} == {
        "loss": {0: 3, 1: 2, 2: 1.5}
    }

    second = rows.query("method == 'e' and repeat == 1").iloc[0]
    run = mvbench.load_run("n", run_id=second.run_id)
    labelled = run.labels >= 0
    score = adjusted_rand_score(data.labels[labelled], run.labels[labelled])
    assert score == pytest.approx(second.ari)
    with pytest.raises(InputError, match=r"repeat 1 has no embedding.*for repeat 0"):
        run.embedding  # noqa: B018

    assert mvbench.load_run("n", method="e", mask_id=second.mask_id, tune=0).title == run.title

    failed = mvbench.load_run("n", status="failed", repeat=1)
    np.testing.assert_array_equal(failed.mask, run.mask)
    for part in ("labels", "embedding"):
        with pytest.raises(InputError, match=f"has no {part}, as its status is 'failed'.*no luck"):
            getattr(failed, part)

    mvbench.export_results("n", "n.jsonl")
    mvbench.import_results("n.jsonl", name="theirs")
    for name, fields, message in (
        ("theirs", {"method": "e"}, "is imported, and an export holds only scores"),
        ("n", {}, "2 runs match. Say which: label='e' or 'bad'"),
        ("n", {"method": "e", "rate": 0.3}, "No such run has rate=0.3. There is 0.5"),
        ("n", {"methods": "e"}, "Did you mean 'method'"),
    ):
        with pytest.raises(InputError, match=message):
            mvbench.load_run(name, **fields)

    for file in workdir.rglob("labels.csv"):
        file.unlink()
    with pytest.raises(InputError, match=r"no readable labels\.csv"):
        mvbench.load_run("n", method="e").labels  # noqa: B018


def test_the_chosen_methods_maps_stand_side_by_side(workdir):
    methods = [{"name": Embeds, "label": "e"}, "cca", f"{FILE}:Learns", "kmeans"]
    data = {"datasets": "synthetic", "set": {"synthetic": {"n_samples": 30}}, "rates": 0.5}
    mvbench.run(**data, methods=methods, repeats=1, seed=1000, diagnostics=True, debug=True)
    chosen = Selection(rows=["cca=CCA", "kmeans", "e=Ours"], datasets="synthetic=S")
    found = steps.make_report("default", None, (), False, True, "html", None, chosen)
    figures = {each.name: each.figure for each in found.drawings}
    assert not [name for name in figures if "learns" in name]
    figure = figures["diagnostic-tsne-synthetic-50"]
    assert [panel.get_title() for panel in figure.axes] == ["CCA", "Ours"]
    assert figure.get_suptitle().startswith("S, 3 views, missing rate 0.5")
    assert [warning.split(".")[0] for warning in found.warnings] == ["No diagnostics for kmeans"]


@pytest.mark.system
def test_the_manuals_example_runs(workdir):
    names = {}
    exec(blocks("reports.md", "## A run in a notebook")[0][1], names)
    assert adjusted_rand_score(names["classes"], names["run"].labels) > 0.5


def test_a_run_of_a_method_that_was_edited_since_says_so(workdir, capfd):
    settings = {"datasets": "synthetic", "repeats": 1, "seed": 1000, "progress": False}
    mvbench.run(name="edited", methods="toy.py:Plain", debug=True, **settings)
    mvbench.load_run("edited")
    assert "earlier version" not in capfd.readouterr().err
    with (workdir / "toy.py").open("a") as file:
        file.write("\nCHANGED = True\n")
    mvbench.load_run("edited")
    assert "earlier version of the method" in capfd.readouterr().err
