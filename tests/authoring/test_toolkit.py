"""`mvbench.toolkit` is all that a copy of `kmeans` or `cca` needs."""

import ast
import importlib
import inspect
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import mvbench
from manual import DOCS, blocks
from mvbench import MethodEntry, toolkit
from mvbench.plugins.catalog import catalog
from mvbench.storage.store import Store
from mvbench.testing import check_method

SETTINGS = {"rates": 0.5, "repeats": 1, "seed": 1000, "debug": True}


@pytest.mark.parametrize("name", ["kmeans", "cca"])
def test_a_copied_method_imports_only_public_names_and_gives_the_same_labels(name, workdir):
    kind = catalog().get(MethodEntry, name).resolve()
    copy = Path(shutil.copy(inspect.getfile(kind), "mine.py"))
    for node in ast.walk(ast.parse(copy.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("mvbench"):
            assert node.module in ("mvbench", "mvbench.toolkit")
            public = importlib.import_module(node.module).__all__
            assert {alias.name for alias in node.names} <= set(public)
        elif isinstance(node, ast.Import):
            assert not any(alias.name.startswith("mvbench") for alias in node.names)
    mvbench.run(datasets="digit", methods=[name, f"mine.py:{kind.__name__}"], **SETTINGS)
    store = Store("default")
    built_in, copied = (store.artifact(each.runs[0], "labels.csv") for each in store.read().series)
    assert len({line.split(",")[-1] for line in built_in.splitlines()[1:]}) == 10
    assert copied == built_in


def test_the_manuals_example_passes_every_check(tmp_path):
    ((_, text),) = blocks("plugins.md", "### The toolkit", "### Optional")
    (tmp_path / "example.py").write_text(text)
    check_method(f"{tmp_path / 'example.py'}:Directions")


def test_every_name_is_in_the_guide():
    page = (DOCS / "plugins.md").read_text("utf-8")
    table = page.partition("### The toolkit")[2].partition("###")[0]
    assert set(toolkit.__all__) <= set(re.findall(r"`(\w+)`", table))
    assert all(inspect.getdoc(getattr(toolkit, name)) for name in toolkit.__all__)


def test_it_imports_neither_torch_nor_faiss():
    code = "import sys, mvbench.toolkit; exit(bool({'torch', 'faiss'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("line", ["from mvbench import toolkit", "import mvbench.toolkit"])
def test_a_fit_depends_on_the_toolkit_however_it_is_imported(line, workdir):
    Path("mine.py").write_text(f"{line}\nfrom toy import Plain\nclass Mine(Plain): pass\n")
    mvbench.run(datasets="synthetic", methods="mine.py:Mine", **SETTINGS)
    states = Store("default").read().series[0].runs[0].dependencies.states
    files = {Path(key).name for key in states}
    assert {"toolkit.py", "algebra.py"} <= files
