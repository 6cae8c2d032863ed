"""Results stay truthful when code, data or settings change between commands."""

import json

import numpy as np
import pytest

import mvbench
from toy_data import blobs

pytestmark = pytest.mark.usefixtures("workdir")

METHOD = """
import helper
print("Using device: cpu")
class M:
    def __init__(self, n_clusters, random_state): pass
    def fit(self, Xs):
        import helper as late
        self.labels_ = [n % min(helper.K, late.K) for n in range(len(Xs[0]))]
"""


def run(*methods, **settings):
    defaults = {"datasets": ["synthetic"], "repeats": 1, "seed": 1000, "debug": True}
    return mvbench.run(methods=list(methods), progress=False, **defaults | settings)


def test_each_file_gets_the_helper_beside_it_and_prints_no_data(cli, workdir):
    for name, n_clusters in (("one", 1), ("many", 300)):
        (workdir / name).mkdir()
        (workdir / name / "m.py").write_text(METHOD)
        (workdir / name / "helper.py").write_text(f"K = {n_clusters}")
    methods = ["--method", "one/m.py:M", "--method", "many/m.py:M"]
    result = cli(
        "run", "--dataset", "synthetic", *methods, "--repeats", 2, "--debug", "--format", "json"
    )
    assert [round(row["purity"], 2) for row in json.loads(result.stdout)] == [0.33, 0.33, 1, 1]


def test_a_setting_left_from_an_earlier_version_is_marked(workdir):
    run("toy.py:Plain", rates=[0.1, 0.3])
    toy = workdir / "toy.py"
    toy.write_text(toy.read_text().replace("slice(None)", "slice(0, None)"))
    run("toy.py:Plain", rates=[0.3])
    assert ["earlier version" in note for note in mvbench.report("default").note] == [True, False]


def test_a_widened_margin_and_failed_pairs_are_said(cli):
    run("toy.py:Harmed", rates=[0.5], repeats=5, safeness=True)
    run("toy.py:Harmed", "toy.py:Raises", rates=[0.5], repeats=5, safeness=True, margin=0.9)
    assert "widened from 1 point after" in " ".join(cli("safeness", "default").stdout.split())
    gate = cli("gate", "default", "--only-unsafe")
    assert (gate.returncode, "10 cells failed" in gate.stdout) == (1, True)


def test_without_labels_the_views_claim_is_undefined():
    data = mvbench.Dataset(dict(zip("ab", blobs()[0], strict=True)))
    run("kmeans", datasets=[data], clusters=3, safeness=True)
    assert set(mvbench.safeness("default").verdict) == {"undefined"}


def test_a_files_filled_cells_are_named_and_its_dataset_file_guards_its_data(cli, workdir):
    (X, Y), labels = blobs()
    X[0, 0] = np.nan
    np.savez("data.npz", X1=X, X2=Y, Y=labels)
    rows = run("kmeans", datasets=["data.npz"], fill="mean")
    assert rows.dataset_params[0] == {"fill": "mean"}
    (workdir / "d.toml").write_text("version = 1\npath = 'data.npz'\nfill = 'mean'")
    assert cli("cluster", "d.toml", "--clusters", 3, "-o", "data.npz").returncode == 2
    assert cli("inspect", "data.npz", "--set", "data.npz.fill=mean").returncode == 2
