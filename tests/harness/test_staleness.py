"""No row is stale or mixed: variables, programs, kept work, metrics, and reading after an edit."""

import json
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import mvbench
from harness.test_cache_key import counts, method_text, run, write
from mvbench.storage.store import Store

pytestmark = pytest.mark.usefixtures("workdir")


def marks(**where):
    return mvbench.results("default", **where).outdated.notna().tolist()


@pytest.mark.parametrize(
    ("body", "top"),
    [
        ("k = os.getenv('MY_K', 2)", ""),
        ("k = K", "K = os.environ['MY_K'] if 'MY_K' in os.environ else 2"),
        ("k = os.environ['MY_K']", "os.environ.setdefault('MY_K', '2')"),
        ("k = dict(os.environ).get('MY_K', 2)", ""),
        ("k = max(['2'] + [v for n, v in os.environ.items() if n.startswith('MY_')])", ""),
    ],
)
def test_a_variable_that_the_method_reads_counts_and_no_other(body, top, monkeypatch):
    write({"m.py": method_text(body, top)})
    monkeypatch.setenv("ELSEWHERE", "0")
    first = run("m.py:M", repeats=1)
    monkeypatch.setenv("ELSEWHERE", "1")
    assert "MY_K" not in os.environ
    assert run("m.py:M", repeats=1).run_id.equals(first.run_id)
    monkeypatch.setenv("MY_K", "3" + " " * 9)
    assert counts(first) + counts(run("m.py:M")) == [2, 3, 3]
    assert ("3" + " " * 9) not in str(Store("default").read().runs)
    monkeypatch.delenv("MY_K")
    assert marks() == [False, False]  # the shell that reads need not be the one that ran


ANSWER = "open(sys.argv[2], 'w').write(' '.join(str(n % int(k)) for n in range(30)))"


def run_command(*command):
    method = {"name": "command", "params": {"command": list(command)}}
    return run(method, repeats=1, set={"synthetic": {"n_samples": 30}})


@pytest.mark.parametrize(
    ("flags", "line", "edited"),
    [
        ([], "from helper import k", "code/helper.py"),
        ([], "sys.path.append('lib'); from far import k", "lib/far.py"),
        ([], "k = open('code/k' + '.txt').read()[-1]", "code/k.txt"),
        (["-I"], "sys.path.append('code'); from deep.helper import k", "code/deep/helper.py"),
    ],
)
def test_what_a_python_program_loads_counts(flags, line, edited):
    log = "open('log', 'a').write(str(os.path.getsize('log')))"
    write({"code/fit.py": f"import os, sys\n{line}\n{log}\n{ANSWER}", edited: "k = 2"})
    command = sys.executable, "-B", *flags, "code/fit.py"
    first = run_command(*command)
    write({"code/notes.txt" if flags else "code/unused.py": "1"})
    if not flags:
        assert run_command(*command).run_id.equals(first.run_id)
        assert marks() == [False]
    write({edited: "k = 3"})
    assert marks() == [True]
    assert counts(first) + counts(run_command(*command)) == [2, 3]


def test_a_python_program_keeps_its_sitecustomize_and_its_variables_count(monkeypatch, workdir):
    write({"own/sitecustomize.py": "import sys; sys.factor = 2"})
    write({"fit.py": f"import os, sys\nk = sys.factor * int(os.getenv('MY_K', 1))\n{ANSWER}"})
    monkeypatch.setenv("PYTHONPATH", str(workdir / "own"))
    assert counts(run_command(sys.executable, "fit.py")) == [2]
    monkeypatch.setenv("MY_K", "2")
    assert counts(run_command(sys.executable, "fit.py")) == [4]


@pytest.mark.skipif(not shutil.which("sh"), reason="It needs a shell.")
def test_the_code_beside_another_program_counts_and_what_its_script_names(monkeypatch):
    script = 'for f in code/lib/*; do . "$f"; done; k=$((K + $(cat more.txt) + ${MY_K:-0}))\n'
    script += 'for n in $(seq 30); do echo $((n % k)); done > "$2"'
    write({"code/fit.sh": script, "code/lib/a.sh": "K=2", "more.txt": "0"})
    first = run_command("sh", "code/fit.sh")
    write({"code/notes.txt": "1"})
    assert run_command("sh", "code/fit.sh").run_id.equals(first.run_id)
    for k, files in enumerate([{"code/lib/b.sh": "K=3"}, {"more.txt": "1"}], start=3):
        write(files)
        assert marks() == [True]
        assert counts(run_command("sh", "code/fit.sh")) == [k]
    monkeypatch.setenv("MY_K", "1")
    assert counts(run_command("sh", "code/fit.sh")) == [5]


@pytest.mark.parametrize("edit", [{"inner.py": "def k(): return 3"}, {"more.txt": "1"}])
def test_a_memory_folder_serves_later_commands_until_an_edit(edit):
    work = """
def work():
    import inner
    with open('calls', 'a') as calls: calls.write('x')
    return inner.k() + int(open('more.txt').read())
"""
    write({"m.py": method_text("k = self.memory.cache(work)()", work), "more.txt": "0"})
    write({"inner.py": "def k(): return 2"})
    method = {"name": "m.py:M", "params": {"memory": "kept"}}
    run(method, repeats=1)
    assert (counts(run(method)), Path("calls").read_text()) == ([2, 2], "x")
    write(edit)
    assert counts(run(method)) == [3, 3]


def test_a_memory_folder_outside_an_experiment_sees_an_edited_helper():
    from mvbench._toolkit.common import as_cache

    for k in (2, 3):
        names = {"__name__": "__main__"}
        exec(f"def helper(): return {k}\ndef work(): return helper()", names)
        assert as_cache("kept").cache(names["work"])() == k


@pytest.fixture
def metric(plugin, workdir):
    def install(target="'scores:mine'", more=""):
        shutil.rmtree(workdir / "site/stranger-1.dist-info", ignore_errors=True)
        entry = f"MetricEntry('mine', '', {target}, {more})"
        plugin(f"@hookimpl\ndef mvbench_metrics():\n    import scores\n    return [{entry}]")

    text = "import base, pathlib\nFILE = pathlib.Path(__file__).with_name('more.txt')\n"
    text += "def mine(truth, found, add=0): return base.VALUE + add + float(FILE.read_text())"
    write({"site/scores.py": text, "site/base.py": "VALUE = 0.25", "site/more.txt": "0"})
    yield install
    for name in ("scores", "base"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize(
    ("target", "edit"),
    [
        ("'scores:mine'", {"site/base.py": "VALUE = 0.75"}),
        ("scores.mine", {"site/scores.py": "def mine(truth, found): return 0.75"}),
        ("'scores:mine'", {"site/more.txt": "0.5"}),
        ("'scores:mine'", ("'scores:mine'", "params={'add': 0.5}")),
        ("lambda a, b: 0.25", ("lambda a, b: 0.75",)),
    ],
)
def test_an_edited_metric_is_marked_and_then_scored_again_without_a_fit(metric, target, edit):
    metric(target)
    first = run("toy.py:Plain", "toy.py:Harmed", metrics=["mine"])
    assert (first.mine.tolist(), marks()) == ([0.25] * 4, [False] * 4)
    write(edit) if isinstance(edit, dict) else metric(*edit)
    assert marks() == [True] * 4
    again = run("toy.py:Plain", repeats=1)  # narrower in every way
    assert (again.mine.tolist(), marks()) == ([0.75] * 4, [False] * 4)
    assert again.run_id.equals(first.run_id)
    assert again.acc.equals(first.acc)


def test_an_imported_row_is_marked_while_its_metric_differs_here(metric):
    metric()
    run("toy.py:Plain", repeats=1, metrics=["mine"])
    mvbench.export_results("default", "mine.jsonl")
    assert mvbench.import_results("mine.jsonl").outdated.isna().all()
    text = Path("site/scores.py").read_text()
    write({"site/scores.py": text.replace("add=0", "add=0.5")})
    own, imported = run("toy.py:Plain", repeats=1).itertuples()
    assert (own.mine, imported.mine, marks()) == (0.75, 0.25, [False, True])
    assert "another version of mine" in imported.outdated
    write({"site/scores.py": text})
    assert marks() == [True, False]


def test_a_score_that_cannot_be_renewed_is_not_averaged_and_one_that_went_is_gone(metric):
    metric()
    first = run("toy.py:Plain", metrics=["mine"])
    next(Path().glob(f"mlflow-artifacts/*/{first.run_id[1]}/*/labels.csv")).unlink()
    write({"site/more.txt": "0.5"})
    assert (run("toy.py:Plain", repeats=1).mine.tolist(), marks()) == ([0.75], [True])
    assert run("toy.py:Plain", metrics=["mine"]).mine.tolist() == [0.75, 0.75]
    write({"site/more.txt": "nan"})
    assert run("toy.py:Plain", metrics=["mine"]).mine.isna().all()


def test_a_search_and_a_pick_follow_their_edited_metric(metric):
    text = "import base\ndef mine(Xs, found): return base.VALUE * float(found[:4].sum())"
    write({"site/scores.py": text})
    metric(more="needs_labels=False")
    body = "self.labels_ = np.arange(len(Xs[0])) // (self.source or 1) % 3\nreturn self\nk = 3"
    write({"m.py": method_text(body)})
    grid = {"name": "m.py:M", "grid": {"source": [1, 9]}, "pick": "mine"}
    tuned = {"name": "m.py:M", "search_space": {"source": [1, 9]}, "label": "tuned"}
    for value, sizes in ((1, {None, 1}), (-1, {9})):
        write({"site/base.py": f"VALUE = {value}"})
        run(grid, tuned, repeats=1, tune=3, tune_by="mine")
        rows = mvbench.results("default")
        chosen = rows[rows.label.str.contains("by mine")].params
        assert len(chosen) == 2
        assert {params["source"] for params in chosen} <= sizes


def test_reading_notices_an_edit_runs_nothing_and_forgets_one_that_is_undone(cli):
    text = method_text("k = 3", "open('ran', 'w')")
    write({"m.py": text})
    run("m.py:M", rates=[0.5], repeats=1, safeness=True)
    Path("ran").unlink()
    write({"m.py": text + "\nclass Other:\n    def fit(self): pass"})
    assert not any(marks())
    for edited in (text.replace("k = 3", "k = 1"), text + "("):
        write({"m.py": edited})
        assert all(marks())
    for command in ("report", "safeness", "gate"):
        assert "earlier version of the method" in " ".join(cli(command, "default").stdout.split())
    cli("export", "default", "-o", "out.jsonl")
    assert json.loads(Path("out.jsonl").read_text().splitlines()[1])["outdated"]
    write({"m.py": text})
    assert not any(marks())
    assert not Path("ran").exists()


def test_a_store_is_judged_by_the_project_beside_it_and_alone_gets_no_mark(workdir, monkeypatch):
    write({"a/m.py": method_text("k = open('k.txt').read()"), "a/k.txt": "2"})
    shutil.move("mlflow.db", "a")
    monkeypatch.chdir("a")
    run("m.py:M", repeats=1)
    monkeypatch.chdir(workdir)
    for copy in ("edited", "without data", "alone"):
        shutil.copytree("a", copy)
    write({"edited/k.txt": "3", "without data/k.txt": os.remove, "alone/m.py": os.remove})
    shutil.move("a", "moved")
    expected = {"moved": False, "edited": True, "without data": False, "alone": False}
    assert {at: marks(tracking_uri=f"{at}/mlflow.db")[0] for at in expected} == expected


def test_reading_marks_an_edited_plugin_without_importing_it(plugin):
    plugin("@hookimpl\ndef mvbench_methods(): return [MethodEntry('mine', '', 'idea:M')]")
    write({"site/idea.py": method_text("k = 3")})
    run("mine", repeats=1)
    write({"site/idea.py": method_text("k = 2", "open('ran', 'w')")})
    assert (marks(), Path("ran").exists()) == ([True], False)


def test_debugging_leaves_a_scripts_class_as_it_was(workdir, monkeypatch):
    monkeypatch.syspath_prepend(workdir)
    write({"part.py": "class Part:\n    k = 3"})
    names = {"__name__": "__main__", "__file__": "script.py"}
    exec(method_text("self.part_ = Part()\nk = self.part_.k", "from part import Part"), names)
    fit, first = names["M"].fit, run(names["M"], repeats=1)
    assert names["M"].fit is fit
    assert run(names["M"], repeats=1).run_id.equals(first.run_id)
    (model := names["M"](3, 0)).fit([range(9)])
    assert pickle.loads(pickle.dumps(model.part_)).k == 3
    del sys.modules["part"]


def test_drawing_built_in_data_loads_no_scikit_learn():
    code = """
import sys, mvbench, mvbench_registry.datasets.images
mvbench.draw('synthetic', protocol='noisy+by-class')
sys.exit('sklearn' in sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
