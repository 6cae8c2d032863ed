"""`gate` and `leaderboard` in Python say what their commands say."""

import gc
import json
import pickle

import pandas as pd
import pytest

import mvbench


@pytest.mark.parametrize(
    ("label", "repeats", "passes", "passes_leniently"),
    [("steady", 5, False, True), ("harmed", 5, False, False), ("steady", 1, False, True)],
)
def test_the_gate_is_true_only_if_it_passes(
    fill, cli, capfd, label, repeats, passes, passes_leniently
):
    fill(labels=[label], rates=[0.6], repeats=repeats, safeness=True)
    command = cli("gate", "study")
    table = mvbench.gate("study")
    assert capfd.readouterr().err == command.stdout
    assert bool(table) is table.passed is passes is (command.returncode == 0)
    assert bool(pickle.loads(pickle.dumps(table))) is passes
    assert bool(mvbench.gate("study", only_unsafe=True)) is passes_leniently
    pd.testing.assert_frame_equal(table.copy(), mvbench.safeness("study"))
    with pytest.raises(ValueError, match="ambiguous"):  # a part does not speak for the whole
        bool(table.query("headline"))


def test_a_gate_without_verdicts_fails(fill):
    fill(labels=["steady"], rates=[0.6], repeats=1)
    table = mvbench.gate("study", only_unsafe=True)
    assert (len(table), bool(table)) == (0, False)
    with pytest.raises(mvbench.InputError, match="Unknown experiment"):
        mvbench.gate("absent")


def test_the_leaderboard_has_the_commands_rows(cli):
    rows = json.loads(cli("leaderboard", "--metric", "nmi", "--format", "json").stdout)
    table = mvbench.leaderboard(metric="nmi")
    assert list(table) == list(rows[0])
    assert table.method.tolist() == [row["method"] for row in rows]
    assert json.loads(mvbench.leaderboard(metric="nmi", format="json")) == rows
    for bad, words in (({"format": "pdf"}, "Unknown format"), ({"add": "absent"}, "'absent'")):
        with pytest.raises(mvbench.InputError, match=words):
            mvbench.leaderboard(**bad)


def test_a_function_leaves_the_garbage_collector_as_it_was(workdir):
    before = gc.get_threshold(), gc.isenabled()
    with pytest.raises(mvbench.InputError):
        mvbench.results("absent")
    assert (gc.get_threshold(), gc.isenabled()) == before
