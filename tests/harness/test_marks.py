"""A row that is not of the method, parameters or data beside it says so, wherever it appears."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import mvbench
from mvbench import errors
from mvbench.cache import freshness as revisions
from mvbench.plugins.catalog import catalog
from mvbench.plugins.entries import MethodEntry
from mvbench.storage.store import Store
from toy_data import blobs

pytestmark = pytest.mark.usefixtures("workdir")


def run(*methods, **settings):
    defaults = {"datasets": ["synthetic"], "rates": [0.5], "repeats": 1, "seed": 1000}
    return mvbench.run(methods=list(methods), debug=True, progress=False, **defaults | settings)


def notes(by):
    return mvbench.report("default").fillna("").groupby(by).note.first().to_dict()


def export_with(method, **changes):
    """A file of the method's results, as from a version of it with those differences."""
    run(method, name="theirs", safeness=True)
    mvbench.export_results("theirs", "theirs.jsonl")
    header, line = map(json.loads, Path("theirs.jsonl").read_text().splitlines())
    line["method"]["params"] |= changes.pop("params", {})
    line["method"] |= changes
    Path("theirs.jsonl").write_text(f"{json.dumps(header)}\n{json.dumps(line)}\n")
    return "theirs.jsonl"


@pytest.mark.parametrize(
    ("changes", "mark", "note"),
    [
        ({"revision": 99}, "other revision", "from revision 99"),
        ({"params": {"n_init": 77}}, "other parameters", "n_init=77, where the default is"),
    ],
)
def test_a_row_of_another_revision_or_other_parameters(cli, changes, mark, note):
    mvbench.import_results(export_with("kmeans", **changes), name="default")
    rows = run("kmeans", safeness=True)
    title = f"kmeans (imported, {mark})"
    assert set(rows.label) == {"kmeans", title}
    theirs, ours = rows[rows.imported], rows[~rows.imported]
    assert set(theirs.revision) == {changes.get("revision", ours.revision.iloc[0])}
    assert theirs.outdated.str.contains(note).all()
    assert ours.outdated.isna().all()

    for format in ("table", "markdown", "csv", "latex", "json", "html"):
        assert mark in " ".join(mvbench.report("default", format=format).split()), format
    assert title in set(mvbench.safeness("default").label)
    assert title in set(mvbench.compare("default", "kmeans").against)
    in_the_ui = list(Store("default").runs.search())
    assert any(d.params.get("label") == title and note in d.tags["outdated"] for d in in_the_ui)


def test_a_row_of_other_code_with_the_same_revision_is_current():
    rows = mvbench.import_results(export_with("kmeans", code="0" * 16), name="default")
    assert set(rows.label) == {"kmeans (imported)"}
    assert rows.outdated.isna().all()


def test_a_files_revision_is_set_against_its_own_runs():
    toy = Path("toy.py")
    mvbench.import_results(export_with("toy.py:Plain"), name="default")
    toy.write_text(toy.read_text().replace("class Plain:", "class Plain:\n    revision = 2"))
    rows = run("toy.py:Plain").drop_duplicates("label").set_index("label")
    assert rows.revision.to_dict() == {
        "toy.py:Plain (imported, other revision)": 1,
        "toy.py:Plain": 2,
    }


def test_revisions_and_defaults_are_read_from_source_as_the_classes_give_them():
    for entry in catalog().entries(MethodEntry):
        if from_source := revisions._from_source(entry):
            revision, defaults = revisions._from_class(entry)
            assert from_source[0] == revision, entry.name
            assert defaults.items() <= from_source[1].items(), entry.name


def test_shipped_rows_are_imported_as_one_run_each_and_load_no_torch():
    script = "import sys, mvbench; mvbench.import_results('releases'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "torch" not in loaded
    store = Store("releases")
    series = store.read().series
    kinds = [run.tags["kind"] for run in store.runs.search()]
    assert kinds.count("summary") == len(series) < sum(len(each.runs) for each in series)
    assert "cell" not in kinds


def test_rows_from_an_overwritten_data_file():
    def save(seed):
        (X, Y), labels = blobs(seed=seed)
        np.savez("data.npz", X1=X, X2=Y, Y=labels)

    for seed, rates, stale in ((0, [0.2, 0.4], []), (1, [0.4], [0.2]), (0, [0.2], [0.4])):
        save(seed)
        run("kmeans", datasets=["data.npz"], rates=rates)
        found = notes("rate")
        assert [rate for rate in found if "earlier version of the data" in found[rate]] == stale


def test_each_grid_keeps_its_pick():
    for values in ([1, 2], [3, 4]):
        rows = run({"name": "kmeans", "grid": {"n_init": values}, "pick": "acc"})
    assert [label for label in rows.label.unique() if "best of 2" in label] == [
        f"kmeans [best of 2 by acc over n_init={values}] (oracle)" for values in ([1, 2], [3, 4])
    ]


def test_a_label_may_have_its_own_parameters_on_each_dataset():
    def tuned(n_init, dataset, rate):
        data = mvbench.Dataset(dict(zip("ab", blobs()[0], strict=True)), blobs()[1])
        method = {"name": "kmeans", "label": "tuned", "params": {"n_init": n_init}}
        run(method, datasets={dataset: data}, rates=[rate])

    tuned(1, "one", 0.2)
    tuned(2, "two", 0.2)
    assert set(notes("dataset").values()) == {""}
    tuned(3, "two", 0.4)
    marked = {place: note for place, note in notes(["dataset", "rate"]).items() if note}
    assert list(marked) == [("two", 0.2)]
    assert "other parameters" in marked["two", 0.2]


def test_a_reworded_mark_is_shown_and_lifted_as_before(monkeypatch):
    def run_on(seed, rate):
        (X, Y), labels = blobs(seed=seed)
        data = {"d": mvbench.Dataset({"a": X, "b": Y}, labels)}
        return run("kmeans", datasets=data, rates=[rate], repeats=1).outdated.fillna("").tolist()

    run_on(0, 0.2)
    run_on(1, 0.4)
    monkeypatch.setitem(errors._WORDS, "earlier-data", "of old data")
    assert run_on(0, 0.2) == ["", "of old data"]
