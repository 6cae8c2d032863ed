"""Others' results on the leaderboard. It has one small suite here, cut from the shipped rows."""

import copy
import csv
import gzip
import io
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import mvbench
import mvbench_registry
from mvbench import InputError
from mvbench.plugins.catalog import VERSION, catalog
from mvbench.plugins.entries import ExperimentEntry

SHIPPED = mvbench_registry.RESULTS_FOLDER / "leaderboard.jsonl.gz"
DATASETS = ["cub", "msrc-v1", "bbcsport"]
DEFINITION = f"datasets = {DATASETS}\nrates = [0.5]\nrepeats = 5\n"


@pytest.fixture(scope="module")
def lines():
    every = map(json.loads, gzip.decompress(SHIPPED.read_bytes()).splitlines()[1:])
    return [e for e in every if e["setting"]["rate"] == 0.5 and e["setting"]["dataset"] in DATASETS]


@pytest.fixture
def rows_of(lines):
    def rows(method, n_masks=5, datasets=DATASETS, **changes):
        found = [e for e in lines if e["method"]["name"] == method]
        found = copy.deepcopy([e for e in found if e["setting"]["dataset"] in datasets])
        for entry in found:
            entry["arms"] = {"full": entry["arms"]["full"]}
            entry["claims"] = []
            del entry["arms"]["full"]["repeats"][n_masks:]
            if changes:
                entry["method"] |= {"origin": "mine", "identity": "mine"} | changes
        return found

    return rows


def export(entries, path="mine.jsonl"):
    header = {"format": "mvbench results", "version": 2, "name": "mine", "n_series": len(entries)}
    Path(path).write_text("\n".join(map(json.dumps, [header, *entries])))
    return Path(path).absolute()


@pytest.fixture(autouse=True)
def suite(workdir, rows_of, monkeypatch):
    """Three methods on five masks, and one on a single mask of two datasets."""
    rows = [row for method in ("graph", "cca", "kmeans") for row in rows_of(method)]
    results = export(rows + rows_of("divide", 1, DATASETS[:2]), "suite.jsonl")
    (path := workdir / "suite.toml").write_text(DEFINITION)
    entry = ExperimentEntry("small", "", path, results=results, suite="development")
    monkeypatch.setattr(mvbench_registry, "EXPERIMENTS_FOLDER", workdir)
    monkeypatch.setattr(mvbench_registry, "_experiment", lambda _: entry)
    catalog.cache_clear()
    yield entry
    catalog.cache_clear()


def board(*added):
    return json.loads(mvbench.leaderboard(added, format="json"))


def shipping(path):
    entry = f"ExperimentEntry('theirs', '', 'none.toml', results={str(path)!r})"
    return f"@hookimpl\ndef mvbench_experiments(): return [{entry}]\n"


def test_a_method_with_one_mask_costs_the_others_none():
    found = [(r["tier"], r["n_datasets"], r["n_repeats"], r["rank_low"] is None) for r in board()]
    assert found == [(1, 3, 5, False)] * 3 + [(2, 2, 1, True)] * 4
    wide, narrow = mvbench.leaderboard(format="markdown").split("\n## ")[1:3]
    assert "intervals say what other masks of these same datasets could give" in wide
    assert "One mask gives no interval" in narrow
    assert "95%" not in narrow


def test_a_whole_submission_joins_every_tier_from_a_file_or_an_imported_experiment(rows_of):
    path = export(rows_of("consensus", name="mine"))
    mvbench.import_results(path, name="theirs")

    def mean(method, dataset):
        (row,) = rows_of(method, datasets=[dataset])
        acc = row["score_names"].index("acc")
        return np.mean([repeat["scores"][acc] for repeat in row["arms"]["full"]["repeats"]])

    rivals = ("graph", "cca", "kmeans")
    n_ahead = [sum(mean(r, each) > mean("consensus", each) for r in rivals) for each in DATASETS]
    for source in (path, "mine.jsonl", "theirs"):
        mine = [row for row in board(source) if row["submitted"]]
        assert [(row["tier"], row["label"]) for row in mine] == [
            (tier, "mine (submitted)") for tier in (1, 2)
        ]
        assert mine[0]["mean_rank"] == pytest.approx(1 + np.mean(n_ahead))
    assert len(board(path, "theirs")) == len(board()) + 2


@pytest.mark.parametrize(
    ("n_masks", "datasets", "lacks"),
    [(1, DATASETS, "4 of the 5 masks"), (5, DATASETS[:2], "1 of the 3 datasets")],
)
def test_a_submission_that_falls_short_changes_no_ranking(rows_of, n_masks, datasets, lacks):
    rows = board(export(rows_of("consensus", n_masks, datasets, name="mine")))
    assert [row for row in rows if not row["provisional"]] == board()
    first = next(row for row in rows if row["submitted"])
    assert (first["n_repeats"], set(first["datasets"])) == (n_masks, set(datasets))
    assert (first["mean_rank"] is None, first["note"]) == (
        False,
        f"from mine.jsonl; it lacks {lacks}",
    )


@pytest.mark.parametrize("declared", [True, False])
def test_settings_for_each_dataset_are_shown_and_take_no_rank(rows_of, declared):
    entries = rows_of("consensus", name="mine", labelled=True, changed=["k"], per_dataset=declared)
    for number, entry in enumerate(entries):
        entry["method"]["params"]["k"] = number
    rows = board(*(export([entry], f"{n}.jsonl") for n, entry in enumerate(entries)))
    assert [row for row in rows if not row["submitted"]] == board()
    assert {(row["label"], row["mean_rank"]) for row in rows if row["submitted"]} == {
        ("mine (settings per dataset, submitted)", None)
    }


def test_a_submission_cannot_turn_a_metric_round(rows_of):
    entries = rows_of("bsv", name="mine", oracle=False)
    for entry in entries:
        entry["metrics"]["acc"], entry["scales"]["acc"]["share"] = False, False
    assert next(row for row in board(export(entries)) if row["submitted"])["mean_rank"] > 3


def test_a_dataset_without_shipped_rows_is_shown_but_in_no_ranking(suite, rows_of):
    export([row for m in ("cca", "graph") for row in rows_of(m, 5, DATASETS[:2])], suite.results)
    path = export(rows_of("consensus", name="mine"))
    assert {(row["n_datasets"], row["provisional"]) for row in board(path)} == {(2, False)}
    assert "| bbcsport |" in mvbench.leaderboard(path, format="markdown")
    path = export(rows_of("consensus", 5, DATASETS[2:], name="mine"))
    assert "is in no ranking" in mvbench.leaderboard(path, format="markdown")


def spoilt(entries, **fields):
    entries[-1]["arms"]["full"]["repeats"][-1] |= fields
    return entries


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda rows: spoilt(rows(name="mine"), mask_id="0" * 16), "other data or masks"),
        (lambda rows: spoilt(rows(name="mine"), data_id="0" * 16), "other data or masks"),
        (
            lambda rows: spoilt(e := rows(name="mine"), scores=[86] * len(e[-1]["score_names"])),
            "impossible score",
        ),
        (lambda rows: rows(name="mine") + rows(name="cca"), "a shipped method's name"),
        (lambda rows: rows(name="K-Means ", labelled=True), "a shipped method's name"),
        (lambda rows: rows(name="spectral", labelled=True), "a shipped method's name"),
        (lambda rows: rows(name="graph", origin="graph"), "only shipped methods (graph)"),
    ],
)
def test_a_bad_submission_gets_one_message_and_changes_nothing(cli, plugin, rows_of, make, cause):
    before, path = board(), export(make(lambda **method: rows_of("consensus", **method)))
    result = cli("leaderboard", "--add", path, "-o", "out")
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert cause in result.stderr
    assert not Path("out").exists()

    plugin(shipping(path))
    result = cli("leaderboard", "--format", "json")
    assert json.loads(result.stdout) == before
    assert (result.stderr.count("\n"), "stranger 1" in result.stderr) == (1, True)


def test_runs_of_a_shipped_method_are_left_out_with_a_word(cli, rows_of):
    again = rows_of("consensus", name="graph", origin="graph")
    path = export(rows_of("consensus", name="mine") + again + rows_of("cca"))
    result = cli("leaderboard", "--add", path, "--format", "json")
    assert {row["method"] for row in json.loads(result.stdout) if row["submitted"]} == {"mine"}
    assert "The runs of graph in 'mine.jsonl' are left out" in result.stderr
    with pytest.raises(InputError, match=r"other scores for mine on .* than mine\.jsonl has"):
        board(path, export(rows_of("pvc", name="mine"), "other.jsonl"))
    with pytest.raises(InputError, match=r"Cannot read absent\.jsonl"):
        board("absent.jsonl")


def test_submitted_text_stays_text(rows_of):
    text = r"=1+1 <b>{best}</b> \input{x} 100% $a_b$"
    entries = rows_of("consensus", 2, name=text, labelled=True, citation=text)
    entries[0]["environments"][0]["hardware"] = text
    path = export(entries, "{a} & b_c.jsonl")
    page, latex, table = (mvbench.leaderboard(path, format=f) for f in ("html", "latex", "csv"))
    assert "&lt;b&gt;{best}&lt;/b&gt;" in page
    assert "<b>{best}" not in page
    assert r"\textbackslash{}input" in latex
    assert not any(raw in latex for raw in (r"\input", "100%", "a_b", "b_c"))
    assert f"'{text}" in {row["method"] for row in csv.DictReader(io.StringIO(table))}


METHOD = """
import numpy as np
from sklearn.cluster import KMeans

class Mine:
    def __init__(self, n_clusters, random_state=None):
        self.n_clusters, self.random_state = n_clusters, random_state

    def fit(self, Xs):
        kmeans = KMeans(self.n_clusters, n_init=1, random_state=self.random_state)
        self.labels_ = kmeans.fit_predict(np.nan_to_num(np.hstack(Xs)))
        return self

@hookimpl
def mvbench_methods(): return [MethodEntry("mine", "", f"{__name__}:Mine")]
"""


@pytest.mark.usefixtures("verifying_here")
def test_a_plugins_export_from_one_store_is_verified_and_ranked_in_another(
    suite, plugin, empty_store, monkeypatch
):
    suite.path.write_text('datasets = ["synthetic"]\nrates = [0.5]\nrepeats = 2\nseed = 1000\n')
    unseen = replace(suite, suite="unseen")
    monkeypatch.setattr(mvbench_registry, "_experiment", lambda _: unseen)
    plugin(METHOD + shipping(theirs := Path("theirs.jsonl").absolute()))
    suite.results.unlink()
    for method, path in (("kmeans", suite.results), ("mine", theirs)):
        mvbench.run("small", name=method, methods=[method], debug=True, progress=False)
        mvbench.export_results(method, path)
    accuracy = mvbench.results("mine").acc.mean()

    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    Path("mlflow.db").write_bytes(empty_store.read_bytes())
    assert mvbench.verify("theirs", progress=False).outcome.tolist() == ["agrees"]
    (row,) = (row for row in board() if row["submitted"])
    assert (row["suite"], row["label"], row["provisional"]) == ("unseen", "mine (submitted)", False)
    assert (row["acc_mean"], row["mean_rank"] in (1, 2)) == (pytest.approx(accuracy), True)
    assert row["note"] == "from stranger 1"


def test_an_outdated_submission_says_so_in_the_tables_themselves(rows_of):
    entries = rows_of("consensus", name="mine")
    entries[1]["outdated"] = ["earlier-metric"]
    path = export(entries)
    assert {row["label"] for row in board(path) if "earlier version" in row["note"]} == {
        "mine (submitted)"
    }
    tables = mvbench.leaderboard(path, format="latex").split(r"\begin{table")[1:]
    with_it = [table for table in tables if "mine (submitted)" in table and "not run" not in table]
    assert ["earlier version of a metric" in table for table in with_it] == [True] * 3


def test_a_caption_vouches_only_for_the_shipped_rows(rows_of):
    path = export(rows_of("cca", name="mine", origin="cca", labelled=True))
    text = mvbench.leaderboard(path, format="protocol")
    assert "mine (submitted) is submitted as mvbench's implementation" in text
    assert f"are mvbench's implementations (version {VERSION})" in text


def test_a_leaderboard_does_not_replace_that_of_another_submission(rows_of):
    one, other = (export(rows_of("cca", 1, ["cub"], name=n), f"{n}.jsonl") for n in "ab")
    mvbench.leaderboard(one, output="out")
    with pytest.raises(InputError, match="output of another"):
        mvbench.leaderboard(other, output="out")
