"""`run --tune`, from the cell to the tables."""

import io
import json
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import mvbench
from mvbench.storage.store import Store
from servers import dask_cluster, kill_family, running, wait_for
from toy_data import blobs

SCRAMBLES = "tunable.py:Scrambles"
XS, CLASSES = blobs(90)
DATA = mvbench.Dataset({"a": XS[0], "b": XS[1]}, CLASSES)
USUAL = {"datasets": {"blobs": DATA}, "methods": SCRAMBLES, "rates": 0.4, "repeats": 1, "tune": 6}


def run(**keys):
    local = keys.keys() & {"jobs", "timeout", "scheduler"}
    return mvbench.run(**USUAL | keys, seed=1000, debug=not local, progress=False)


def trials(name="default"):
    """Each run's table, by row, arm and repeat."""
    store = Store(name, None)
    return {
        (series.method.title, arm, repeat): pd.read_csv(
            io.StringIO(store.artifact(each, "trials.csv"))
        ).drop(columns="cpu_seconds")
        for series in store.read().series
        if series.method.tuning
        for arm in series.arms
        for repeat, each in enumerate(series.arms[arm].runs)
    }


def assert_same_trials(one, other):
    ours, theirs = trials(one), trials(other)
    assert ours.keys() == theirs.keys()
    for key, table in ours.items():
        pd.testing.assert_frame_equal(table, theirs[key])


def n_fits(workdir):
    return len((workdir / "fits.txt").read_text().splitlines())


def test_the_first_trial_is_the_defaults_and_the_best_by_the_criterion_is_kept(workdir):
    run(tune=0, metrics="agreement")
    plain, tuned = run(metrics="agreement").itertuples()
    (table,) = trials().values()
    assert (table.share[0], table.agreement[0]) == (0.7, pytest.approx(plain.agreement))
    best = table.loc[table.agreement.idxmax()]
    assert table.chosen.tolist() == [int(n == best.trial) for n in range(6)]
    assert tuned.chosen["share"] == tuned.params["share"] == pytest.approx(best.share)
    assert tuned.agreement == pytest.approx(best.agreement)
    assert tuned.acc > plain.acc + 0.2
    assert tuned.label == f"{SCRAMBLES} [tuned: 6 trials by agreement]"
    assert (tuned.tune, tuned.tune_by, tuned.oracle, plain.tune) == (6, "agreement", False, 0)

    store = Store("default", None)
    params = store.runs.client.get_run(tuned.run_id).data.params
    assert (params["tune"], float(params["method.share"])) == ("6", tuned.chosen["share"])
    history = store.runs.client.get_metric_history(tuned.run_id, "curve/trials_agreement")
    assert [point.value for point in history] == pytest.approx(table.agreement.tolist())


def test_permuted_labels_change_no_trial_but_do_change_the_oracle(workdir):
    permuted = replace(DATA, labels=np.random.default_rng(0).permutation(CLASSES))
    keys = {"repeats": 2, "safeness": True, "tune_oracle": True, "holdout": 0.2}
    true = run(name="true", **keys)
    false = run(name="false", datasets={"blobs": permuted}, **keys)
    assert true.chosen[~true.oracle].tolist() == false.chosen[~false.oracle].tolist()
    assert true.chosen[true.oracle].tolist() != false.chosen[false.oracle].tolist()
    assert (false.acc[false.oracle].to_numpy() >= false.acc[~false.oracle].to_numpy()).all()


def test_each_arm_is_tuned_on_its_own_rows_and_the_oracle_fits_nothing(workdir, plugin):
    plugin(
        "def rows(Xs, labels):\n    return float(len(Xs[0]) + len(labels))\n"
        "@hookimpl\ndef mvbench_metrics():\n"
        "    return [MetricEntry('rows', '', rows, needs_labels=False)]\n"
    )
    found = run(claims="incomplete", tune_by="rows", tune_oracle=True, holdout=0.5)
    sizes = [int(line.split()[0]) for line in (workdir / "fits.txt").read_text().splitlines()]
    assert sizes == [63] * 6 + [27] * 6  # 54 samples are complete, and half of those held out
    seen = {arm: set(table.rows) for (_, arm, _), table in trials().items()}
    assert seen == {"full": {2 * 63}, "complete-only": {2 * 27}}
    assert found.chosen[~found.oracle].tolist() == [{"share": 0.7}] * 2  # the first wins a tie
    costs = found.groupby("variant").cpu_seconds
    assert costs.min().tolist() == costs.max().tolist()


def test_a_criterion_for_which_lower_is_better_is_minimised(workdir):
    run(tune_by="davies-bouldin")
    (table,) = trials().values()
    assert table.chosen.idxmax() == table["davies-bouldin"].idxmin() != 0


def test_the_cost_counts_all_trials_and_shared_work_once(workdir):
    found = run(methods="tunable.py:Pretrains", claims="incomplete", tune_by="silhouette")
    assert (workdir / "burnt.txt").read_text() == "once\n"
    store = Store("default", None)
    for each in store.read().runs.values():
        costs = pd.read_csv(io.StringIO(store.artifact(each, "trials.csv"))).cpu_seconds
        assert costs[0] >= 0.5
        assert each.scores["cpu_seconds"] == pytest.approx(costs.sum(), abs=0.01)
    assert len(found) == 2


def test_budget_space_and_criterion_each_make_another_row(workdir):
    narrow = {"name": SCRAMBLES, "search_space": {"share": [0.5, 0.1]}}
    for keys in ({}, {"tune": 2}, {"tune_by": "silhouette"}, {"methods": [narrow]}):
        found = run(**keys)
    assert found.label.nunique() == 4
    assert f"{SCRAMBLES} [tuned: 6 trials by agreement over share=[0.1, 0.5]]" in set(found.label)
    assert n_fits(workdir) == 6 + 2 + 6 + 3  # the defaults, and the two points that there are
    assert run().outdated.isna().all()
    assert n_fits(workdir) == 17


def test_a_parameter_that_is_set_leaves_the_search(workdir):
    space = {"share": [0.1, 0.5], "fault": ["", "raises"]}
    found = run(
        methods=[{"name": SCRAMBLES, "search_space": space}], set={"Scrambles": {"fault": ""}}
    )
    assert (found.chosen[0], found.reason[0]) == ({"share": 0.1}, None)
    assert run(set={"Scrambles": {"share": 0.7}}).tune.tolist() == [6, 0]


@pytest.mark.system
def test_one_worker_two_dask_and_a_killed_run_give_the_same_trials(workdir):
    (workdir / "tuned.toml").write_text(
        f'datasets = ["synthetic"]\nmethods = ["{SCRAMBLES}"]\nrates = [0.5]\nrepeats = 2\n'
        "seed = 1000\ntune = 8\n[set.synthetic]\nn_samples = 200\n"
    )
    mvbench.run("tuned.toml", name="here", debug=True)
    command = ["-m", "mvbench", "run", "tuned.toml", "--name", "killed", "--jobs", "1"]
    with running(*command, stderr=subprocess.DEVNULL) as process:
        wait_for(lambda: n_fits(workdir) >= 16 + 3)
        kill_family(process)
    mvbench.run("tuned.toml", name="killed", jobs=2)
    with dask_cluster(1) as (address, _):
        mvbench.run("tuned.toml", name="dask", scheduler=address)
    for other in ("killed", "dask"):
        assert_same_trials("here", other)
    first, second = trials("here").values()
    assert first.share[1:].tolist() != second.share[1:].tolist()


@pytest.mark.system
def test_a_trial_that_goes_wrong_costs_that_trial_only(workdir):
    faults = ["raises", "refuses", "hangs", "crashes", "slow"]
    keys = {"methods": [{"name": SCRAMBLES, "search_space": {"fault": faults}}], "tune": 10}
    found = run(**keys, timeout=3, tune_oracle=True, jobs=2)
    table, _ = trials().values()
    assert dict(zip(table.fault.fillna(""), table.status, strict=True)) == {
        "": "finished",
        "raises": "failed",
        "refuses": "skipped",
        "hangs": "timeout",
        "crashes": "failed",
        "slow": "finished",
    }
    assert found.status.tolist() == ["finished"] * 2
    assert n_fits(workdir) <= 6 + 2  # the oracle's worker may begin a trial as it is given up
    assert not mvbench.preview(**USUAL | keys, seed=1000).cached.any()
    assert found.reason[0].startswith("4 of 6 trials gave no score.")
    assert found.cpu_seconds[0] > 3
    assert "in 1 of 1 repeats: 4 of 6 trials" in mvbench.report("default", format="markdown")


def test_a_cell_fails_only_if_every_trial_does(workdir):
    broken = {"name": SCRAMBLES, "params": {"fault": "raises"}}
    found = run(methods=[broken], tune=2)
    assert found.status[0] == "failed"
    assert found.reason[0].startswith("ZeroDivisionError: division by zero (tunable.py, line")
    (workdir / "mended.py").write_text(
        "from tunable import Scrambles\nclass Mended(Scrambles):\n    def fit(self, Xs):\n"
        "        assert self.share != 0.7\n        return super().fit(Xs)\n"
    )
    assert run(name="mended", methods="mended.py:Mended", tune=2).status.tolist() == ["finished"]


def test_where_the_criterion_is_undefined_the_defaults_run_once(workdir):
    found = run(views=1, rates=[])
    assert (found.chosen[0], n_fits(workdir)) == (None, 1)
    assert found.reason[0].startswith("Not tuned, as agreement is undefined")


def test_a_tuned_arm_is_not_called_safe_against_one_that_could_not_be_tuned(workdir):
    run(rates=[], claims="views", repeats=3, tune=2)
    verdicts = mvbench.safeness("default").query("headline")
    assert set(verdicts.verdict) == {"undefined"}
    assert verdicts.reason.str.startswith("Only one arm was tuned").all()


def test_whole_ends_give_any_number_where_the_default_is_no_whole_one(workdir):
    (workdir / "loose.py").write_text(
        "from tunable import Scrambles\nclass Loose(Scrambles):\n"
        "    def __init__(self, n_clusters, random_state, **options):\n"
        "        super().__init__(n_clusters, random_state, **options)\n"
    )
    method = {"name": SCRAMBLES, "search_space": {"share": {"low": 0, "high": 1}}}
    run(methods=[method, "loose.py:Loose"])
    assert [table.share[1:].nunique() for table in trials().values()] == [5, 5]


def test_tables_rank_a_tuned_row_and_say_what_was_not_tuned(cli):
    data = ["--dataset", "synthetic", "--set", "synthetic.n_samples=90", "--repeats", 2, "--debug"]
    methods = ["--method", SCRAMBLES, "--method", "toy.py:Plain"]
    cli("run", *data, *methods)
    result = cli("run", *data, *methods, "--tune", 3, "--tune-oracle")
    assert "4 cells to run, 2 cached" in result.stderr
    for text in (result.stdout, cli("report", "default").stdout):
        assert "not tuned: it has no search space" in text
    rows = json.loads(cli("report", "default", "--metric", "acc", "--format", "json").stdout)
    standings = {row["label"].removeprefix(SCRAMBLES): row["acc_standing"] for row in rows}
    assert standings[" [tuned: 3 trials by agreement]"] != "unranked"
    assert standings[" [tuned: 3 trials by agreement] (oracle)"] == "unranked"
    assert cli("compare", "default", "--method", "toy.py:Plain").returncode == 0
    assert "chose share=" in cli("results", "default").stdout


def test_tuned_rows_are_exported_whole_and_verified(cli):
    ours = run(datasets="synthetic", methods="cca", tune=3, tune_oracle=True)
    mvbench.export_results("default", "tuned.jsonl")
    theirs = mvbench.import_results("tuned.jsonl", name="theirs")
    for field in ("chosen", "tune", "tune_by", "acc", "oracle_choice"):
        pd.testing.assert_series_equal(theirs[field], ours[field])
    checked = json.loads(cli("verify", "tuned.jsonl", "--jobs", 1, "--format", "json").stdout)
    assert [(row["oracle"], row["outcome"]) for row in checked] == [
        (False, "agrees"),
        (True, "agrees"),
    ]


def test_verify_does_not_run_the_texts_of_a_files_search_space(cli):
    method = {"name": "kmeans", "search_space": {"scaling": ["none"]}}
    run(datasets="synthetic", methods=[method], tune=2)
    mvbench.export_results("default", "tuned.jsonl")
    assert "has text among its parameters" in cli("verify", "tuned.jsonl").stderr


@pytest.mark.parametrize(
    ("method", "flags", "message"),
    [
        ("search_space = {n_neighbors = [5]}", [], "'n_neighbors'. Did you mean 'n_neighbours'"),
        ("search_space = {n_neighbours = [0, 5]}", [], "graph: n_neighbours must be"),
        ("search_space = {n_neighbours = {low = 1.5, high = 5}}", [], "n_neighbours must be"),
        ("search_space = {n_neighbours = {low = 5, high = 5}}", [], "low must be below high"),
        ("search_space = {n_neighbours = {low = 0, high = 5, log = true}}", [], "above 0"),
        ("search_space = {n_neighbours = {min = 1, high = 5}}", [], "key 'min'"),
        ("search_space = {n_neighbours = 5}", [], "needs a list of values, or a range"),
        ("search_space = {n_neighbours = [nan]}", [], "must be finite numbers"),
        ("search_space = {n_clusters = [2, 3]}", [], "mvbench sets n_clusters itself"),
        ("search_space = [1, 2]", [], "must be a table"),
        ("search_space = {n_init = [1]}, params = {n_init = 2}", [], "in both params and"),
        ("search_space = {n_init = [1]}, grid = {n_neighbours = [2]}", [], "both a grid and"),
        ("tune = 5", [], "tune should be a valid boolean"),
        ("tune = true", ["--tune-by", "acc"], "'acc', which needs the labels"),
        ("tune = true", ["--tune-by", "agrement"], "Did you mean 'agreement'"),
        ("tune = true", ["--tune", -1], "tune should be greater than or equal to 0"),
        ("tune = true", ["--tune", 10**6], "tune should be less than or equal to 1000"),
        ("tune = true", ["--tune", 0, "--tune-oracle"], "need a budget"),
    ],
)
def test_bad_input_is_one_message_before_any_work(cli, workdir, method, flags, message):
    (workdir / "bad.toml").write_text(
        f'datasets = ["synthetic"]\ntune = 3\nmethods = [{{name = "graph", {method}}}]\n'
    )
    result = cli("run", "bad.toml", *flags)
    assert result.returncode == 2
    assert message in " ".join(result.stderr.split())
    assert "cells to run" not in result.stderr


def test_cluster_tunes_and_says_how_to_repeat_its_choice(cli, workdir):
    np.savez("own.npz", a=XS[0], b=XS[1])
    usual = ["cluster", "own.npz", "--clusters", 3, "--method", SCRAMBLES]
    tuned = cli(*usual, "--tune", 6)
    flags = "".join(tuned.stderr.split("The parameters used: --set ")[1].splitlines()[0])
    assert float(flags.partition("=")[2]) < 0.7
    assert cli(*usual, "--set", flags).stdout == tuned.stdout != cli(*usual).stdout
    plain = cli("cluster", "own.npz", "--clusters", 3, "--method", "toy.py:Plain", "--tune", 2)
    assert "Not tuned, as it has no search space." in plain.stderr
    assert cli(*usual, "--tune", 2, "--tune-by", "nmi").returncode == 2
    counts = mvbench.compare_counts(DATA, [3], method=SCRAMBLES, tune=6)
    assert counts.silhouette[0] > mvbench.compare_counts(DATA, [3], method=SCRAMBLES).silhouette[0]
