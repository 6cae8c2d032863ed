"""`mvbench leaderboard`, against the shipped file's own text."""

import gzip
import json
from collections import defaultdict
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from mvbench.reporting.leaderboard import leaderboard
from mvbench.storage.exports import shipped_files


@cache
def shipped_accuracies(name):
    """The accuracies by rate, method and dataset, of each repeat that finished."""
    found = defaultdict(lambda: defaultdict(dict))
    for line in gzip.decompress(shipped_files()[name].read_bytes()).splitlines()[1:]:
        entry = json.loads(line)
        column, repeats = entry["score_names"].index("acc"), entry["arms"]["full"]["repeats"]
        setting = entry["setting"]
        found[setting["rate"]][entry["method"]["name"]][setting["dataset"]] = [
            repeat["scores"][column] for repeat in repeats
        ]
    return found


@pytest.fixture
def at_rate():
    return shipped_accuracies("leaderboard")


@pytest.fixture
def accuracies(at_rate):
    return at_rate[0.5]


def provisional(result):
    return [row for row in json.loads(result.stdout) if row["provisional"]]


@pytest.mark.parametrize(("rate", "flags"), [(0.5, []), (0.7, ["--rate", 0.7])])
def test_each_tier_against_a_direct_computation(cli, workdir, at_rate, rate, flags):
    accuracies = at_rate[rate]
    (workdir / "mlflow.db").unlink(missing_ok=True)
    rows = json.loads(cli("leaderboard", *flags, "--format", "json").stdout)
    assert not list(workdir.glob("*.db"))
    assert rows[0]["suite"] == "unseen"
    rows = [row for row in rows if row["suite"] == "development"]
    assert {row["method"] for row in rows} == set(accuracies)
    assert not any("other" in row["label"] for row in rows)
    for tier in {row["tier"] for row in rows}:
        members = [row for row in rows if row["tier"] == tier]
        datasets, n = members[0]["datasets"], members[0]["n_repeats"]
        assert len(members) == sum(
            all(len(ran.get(name, ())) >= n for name in datasets) for ran in accuracies.values()
        )
        ranked = [row for row in members if not row["oracle"]]
        values = np.array([[accuracies[r["method"]][d][:n] for d in datasets] for r in ranked])
        ranks = stats.rankdata(-values.mean(axis=2).round(12), axis=0).mean(axis=1)
        assert [row["mean_rank"] for row in ranked] == pytest.approx(ranks)
        assert sorted(ranks) == pytest.approx(ranks)
        by_repeat = values[0].mean(axis=0)
        interval = stats.t.interval(0.95, n - 1, by_repeat.mean(), stats.sem(by_repeat))
        assert (ranked[0]["acc_low"], ranked[0]["acc_high"]) == pytest.approx(interval)
        assert all(row["mean_rank"] is None for row in members if row not in ranked)


def test_the_means_at_each_rate_against_a_direct_computation():
    at_rate = shipped_accuracies("leaderboard-unseen")
    (table,) = (each for each in leaderboard(None, None).tables if each.name == "unseen-rates")
    assert table.header[1:] == ["0.1", "0.3", "0.5", "0.7"]
    shown = {
        (row[0].text.split()[0], float(rate)): item.text
        for row in table.blocks[0]
        for rate, item in zip(table.header[1:], row[1:], strict=True)
        if item.text != "-"
    }
    by_mask = {
        (method, rate): 100 * np.mean([masks[:10] for masks in ran.values()], axis=0)
        for rate, methods in at_rate.items()
        for method, ran in methods.items()
        if min(map(len, ran.values())) >= 5
    }
    assert shown.keys() == by_mask.keys()
    for key, values in by_mask.items():
        half = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
        printed = [float(figure) for figure in shown[key].split("±")]
        assert printed == pytest.approx([values.mean(), half], abs=0.0051)


def test_methods_share_a_letter_unless_nemenyis_test_tells_them_apart():
    rows = [r for r in leaderboard(None, None).rows if (r["suite"], r["tier"]) == ("unseen", 1)]
    ranked = [row for row in rows if row["mean_rank"]]
    k, n = len(ranked), rows[0]["n_datasets"]
    distance = stats.studentized_range.ppf(0.95, k, np.inf) * np.sqrt(k * (k + 1) / (12 * n))
    apart = {
        (abs(a["mean_rank"] - b["mean_rank"]) >= distance, not set(a["groups"]) & set(b["groups"]))
        for a, b in combinations(ranked, 2)
    }
    assert apart == {(True, True), (False, False)}
    assert [row["groups"] for row in rows if row["oracle"]] == [""]


def test_masks_that_only_settle_a_verdict_make_no_tier():
    unseen = shipped_accuracies("leaderboard-unseen")[0.5]
    assert min(map(len, unseen["consensus"].values())) >= 10
    assert max(map(len, unseen["consensus"].values())) > 10
    assert max(row["n_repeats"] for row in leaderboard(None, None).rows) == 10


def test_both_suites_against_a_direct_computation():
    document = leaderboard(None, None)
    tables = [table for table in document.tables if table.name.startswith("both-development")]
    assert len(tables) == 2
    for table in tables:
        names = [row[0].text for row in table.rows]
        columns, leads = [], []
        for suite, name in (("unseen", "leaderboard-unseen"), ("development", "leaderboard")):
            ran = shipped_accuracies(name)[0.5]
            datasets = set.intersection(*(set(ran[method]) for method in names))
            n = min(10, *(len(ran[method][each]) for method in names for each in datasets))
            tier = [r for r in document.rows if r["suite"] == suite and r["method"] in names]
            assert (len(datasets), n) in {(row["n_datasets"], row["n_repeats"]) for row in tier}
            means = 100 * np.array([[np.mean(ran[m][d][:n]) for d in datasets] for m in names])
            overall = means.mean(axis=1)
            columns += [stats.rankdata(-means.round(10), axis=0).mean(axis=1), overall]
            leads.append(overall - (overall.sum() - overall) / (len(names) - 1))
        printed = np.array([[float(item.text) for item in row[1:]] for row in table.rows])
        assert pytest.approx(np.array([*columns, leads[0] - leads[1]]), abs=0.0051) == printed.T
    assert len(names) >= 20


def test_a_users_method_joins_on_the_same_masks_and_nothing_else_runs(cli, accuracies):
    mine = ["--method", "toy.py:Plain", "--dataset", "digit", "--repeats", 2, "--no-safeness"]
    assert "2 cells to run" in cli("run", "leaderboard", *mine, "--debug").stderr
    rows = provisional(cli("leaderboard", "--add", "leaderboard", "--format", "json"))
    assert {(row["n_datasets"], row["n_repeats"]) for row in rows} == {(1, 2)}
    means = {row["method"]: row["acc_mean"] for row in rows}
    assert len(means) == 1 + sum("digit" in ran for ran in accuracies.values())
    assert means["cca"] == pytest.approx(np.mean(accuracies["cca"]["digit"][:2]))
    assert [row["note"] for row in rows if row["submitted"]] == [
        "your own runs; it lacks 13 of the 14 datasets and 8 of the 10 masks"
    ]

    cli("run", "--name", "other", *mine, "--rate", 0.5, "--seed", 1, "--debug")
    assert "no run in a setting of the leaderboard" in cli("leaderboard", "--add", "other").stderr
    assert "Choose from: " in cli("leaderboard", "--rate", 0.25).stderr


def test_a_run_at_another_rate_joins_the_ranking_of_that_rate(cli, at_rate):
    mine = ["--method", "toy.py:Plain", "--dataset", "digit", "--repeats", 2, "--no-safeness"]
    cli("run", "leaderboard", *mine, "--rate", 0.7, "--debug")
    asked = ["leaderboard", "--add", "leaderboard", "--format", "json"]
    assert "at rate 0.5. Choose another with --rate" in cli(*asked).stderr
    means = {row["method"]: row["acc_mean"] for row in provisional(cli(*asked, "--rate", 0.7))}
    assert len(means) == 1 + sum("digit" in ran for ran in at_rate[0.7].values())
    assert means["cca"] == pytest.approx(np.mean(at_rate[0.7]["cca"]["digit"][:2]))


def test_a_degenerate_partition_is_not_ranked(cli):
    singletons = f"{Path(__file__).parents[1]}/bad_methods.py:Singletons"
    mine = ["--method", singletons, "--dataset", "digit", "--repeats", 2, "--no-safeness"]
    cli("run", "leaderboard", *mine, "--debug")
    asked = ["leaderboard", "--add", "leaderboard", "--metric", "purity", "--format"]
    rows = provisional(cli(*asked, "json"))
    assert (rows[-1]["purity_mean"], rows[-1]["mean_rank"]) == (1, None)
    assert rows[0]["mean_rank"] == 1
    assert "not ranked: degenerate on digit" in rows[-1]["note"]


def test_a_score_that_no_shipped_run_has_is_refused(cli):
    assert "no score 'acc_held_out'" in cli("leaderboard", "--metric", "acc_held_out").stderr
