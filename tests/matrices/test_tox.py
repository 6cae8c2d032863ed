"""Matrices of tox environments, and the gate."""

import subprocess
import sys
from pathlib import Path

import pytest

import mvbench
from mvbench.storage.store import Store
from mvbench.tox import environments

ROOT = Path(__file__).parents[2]
STUDY = """
datasets = ["synthetic"]
methods = ["kmeans", { name = "toy.py:Harmed", label = "my method" }]
rates = [0.5]
seed = 1000
safeness = true
"""


def tox(*arguments, **options):
    command = [sys.executable, "-m", "tox", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)


@pytest.mark.system
def test_a_users_matrix_runs_in_parallel_reports_and_gates(workdir):
    (workdir / "study.toml").write_text(STUDY)
    (workdir / "tox.ini").write_text("[tox]")
    (workdir / "toxfile.py").write_text(
        "from mvbench.tox import matrix_hooks\nglobals().update(matrix_hooks(__file__, '*.toml'))"
    )
    result = tox("p", "-f", "study", "--parallel-no-spinner")
    for line in ("synthetic-kmeans: OK", "synthetic-my_method: OK", "report: OK", "gate: FAIL"):
        assert f"study-{line}" in result.stdout, result.stdout
    assert "unsafe: my method" in result.stdout
    store = Store("study")
    assert (
        len(store.runs.client.search_runs([store.runs.experiment_id], "tags.status = 'finished'"))
        == 20
    )
    assert list((workdir / "reports" / "study").glob("*.html"))


@pytest.mark.system
def test_the_checkout_selects_by_label_and_factor_and_shares_one_runtime(tmp_path):
    here = ["-c", ROOT, "--workdir", tmp_path]
    methods = ("bsv", "kmeans", "consensus", "dsimvc_fast")
    cells = [f"quickstart-digit-{method}" for method in methods]
    listed = tox("l", *here, "--no-desc", "-m", "quickstart").stdout.split()
    assert listed == [*cells, "quickstart-report"]
    listed = tox("l", *here, "--no-desc", "-f", "dsimvc_table1", "bdgp", "dsimvc").stdout.split()
    assert listed == ["dsimvc_table1-bdgp-dsimvc"]
    shown = tox("c", *here, "-e", cells[0], "-k", "commands", "--", "--repeats", "2").stdout
    assert f"{tmp_path}/runtime/bin/python -m mvbench run --repeats 2" in shown
    passed = tox("c", *here, "-e", cells[0], "-k", "pass_env").stdout.split()
    assert {"AWS_*", "DATABRICKS_*", "MLFLOW_*"} <= set(passed)


def test_names_that_look_alike_and_a_broken_file_lose_no_environment(tmp_path):
    (tmp_path / "a.toml").write_text("datasets = ['d']\nmethods = ['x-y', 'x y', '$(z)']")
    (tmp_path / "b.toml").write_text("datasets = [")
    found = environments(sorted(tmp_path.iterdir()))
    assert list(found) == ["a-d-x_y", "a-d-x_y_", "a-d-z", "a-report", "a-gate", "b"]
    assert "--method=$(z)" in found["a-d-z"].arguments


@pytest.mark.parametrize(
    ("method", "settings", "default", "lenient"),
    [
        ("Ignores", {}, 1, 0),
        ("Harmed", {}, 1, 1),
        ("Ignores", {"repeats": 1}, 1, 0),
        ("Ignores", {"repeats": 1, "safeness": False}, 1, 1),
    ],
)
def test_the_gate(cli, method, settings, default, lenient):
    defaults = {
        "datasets": "synthetic",
        "rates": 0.5,
        "seed": 1000,
        "safeness": True,
        "debug": True,
    }
    mvbench.run(methods=f"toy.py:{method}", **defaults | settings)
    assert cli("gate", "default").returncode == default
    assert cli("gate", "default", "--only-unsafe").returncode == lenient
