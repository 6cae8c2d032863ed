"""`report` and `compare` on a real store."""

import json
import subprocess
import sys

import pytest
from scipy import stats

import mvbench
from mvbench import api
from mvbench.storage.store import Store

NAME = """it's "<b>" 100%"""


def test_from_runs_to_a_folder(cli, workdir):
    flags = ["--name", NAME, "--dataset", "synthetic", "--rate", "0.5", "--seed", "1000"]
    methods = ["--method", "toy.py:Plain", "--method", "toy.py:Harmed"]
    assert cli("run", *flags, *methods, "--debug").returncode == 0
    runs = mvbench.results(NAME).pivot(index="repeat", columns="method", values="nmi")

    asked = ["compare", NAME, "--method", "toy.py:Plain", "--metric", "nmi"]
    (row,) = json.loads(cli(*asked, "--format", "json").stdout)
    assert row["p"] == pytest.approx(stats.ttest_rel(*runs.to_numpy().T).pvalue)
    assert (row["verdict"], row["wins"]) == ("better", 5)
    assert api.compare(NAME, "toy.py:Plain", metrics="nmi").mean_diff[0] == row["mean_diff"]
    assert cli(*asked).stdout == api.compare(NAME, "toy.py:Plain", metrics="nmi", format="table")
    assert "two datasets" in cli(*asked, "--ranks", "--format", "csv").stderr
    assert list(mvbench.report(NAME).acc_standing) == ["best", "worse"]

    (workdir / "paper").mkdir()
    (workdir / "paper" / "private.txt").write_text("not for the store")
    for _ in range(2):
        result = cli("report", NAME, "-o", "paper", "--format", "latex", "--diagnostics")
        assert (result.returncode, "recorded diagnostics" in result.stderr) == (0, True)
    assert result.stdout == (workdir / "paper" / "report-tables.tex").read_text()
    assert (workdir / "paper" / "figures" / "acc-by-cpu-synthetic.png").exists()
    store = Store(NAME)
    (attached,) = store.runs.client.search_runs([store.runs.experiment_id], "tags.kind = 'report'")
    stored = {file.name for file in (workdir / "mlflow-artifacts").rglob("*")}
    assert attached.info.run_id in stored
    assert "report.html" in stored
    assert "private.txt" not in stored


@pytest.mark.parametrize(
    "command", [["report"], ["report", "-o", "out"], ["compare", "--method", "m"]], ids=str
)
def test_an_empty_experiment_says_so(cli, command):
    Store("empty", create=True)
    result = cli(*command, "empty", "--format", "json")
    assert (result.returncode, json.loads(result.stdout)) == (0, [])
    assert "holds no runs" in result.stderr


@pytest.mark.parametrize(
    ("flags", "words"),
    [(["--diagnostics"], "add -o FOLDER"), (["-o", "toy.py/out"], "Cannot write toy.py")],
)
def test_bad_input_is_refused_before_the_store_is_read(cli, flags, words):
    result = cli("report", "absent", *flags)
    assert (result.returncode, words in result.stderr) == (2, True)


def test_tables_with_ranks_and_verdicts_load_no_heavy_library():
    script = """
import sys
from mvbench.analysis.rows import as_shown
from mvbench.reporting import leaderboard, report, writers
from mvbench.storage.exports import locate, read_export

results = as_shown(read_export(locate("dsimvc-table1")))
documents = report.report_document(results), report.run_summary(results)
for document in (*documents, leaderboard.leaderboard(None, None)):
    print(writers.render(document, "table"))
print(report.results_text(results))
print(*sys.modules)
"""
    text = subprocess.check_output([sys.executable, "-X", "utf8", "-c", script], encoding="utf-8")
    assert "Nemenyi" in text
    loaded = set(text.splitlines()[-1].split())
    assert "scipy.special" in loaded
    assert not loaded & {"scipy.stats", "pandas", "matplotlib", "mlflow"}


def test_an_unknown_format_in_python():
    with pytest.raises(mvbench.InputError, match="Did you mean 'latex'"):
        mvbench.report("absent", format="late")
