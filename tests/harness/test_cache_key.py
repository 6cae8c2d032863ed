"""An edit to anything that a fit loaded gives new results, and no other edit refits anything.

Each method here puts the samples into K clusters, and gets K by another way.
"""

import json
import shutil
import sys
from functools import partial
from pathlib import Path
from textwrap import indent

import numpy as np
import pytest

import mvbench
from cache_key_ways import WAYS, helper

pytestmark = pytest.mark.usefixtures("workdir")

HEAD = """
import glob, importlib, importlib.util, json, os, runpy, sqlite3, subprocess, sys
from pathlib import Path
import numpy as np
HERE = Path(__file__).parent
"""
CLASS = """
class M:
    def __init__(self, n_clusters, random_state, source=None, memory=None):
        self.source, self.memory = source, memory
    def fit(self, Xs):
{body}
        self.labels_ = np.arange(len(Xs[0])) % int(k)
"""


def method_text(body, top=""):
    return HEAD + top + CLASS.format(body=indent(body, " " * 8))


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        content(name) if callable(content) else Path(name).write_text(content)


def run(*methods, **settings):
    defaults = {"datasets": ["synthetic"], "repeats": 2, "seed": 1000, "debug": True}
    return mvbench.run(methods=list(methods), progress=False, **defaults | settings)


def counts(rows):
    """The number of clusters in each run's stored labels."""
    assert rows.reason.isna().all(), rows.reason.tolist()
    tables = (next(Path().glob(f"mlflow-artifacts/*/{run}/*/labels.csv")) for run in rows.run_id)
    return [len(set(np.loadtxt(table, delimiter=",", skiprows=1)[:, 1])) for table in tables]


@pytest.mark.parametrize("way", WAYS)
def test_an_edit_refits_and_an_edit_beside_it_does_not(way):
    body, top, files = WAYS[way]
    unused = {"code/unused.py": "K = 1", "code/unused.json": "1"}
    write({"code/m.py": method_text(body, top)} | unused | files(2))
    first = run("code/m.py:M")
    assert counts(first) == [2, 2]
    assert first.outdated.isna().all()
    write(dict.fromkeys([*unused, "notes.txt"], "3"))
    assert run("code/m.py:M").run_id.equals(first.run_id)
    assert mvbench.results("default").outdated.isna().all()
    write(files(5))
    assert mvbench.results("default").outdated.notna().all()
    assert counts(run("code/m.py:M")) == [5, 5]


def test_in_worker_processes_and_an_undone_edit_finds_its_runs_again():
    body, top, files = WAYS["a file read once"]
    write({"code/m.py": method_text(body + " * helper.K", top + "\nimport helper")})
    write(files(2) | helper(1))
    in_workers = partial(run, "code/m.py:M", debug=False, jobs=1)
    first = in_workers()
    write(helper(2))
    assert counts(in_workers()) == [4, 4]
    write(helper(1))
    assert in_workers().run_id.equals(first.run_id)
    write(files(3))
    assert not mvbench.preview(datasets="synthetic", methods="code/m.py:M", seed=1000).cached.any()


@pytest.mark.parametrize("executor", [{}, {"debug": False, "jobs": 1}], ids=["here", "worker"])
def test_no_method_gets_the_modules_or_the_shared_work_of_another(executor):
    shares = method_text("k = self.memory.cache(utils.pretrain)(Xs[0])", "import utils")
    pretrain = "K = {}\ndef pretrain(X): return K"
    reads = "def pretrain(X): return open(__file__[:-2] + 'txt').read()"
    write({f"v{k}/m.py": shares for k in (2, 3, 4, 5)})
    write({"v2/utils.py": pretrain.format(2), "v3/utils.py": pretrain.format(3)})
    write({"v4/utils.py": reads, "v5/utils.py": reads, "v4/utils.txt": "4", "v5/utils.txt": "5"})
    write({"v2/wrapper.py": "import utils\nutils.K = 6\nfrom m import M"})
    names = ["v2/wrapper.py:M", *(f"v{k}/m.py:M" for k in (2, 3, 4, 5))]
    assert counts(run(*names, **executor)) == [6, 6, 2, 2, 3, 3, 4, 4, 5, 5]
    write({"v2/wrapper.py": "import utils\nutils.K = 7\nfrom m import M"})
    assert counts(run(names[0]))[:4] == [7, 7, 2, 2]


@pytest.mark.parametrize(
    "body",
    [
        "k = self.memory.cache(lambda: self.source)()",
        "helper.K = self.source\nk = self.memory.cache(helper.pretrain)()",
        "helper.K = self.source\nk = self.memory.cache(read)()",
    ],
)
def test_shared_work_tells_apart_what_parameters_made_of_a_function(body):
    write({"helper.py": "def pretrain(): return K"})
    write({"m.py": method_text(body, "import helper\ndef read(): return helper.K")})
    assert counts(run({"name": "m.py:M", "grid": {"source": [2, 3]}}, repeats=1)) == [2, 3]


def test_each_setting_depends_on_its_own_file_alone():
    read = "import functools\n@functools.cache\ndef read(name): return open(name + '.txt').read()"
    write({"m.py": method_text("k = read(self.source)", read), "a.txt": "2", "b.txt": "3"})
    grid = {"name": "m.py:M", "grid": {"source": ["a", "b"]}}
    first = run(grid)
    write({"b.txt": "4"})
    second = run(grid)
    assert counts(second) == [2, 2, 4, 4]
    assert second.run_id[:2].equals(first.run_id[:2])


def test_what_a_fit_writes_is_no_dependency():
    body = """
os.makedirs('logs', exist_ok=True)
count = int(open('logs/count').read()) if os.path.exists('logs/count') else 0
Path('logs/count').write_text(str(count + 1))
with open('logs/log', 'a') as log: log.write('x')
import tempfile
with tempfile.TemporaryDirectory() as folder:
    np.save(Path(folder, 'k.npy'), 2)
    k = np.load(Path(folder, 'k.npy'))
"""
    write({"m.py": method_text(body)})
    for _ in range(2):
        assert run("m.py:M").outdated.isna().all()
    assert Path("logs/count").read_text() == "2"


def test_an_edit_during_a_run_is_marked_and_refitted():
    edit = (
        'subprocess.run([sys.executable, \'-S\', \'-c\', \'open("k" + ".txt", "w").write("3")\'])'
    )
    write({"m.py": method_text(f"k = open('k.txt').read()\n{edit}"), "k.txt": "2"})
    assert run("m.py:M", repeats=1).outdated.str.contains("earlier version").all()
    again = run("m.py:M", repeats=1)
    assert (counts(again), again.outdated[0]) == ([3], None)


@pytest.mark.parametrize(
    "reach",
    ["ALL[0]", "globals()['Pa' + 'rt']", "getattr(sys.modules[__name__], 'Part')"],
)
def test_another_method_in_the_file_counts_if_it_can_be_reached(reach):
    decorator = "@ALL.append\n" if "ALL" in reach else ""
    for k in (2, 3):
        part = f"ALL = []\n{decorator}class Part:\n    def fit(self): return {k}"
        write({"m.py": method_text(f"k = {reach}().fit()", part)})
        assert counts(run("m.py:M", repeats=1)) == [k]


DEFINITIONS = """
import dataclasses, functools
K = {k}
def function(): return K
def scaled(factor): return factor * K
class Class:
    def __int__(self): return K
class Instance:
    def __call__(self): return function()
@dataclasses.dataclass
class Settings:
    k: int = 0
    @property
    def value(self): return {k}
class Static:
    @staticmethod
    def value(): return K
def factory(k): return lambda: k
"""
VALUES = [
    "function",
    "Class",
    "Instance()",
    "functools.partial(scaled, 1)",
    "Instance().__call__",
    "functools.wraps(scaled)(lambda: function())",
    "functools.partial(getattr, Settings(), 'value')",
    "factory(K)",
    "lambda: Static.value()",
]


@pytest.mark.parametrize("value", VALUES)
@pytest.mark.parametrize("home", ["notebook", "module"])
def test_code_that_is_passed_as_a_parameter(value, home, workdir, monkeypatch):
    write({"m.py": method_text("k = self.source()")})
    monkeypatch.syspath_prepend(workdir)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def rows(k):
        names = {"__name__": "__main__"}
        if home == "module":
            write({"parts.py": DEFINITIONS.format(k=k)})
            monkeypatch.delitem(sys.modules, "parts", raising=False)
            names = vars(__import__("parts"))
        else:
            exec(DEFINITIONS.format(k=k), names)
        return run({"name": "m.py:M", "params": {"source": eval(value, names)}}, repeats=1)

    first = rows(2)
    assert rows(2).run_id.equals(first.run_id)
    assert counts(first) + counts(rows(3)) == [2, 3]
    sys.modules.pop("parts", None)


def test_a_class_from_a_notebook_follows_its_code_globals_and_modules(workdir, monkeypatch):
    monkeypatch.syspath_prepend(workdir)

    def rows(scale, body, k=1):
        write({"factor.py": f"K = {k}"})
        names = {"__name__": "__main__", "__file__": "cell"}
        top = f"SCALE = {scale}\ndef scale(): return SCALE"
        exec(method_text(f"import factor\nk = factor.K * ({body})", top), names)
        return run(names["M"], repeats=1)

    first = rows(2, "scale()")
    assert rows(2, "scale()").run_id.equals(first.run_id)
    edits = [rows(3, "scale()"), rows(2, "scale() + 2"), rows(2, "scale()", k=3)]
    assert [counts(each) for each in edits] == [[3], [4], [6]]


def test_a_plugin_follows_the_modules_that_it_loads(plugin, workdir):
    entry = "MethodEntry('mine', '', 'package.method:M')"
    plugin(f"@hookimpl\ndef mvbench_methods(): return [{entry}]")
    files = {"__init__": "K = 2", "method": method_text("from . import K as k"), "other": ""}
    write({f"site/package/{name}.py": text for name, text in files.items()})
    first = run("mine")
    write({"site/package/other.py": "K = 9"})
    assert run("mine").run_id.equals(first.run_id)
    write({"site/package/__init__.py": "K = 3"})
    assert counts(first) + counts(run("mine")) == [2, 2, 3, 3]


def test_a_library_is_known_by_its_distribution_whatever_its_import_name(workdir, monkeypatch):
    def install(name, module, version):
        for old in Path("site-packages").glob(f"{name}-*"):
            shutil.rmtree(old)
        info = f"site-packages/{name}-{version}.dist-info"
        metadata = f"Name: {name}\nVersion: {version}\nRequires-Dist: Below\n"
        write({f"{info}/METADATA": metadata, f"{info}/RECORD": f"{module}.py,,\n"})
        write({f"site-packages/{module}.py": "K = 2"})

    for name, module in (("Used", "in_use"), ("Below", "below"), ("Other", "other")):
        install(name, module, 1)
    monkeypatch.syspath_prepend(workdir / "site-packages")
    write({"m.py": method_text("from in_use import K as k")})
    seen = [run("m.py:M", repeats=1).run_id[0]]
    for name, module in (("Other", "other"), ("Used", "in_use"), ("Below", "below")):
        install(name, module, 2)
        seen.append(run("m.py:M", repeats=1).run_id[0])
    assert [seen.index(each) for each in seen] == [0, 0, 2, 3]
    sys.modules.pop("in_use")


def test_a_built_in_method_counts_by_what_it_loads():
    from mvbench.storage.store import Store

    run("graph", "kmeans", repeats=1)
    loaded = json.dumps(Store("default").read().series[1].runs[0].dependencies.states)
    assert "mvbench/toolkit.py" in loaded
    assert "mvbench_baselines/kmeans.py" in loaded
    assert "graph" not in loaded


@pytest.mark.parametrize("way", ["import", "sys.path", "a relative path", "a file beside it"])
def test_a_copied_project_follows_its_own_files(way, workdir, monkeypatch):
    body, top, files = WAYS[way]
    (workdir / "a").mkdir()
    shutil.move("mlflow.db", "a")
    monkeypatch.chdir("a")
    write({"code/m.py": method_text(body, top)} | files(2))
    first = run("code/m.py:M")
    shutil.copytree(workdir / "a", workdir / "b")
    write(files(4))
    monkeypatch.chdir(workdir / "b")
    assert run("code/m.py:M").run_id.equals(first.run_id)
    write(files(3))
    assert counts(run("code/m.py:M")) == [3, 3]


def test_a_copy_that_spells_out_the_original_folder_follows_the_original(workdir, monkeypatch):
    (workdir / "a").mkdir()
    shutil.move("mlflow.db", "a")
    monkeypatch.chdir("a")
    write({"m.py": method_text(f"k = open({str(workdir / 'a/k.txt')!r}).read()"), "k.txt": "2"})
    run("m.py:M")
    shutil.copytree(workdir / "a", workdir / "b")
    write({"k.txt": "3"})
    monkeypatch.chdir(workdir / "b")
    assert counts(run("m.py:M")) == [3, 3]


def test_cluster_seeds_the_global_generators_and_hands_them_back():
    state = np.random.get_state()[1].tolist()  # noqa: NPY002
    first, again, other = (
        mvbench.cluster("synthetic", 3, method="toy.py:Unseeded", seed=seed) for seed in (0, 0, 1)
    )
    assert first.equals(again)
    assert not first.equals(other)
    assert np.random.get_state()[1].tolist() == state  # noqa: NPY002
