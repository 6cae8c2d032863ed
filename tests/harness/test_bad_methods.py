"""For each kind of bad method, every output says what is wrong."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import mvbench
from mvbench.fitting.scoring import extended
from mvbench.storage.store import Store
from toy_data import blobs

TESTS = Path(__file__).parents[1]
FAULTS = {
    "OneCluster": ("undefined", "degenerate (all samples in one cluster) in 5 of 5 repeats"),
    "NearlyOneCluster": ("undefined", "degenerate (nearly all samples in one cluster)"),
    "Singletons": ("undefined", "each sample in a cluster of its own) in 5 of 5 repeats"),
    "Pairs": ("undefined", "degenerate (far more clusters than asked for"),
    "GuessesInPredictToo": ("likely safe", "partition is no better than chance by ari in 5 of 5"),
    "Random": ("undefined", "no better than chance by ari in 5 of 5 repeats"),
    "GuessesOnIncomplete": ("likely safe", "unsafe on: acc (all), nmi (all)"),
    "CollapsesAtTimes": ("inconclusive", "rules out a safe verdict"),
}


def separated(n_samples=180, n_labelled=None, labelled=True):
    Xs, labels = blobs(n_samples)
    labels = np.where(np.arange(n_samples) < (n_labelled or n_samples), labels, np.nan)
    return mvbench.Dataset(dict(zip("ab", Xs, strict=True)), labels if labelled else None)


def run(method, data=None, **settings):
    name = method if method.islower() else f"{TESTS / 'bad_methods.py'}:{method}"
    defaults = {"rates": [0.5], "safeness": True, "seed": 1000, "debug": True, "progress": False}
    methods = [{"name": name, "label": method}]
    return mvbench.run(datasets={"d": data or separated()}, methods=methods, **defaults | settings)


def headline():
    rows = mvbench.safeness("default")
    return rows[rows.headline].iloc[0]


def words(result):
    return " ".join(result.stdout.split())


@pytest.mark.parametrize("method", FAULTS)
def test_the_terminal_the_report_the_gate_and_mlflow_name_the_fault(cli, method):
    verdict, fault = FAULTS[method]
    run(method)
    row = headline()
    assert row.verdict == verdict
    scores = [f"{100 * row[name]:.2f}" for name in ("mean", "mean_against")]
    store = Store("default")
    (summary,) = store.runs.client.search_runs([store.runs.experiment_id], "tags.kind = 'summary'")
    gate = cli("gate", "default")
    texts = [words(cli(command, "default")) for command in ("safeness", "report")]
    for text in (*texts, words(gate), summary.data.tags["mlflow.note.content"]):
        assert fault in text
        assert all(score in text for score in scores)
    assert summary.data.metrics["complete-only/mean_against"] == row.mean_against
    assert ("acc (all)" in summary.data.tags.get("also_unsafe.incomplete", "")) == (
        "unsafe" in fault
    )
    assert gate.returncode == 1
    assert cli("gate", "default", "--strict", "--only-unsafe").returncode == 1


@pytest.mark.parametrize("method", ["cca", "Sound"])
def test_a_sound_method_has_no_fault_on_any_metric_or_samples(cli, method):
    run(method)
    assert set(mvbench.safeness("default").verdict) == {"likely safe"}
    assert cli("gate", "default", "--strict", "--only-unsafe").returncode == 0
    rows = mvbench.safeness("default").query("samples == 'all'")
    assert set(rows.metric) == {"acc", "nmi", "purity", "ari"}
    assert set(rows.extended) == {method == "Sound"}
    assert ("by their nearest centre" in words(cli("safeness", "default"))) == (method == "Sound")


@pytest.mark.parametrize("method", ["OneCluster", "NearlyOneCluster", "Singletons", "Random"])
def test_nor_is_it_safe_without_labels(workdir, method):
    run(method, separated(labelled=False), clusters=3)
    row = headline()
    assert row.verdict == "undefined"
    assert "degenerate" in row.note or "no better than chance" in row.note


def test_nor_beside_one_degenerate_comparison_of_two(workdir):
    run("LumpsOneView", mvbench.load_dataset("synthetic"), rates=[], holdout=0.2)
    row = headline()
    assert row.verdict == "inconclusive"
    assert "for the new view alone, the partition is degenerate" in row.reason


def test_identical_partitions_are_one_observation_whatever_a_subsample_scores(workdir):
    for method in ("Sound", "cca"):
        rows = run(method, separated(2100, labelled=False), clusters=3, rates=[], safeness=False)
    assert rows.silhouette.nunique() > 2
    assert mvbench.compare("default", "Sound").n_distinct.tolist() == [1]


def test_one_dominant_class_is_no_degeneracy(workdir):
    labels = (np.arange(400) < 16).astype(int)
    rng = np.random.default_rng(0)
    views = {name: 20 * labels[:, None] + rng.normal(size=(400, 3)) for name in "ab"}
    run("Sound", mvbench.Dataset(views, labels))
    assert headline().verdict == "likely safe"


def test_singletons_are_not_marked_best_by_purity(workdir):
    for method in ("Singletons", "Noisy"):
        run(method, safeness=False)
    rows = mvbench.report("default").set_index("label")
    assert rows.purity_mean["Singletons"] == 1
    # Nor is the other, as no mean is best beneath a higher one.
    assert rows.purity_standing.to_dict() == {"Singletons": "unranked", "Noisy": "untested"}
    assert "degenerate" in rows.note["Singletons"]


def test_few_labels_are_said_to_be_few_and_decide_nothing(cli):
    for method in ("Sound", "Noisy"):
        run(method, separated(n_labelled=6))
    assert set(mvbench.safeness("default").verdict) == {"inconclusive"}
    assert "too few for a safe verdict" in words(cli("gate", "default"))
    for arguments in (["report"], ["compare", "--method", "Sound"]):
        text = words(cli(*arguments, "default"))
        assert "6 of 180 samples have a label" in text
        assert "are few" in text


def test_a_run_says_on_which_samples_it_was_scored_and_how_many_are_incomplete(cli):
    Xs, labels = blobs(180, dims=(4, 4, 4, 4))
    known = np.where(np.arange(180) < 6, labels, np.nan)
    np.savez("d.npz", **{f"x{v}": X for v, X in enumerate(Xs)}, labels=known)
    flags = ["--method", "kmeans", "--protocol", "cells", "--rate", 0.5, "--repeats", 2, "--debug"]
    text = words(cli("run", "--dataset", "d.npz", *flags))
    share = mvbench.results("default").missing_samples.mean()
    assert share > 0.9
    assert "on all samples" not in text
    assert f"{share:.0%} of samples incomplete" in text
    assert f"Incomplete samples: {share:.0%} at rate 0.5" in words(cli("report", "default"))
    assert mvbench.report("default").missing_samples.tolist() == pytest.approx([share])
    cli("run", "--dataset", "d.npz", *flags, "--protocol", "samples", "--method", "toy.py:Plain")
    text = words(cli("compare", "default", "--method", "kmeans"))
    assert f"{share:.0%} at rate 0.5 (d.npz, 4 views, cells); 50% at rate 0.5" in text


def test_identical_repeats_are_one_observation(cli):
    data = separated()
    labels = data.labels.copy()
    labels[:30] = (labels[:30] + 1) % 3
    for method in ("Sound", "OneCluster"):
        run(method, mvbench.Dataset(data.views, labels), rates=[])
    (row,) = json.loads(cli("compare", "default", "--method", "Sound", "--format", "json").stdout)
    assert (row["n_pairs"], row["n_distinct"], row["verdict"]) == (5, 1, "inconclusive")
    assert row["p"] is row["ci_low"] is None
    assert "identical, so they are one observation" in row["note"]
    assert headline().verdict == "inconclusive"
    assert "a mask or --holdout makes them differ" in words(cli("safeness", "default"))


def test_the_first_releases_runs_are_judged_by_todays_rule(cli):
    shutil.copy(TESTS / "formats" / "v1" / "misleading.jsonl", ".")
    mvbench.import_results("misleading.jsonl", name="default")
    rows = mvbench.safeness("default").query("headline").set_index("method")
    assert rows.verdict.to_dict() == {"lumped": "undefined", "sound": "likely safe"}
    assert "no better than chance" in rows.reason["lumped"]
    for command in ("safeness", "report"):
        text = words(cli(command, "default"))
        assert "before the incomplete samples were compared" in text


def test_the_extension_against_a_direct_computation():
    Xs, _ = blobs(90, dims=(5, 2, 9), missing=0.5, noise=3)
    Xs[0][:, 0] *= 1000
    Xs[1] = np.column_stack([Xs[1], 0 * Xs[1][:, 0] + 0.1])  # a constant feature
    complete = ~np.isnan(np.hstack(Xs)).any(axis=1)
    labels = np.where(complete, np.arange(90) % 4 * 7, -1)

    def distance(row, cluster):
        total = 0
        for X in (X for X in Xs if not np.isnan(X[row, 0])):
            X = X[:, np.ptp(X[complete], axis=0) > 0].astype(float)
            total += np.mean(((X[row] - X[labels == cluster].mean(0)) / X[complete].std(0)) ** 2)
        return total

    expected = [
        labels[row] if complete[row] else min([0, 7, 14, 21], key=lambda c: distance(row, c))
        for row in range(90)
    ]
    assert extended(Xs, labels, ~complete).tolist() == expected
