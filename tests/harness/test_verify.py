"""`verify` runs recorded repeats again, and says whether they agree."""

import json
import shutil
from contextlib import chdir
from pathlib import Path

import pytest

import mvbench

SENSITIVE = """
import numpy as np
class M:
    def __init__(self, n_clusters, random_state): pass
    def fit(self, Xs):
        self.labels_ = np.nan_to_num(Xs[0][:, 0]).view(np.int32) % 2
"""

# Its labels change only on the tenth version of the data that it meets.
RARELY_TIPPED = """
import hashlib, pathlib
class M:
    def __init__(self, n_clusters, random_state): pass
    def fit(self, Xs):
        pathlib.Path(hashlib.md5(Xs[0].tobytes()).hexdigest() + ".met").touch()
        is_tipped = len(list(pathlib.Path().glob("*.met"))) == 10
        self.labels_ = (Xs[0][:, int(is_tipped)] > 0).astype(int)
"""


@pytest.fixture(scope="module")
def theirs(tmp_path_factory, empty_store):
    folder = tmp_path_factory.mktemp("theirs")
    shutil.copy(empty_store, folder / "mlflow.db")
    (folder / "m.py").write_text(SENSITIVE)
    methods = ["cca", {"name": "kmeans", "params": {"n_init": 2}, "fill": "zero"}, "m.py:M"]
    settings = {"rates": [0.5], "repeats": 2, "seed": 1000, "set": {"synthetic": {"noise": 2.5}}}
    with chdir(folder):
        mvbench.run(datasets="synthetic", methods=methods, safeness=True, debug=True, **settings)
        mvbench.export_results("default", "theirs.jsonl")
    return folder


@pytest.fixture
def verify(theirs, cli, verifying_here):
    """The exit code and the rows by method, for the file as `change` leaves one method's line."""
    shutil.copy(theirs / "m.py", "m.py")

    def call(*flags, method="cca", change=lambda line: None):
        header, *lines = map(json.loads, (theirs / "theirs.jsonl").read_text().splitlines())
        change(next(line for line in lines if line["method"]["name"] == method))
        Path("file.jsonl").write_text("\n".join(map(json.dumps, [header, *lines])))
        result = cli("verify", "file.jsonl", "--format", "json", *flags)
        return result.returncode, {row["method"]: row for row in json.loads(result.stdout or "[]")}

    return call


def test_in_python_the_table_is_true_only_if_no_row_disagrees(verify):
    for by in (0, -0.1):
        code, rows = verify("--method", "cca", change=shifted("full", "acc", by))
        table = mvbench.verify(Path("file.jsonl"), methods="cca", progress=False)
        assert bool(table) is table.passed is (by == 0) is (code == 0)
        assert (list(table), table.outcome[0]) == (list(rows["cca"]), rows["cca"]["outcome"])
    header, *_, untrusted = Path("file.jsonl").read_text().splitlines()
    Path("file.jsonl").write_text(
        header.replace('"n_series": 3', '"n_series": 1') + f"\n{untrusted}"
    )
    with pytest.raises(mvbench.InputError, match="No row can be run"):
        mvbench.verify("file.jsonl")


def shifted(arm, score, by):
    def change(line):
        line["arms"][arm]["repeats"][-1]["scores"][line["score_names"].index(score)] += by

    return change


def test_a_true_file_agrees_and_a_row_that_names_a_file_runs_only_if_asked_for(verify):
    code, rows = verify()
    assert code == 0
    assert [row["outcome"] for row in rows.values()] == ["agrees", "agrees", "not checked"]
    assert [(row["n_checked"], row["n_runs"]) for row in rows.values()] == [(4, 4), (4, 4), (0, 4)]
    assert "if you trust it" in rows["m.py:M"]["note"]
    assert verify("--method", "m.py:M")[1]["m.py:M"]["outcome"] == "agrees"


@pytest.mark.parametrize(
    ("arm", "score", "by", "code"),
    [
        ("full", "acc", -0.01, 1),
        ("full", "nmi_incomplete", 0.01, 1),
        ("complete-only", "ari_complete", -0.01, 1),
        ("full", "acc", -0.004, 0),
        ("full", "cpu_seconds", 1, 0),
    ],
)
def test_one_altered_score(verify, arm, score, by, code):
    found, rows = verify(change=shifted(arm, score, by))
    assert found == code
    assert (f"repeat 1, {arm}: {score} was" in rows["cca"]["note"]) == bool(code)
    assert rows["kmeans"]["outcome"] == "agrees"


def test_another_mask_disagrees(verify):
    def change(line):
        line["arms"]["full"]["repeats"][0]["mask_id"] = "0" * 16

    code, rows = verify(change=change)
    assert (code, "the data or the mask is another" in rows["cca"]["note"]) == (1, True)


@pytest.mark.parametrize(("method", "code"), [("m.py:M", 0), ("cca", 1)])
def test_another_processor_excuses_only_what_rounding_can_do_to_the_method(verify, method, code):
    def change(line):
        shifted("full", "acc", -0.02)(line)
        line["environments"][0]["hardware"] = "another processor"

    found, rows = verify("--method", method, method=method, change=change)
    assert (found, rows[method]["tolerance"] > 0.02) == (code, not code)
    assert "it ran on another processor" in rows[method]["note"]
    assert verify("--method", method, method=method, change=shifted("full", "acc", -0.02))[0] == 1


@pytest.mark.parametrize(("cpu_seconds", "code"), [(0.1, 0), (100, 1)])
def test_a_fast_method_is_probed_often_enough_to_find_a_rare_effect_of_rounding(
    cli, verifying_here, cpu_seconds, code
):
    Path("m.py").write_text(RARELY_TIPPED)
    mvbench.run(datasets="synthetic", methods=["m.py:M"], repeats=1, seed=1000, debug=True)
    mvbench.export_results("default", "file.jsonl")
    header, line = map(json.loads, Path("file.jsonl").read_text().splitlines())
    shifted("full", "acc", -0.01)(line)
    shifted("full", "cpu_seconds", cpu_seconds)(line)
    line["environments"][0]["hardware"] = "another processor"
    Path("file.jsonl").write_text(f"{json.dumps(header)}\n{json.dumps(line)}")
    assert cli("verify", "file.jsonl", "--method", "m.py:M").returncode == code


def test_the_budget_goes_to_first_repeats_and_says_what_it_left(verify):
    def slow(line):
        for repeat in line["arms"]["full"]["repeats"]:
            repeat["scores"][line["score_names"].index("cpu_seconds")] = 100

    assert verify("--cpu-seconds", 150, change=slow)[1]["cca"]["n_checked"] == 2
    assert "--cpu-seconds" in verify("--cpu-seconds", 50, change=slow)[1]["cca"]["note"]
    named = verify("--cpu-seconds", 50, "--method", "cca", change=slow)
    assert named[1]["cca"]["n_checked"] == 2


@pytest.mark.system
def test_imported_rows_in_worker_processes(theirs, cli):
    cli("import", theirs / "theirs.jsonl", "--name", "claim")
    before = mvbench.results("claim")
    result = cli("verify", "claim", "--method", "cca", "--jobs", 1)
    assert (result.returncode, "Rows that agree: 1; that disagree: 0" in result.stdout) == (0, True)
    assert mvbench.results("claim").equals(before)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nothing"], "nothing"),
        (["dsimvc-table1", "--method", "cac"], "cca"),
        (["dsimvc-table1", "--dataset", "digits"], "digit"),
        (["dsimvc-table1", "--cpu-seconds", "nan"], "cpu-seconds"),
    ],
)
def test_bad_input(cli, arguments, cause):
    result = cli("verify", *arguments)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert cause in result.stderr


def test_a_file_of_which_nothing_can_run_does_not_pass(verify):
    def unknown(line):
        line["method"]["origin"] = "absent"

    assert verify("--method", "cca", change=unknown) == (2, {})
