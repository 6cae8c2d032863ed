"""Views for each dataset, and a method's parameters for each dataset."""

import json

import pytest

import mvbench
from mvbench.errors import in_words
from mvbench.experiment.plan import make_plan, with_repeats
from mvbench.experiment.spec import define
from mvbench.tox import environments

MARK = "(settings per dataset)"
DATASETS = ["first", "second", "third"]
BASE = {"datasets": DATASETS, "rates": [0.5], "repeats": 1, "seed": 1000}
FILE = """
datasets = ["first", "second", "third"]
views = {first = 2, second = [2]}
rates = [0.5]
repeats = 2
seed = 1000
[[methods]]
name = "toy.py:Plain"
[[methods]]
name = "mine.py:Mine"
params = {a = 5, b = 2}
per_dataset = {first = {b = 3}, second = {c = 4}}
"""
MINE = """
from toy import Plain

class Mine(Plain):
    search_space = {"a": [1, 2], "b": [1, 2], "c": [1.0, 2.0]}

    def __init__(self, n_clusters, random_state, a=1, b=1, c=1.0):
        super().__init__(n_clusters, random_state)
        self.a, self.b, self.c = a, b, c

    def spoil(self, Xs):
        self.labels_[: 10 * self.b] = 0
        with open("fits.txt", "a") as log:
            print(len(Xs), self.a, self.b, self.c, file=log)
"""


@pytest.fixture(autouse=True)
def datasets(plugin):
    entries = f"[DatasetEntry(name, '', lambda: load_dataset('synthetic')) for name in {DATASETS}]"
    plugin(f"@hookimpl\ndef mvbench_datasets():\n    return {entries}")


@pytest.fixture
def file(workdir):
    (workdir / "mine.py").write_text(MINE)
    (workdir / "e.toml").write_text(FILE)
    return workdir / "e.toml"


def planned(source=None, **settings):
    return make_plan(define(source, settings if source else BASE | settings))


def mine(**keys):
    return {"name": "mine.py:Mine", "per_dataset": {"first": {"b": 3}}} | keys


def run(file, **settings):
    return mvbench.run(file, debug=True, progress=False, **settings)


def view_names():
    return list(mvbench.load_dataset("synthetic").views)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("2", [[0, 1]]),
        ('["{1}", "{0}"]', [[1, 0]]),
        ('"{1}"', [[1]]),
        ("[1, 2]", [[0], [0, 1]]),
        ('[["{1}"], ["{1}", "{0}"], 1]', [[1], [1, 0], [0]]),
        ('["{1},{0}", "{0},{1}"]', [[1, 0], [0, 1]]),
    ],
)
def test_the_views_of_one_dataset(written, expected):
    names = view_names()
    views = {"first": json.loads(written.format(*names))}
    plan = planned(methods="kmeans", views=views, rates=[])
    assert [(s.setting.dataset, list(s.setting.view_names)) for s in plan.series] == [
        *(("first", [names[n] for n in numbers]) for numbers in expected),
        ("second", names),
        ("third", names),
    ]


def test_narrowing_changes_no_row(file):
    settings = {"views": {"first": [2, 3]}, "safeness": True}
    whole = planned(file, **settings).series
    for dataset in DATASETS:
        part = planned(file, datasets=[dataset], methods=["mine.py:Mine"], **settings).series
        assert part == [s for s in whole if s.setting.dataset == dataset and s.method.per_dataset]
        assert part[0].claims == ["incomplete", "views"]


def test_the_views_flag_replaces_the_table(file):
    assert {len(s.setting.view_names) for s in planned(file, views=["3"]).series} == {3}


def test_set_wins_and_the_mark_goes_with_the_last_difference(file):
    def rows(**params):
        plan = planned(file, methods=["mine.py:Mine"], set={"Mine": params})
        return [(s.method.title, s.method.params["b"], s.method.params["c"]) for s in plan.series]

    assert rows(b=7) == [(f"mine.py:Mine [a=5, b=7] {MARK}", 7, c) for c in (1, 4, 1)]
    assert rows(b=7, c=1.0) == [("mine.py:Mine [a=5, b=7]", 7, 1)] * 3


def test_a_cell_is_that_of_the_same_parameters_given_plainly(file):
    plain = [{"name": "mine.py:Mine", "params": {"b": 3}}, "mine.py:Mine"]
    first, second = (s.full.cells for s in planned(methods=plain).series[:2])
    assert [s.full.cells for s in planned(methods=[mine()]).series] == [first, second, second]


def test_further_repeats_keep_each_datasets_parameters(file):
    plan = planned(methods=[mine()])
    more = with_repeats(plan, {series.key: 3 for series in plan.series})
    assert more.cells.keys() == planned(methods=[mine()], repeats=3).cells.keys()


def test_a_grid_and_its_pick_have_the_same_rows_on_every_dataset(file):
    method = mine(grid={"a": [1, 2], "c": [1.0, 2.0]}, pick="silhouette")
    plan = planned(methods=[method], set={"Mine": {"c": 2.0}})
    details = ["a=1, c=2.0", "a=2, c=2.0", "c=2.0, best of 2 by silhouette"]
    assert [(s.method.title, s.method.params["b"]) for s in plan.series] == [
        (f"mine.py:Mine [{each}] {MARK}", b) for b in (3, 1, 1) for each in details
    ]


def test_a_tuned_row_has_one_space_and_can_be_compared_and_verified(file, cli, verifying_here):
    runs = run(file, methods=["toy.py:Plain", mine(label="m")], tune=2, repeats=1, views=2)
    tuned = runs[runs.method == "m"]
    assert set(tuned.label) == {f"m [tuned: 2 trials by agreement] {MARK}"}
    assert [(sorted(r.chosen), r.params["b"]) for r in tuned.itertuples()] == [
        (["a", "c"], b) for b in (3, 1, 1)
    ]
    assert set(mvbench.compare("e", "m").dataset) == set(DATASETS)
    mvbench.export_results("e", "e.jsonl")
    rows = json.loads(cli("verify", "e.jsonl", "--method", "m", "--format", "json").stdout)
    assert [row["outcome"] for row in rows] == ["agrees"] * 3


@pytest.mark.parametrize(
    ("label", "title"), [("", f"mine.py:Mine [a=5] {MARK}"), ("paper", f"paper {MARK}")]
)
def test_one_marked_row_with_the_parameters_that_were_used(file, cli, verifying_here, label, title):
    file.write_text(FILE + f'label = "{label}"' * bool(label))
    name, n_views = label or "mine.py:Mine", len(view_names())
    for environment in environments([file]).values():
        if environment.role == "cell":
            assert cli(*environment.arguments, "--debug").returncode == 0
    fits = ["2 5 3 1.0", "2 5 2 4", f"{n_views} 5 2 1.0"]
    assert file.with_name("fits.txt").read_text().splitlines()[::2] == fits
    assert "0 cells to run" in cli("run", file, "--dry-run").stdout

    mvbench.export_results("e", "e.jsonl")
    copy = mvbench.import_results("e.jsonl", name="copy")
    for runs, shown in ((mvbench.results("e"), title), (copy, title[:-1] + ", imported)")):
        assert runs.outdated.isna().all()
        rows = runs[(runs.method == name) & (runs.repeat == 0)]
        assert set(rows.label) == {shown}
        assert ["{} {a} {b} {c}".format(r.views, **r.params) for r in rows.itertuples()] == fits

    ranks = mvbench.compare("e", name, ranks=True)
    assert set(ranks.label) == {title, "toy.py:Plain"}
    assert set(ranks.n_datasets) == {3}
    rows = {name: "Ours", "toy.py:Plain": ""}
    table = mvbench.report("e", rows=rows, across="datasets", metrics="acc", format="markdown")
    row = next(line for line in table.splitlines() if f"Ours {MARK}" in line)
    assert row.count("±") == 3
    protocol = " ".join(mvbench.report("e", format="protocol").split())
    assert "on first (a=5, b=3)" in protocol
    assert "on second (a=5, b=2, c=4)" in protocol
    verified = json.loads(cli("verify", "e.jsonl", "--method", name, "--format", "json").stdout)
    assert [row["outcome"] for row in verified] == ["agrees"] * 3


def test_a_new_value_refits_one_dataset_and_marks_what_it_left_behind(file):
    run(file, methods=["mine.py:Mine"], views=2, rates=[0.1, 0.5], repeats=1)
    file.write_text(FILE.replace("b = 3", "b = 4"))
    file.with_name("fits.txt").unlink()
    runs = run(file, methods=["mine.py:Mine"], views=2, repeats=1)
    assert file.with_name("fits.txt").read_text() == "2 5 4 1.0\n"
    assert runs.label.nunique() == 1
    stale = runs[runs.outdated.notna()]
    assert [(r.dataset, r.rate, r.params["b"], r.outdated) for r in stale.itertuples()] == [
        ("first", 0.1, 3, in_words("earlier-params"))
    ]


def test_a_default_written_as_a_whole_number_outdates_no_other_dataset(file):
    runs = run(file, methods=[mine(per_dataset={"first": {"c": 1}})], repeats=1)
    assert runs.outdated.isna().all()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"views": {"frist": 2}}, "dataset in views: 'frist'. Did you mean 'first'"),
        ({"views": {"first": 99}}, "first: Cannot take 99 views"),
        ({"views": {"first": [[1, 2]]}}, "views should be a count of views, or a list"),
        ({"views": {"first": True}}, "views should be a count of views, or a list"),
        ({"methods": [mine(per_dataset={"secnd": {}})]}, "Mine: 'secnd'. Did you mean 'second'"),
        ({"methods": [mine(per_dataset={"third": {"bb": 1}})]}, "third: Unknown .* parameter 'bb'"),
        ({"methods": [mine(per_dataset={"b": 1})]}, "per_dataset should be a valid dictionary"),
        ({"methods": [mine(per_dataset={"first": {"fill": "zero"}})]}, "fill .* cannot differ"),
        ({"methods": [mine(grid={"b": [1, 2]})]}, "b in both per_dataset and grid"),
        ({"methods": [mine(), mine(per_dataset={"first": {"b": 4}})]}, "Give each a label"),
    ],
)
def test_bad_input_is_refused_before_any_work(file, settings, words):
    with pytest.raises(mvbench.InputError, match=words):
        planned(file, **settings)
