"""A command leaves a method's libraries to its workers, and knows the method all the same."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import mvbench

RUN = """
import sys, mvbench
print(mvbench.run(datasets="digit", views=1, methods="kmeans", repeats=1, seed=1000).run_id[0])
assert "sklearn" not in sys.modules
"""
METHOD = """
import os, pathlib
with open("loads.txt", "a") as log:
    print(os.getpid(), file=log)
K = int(pathlib.Path(__file__).with_name("k.txt").read_text()) + int(os.environ.get("MORE", 0))
class M:
    def __init__(self, n_clusters, random_state, k=K, j=1): pass
    def fit(self, Xs): pass
"""
PLANS = """
import os, pathlib, mvbench
from mvbench.experiment.plan import make_plan
from mvbench.experiment.spec import define
from mvbench.workers.local import Pool

def method(pool, **params):
    data = mvbench.Dataset({"a": [[0.1], [0.5], [2.0]]})
    keys = {"datasets": [data], "clusters": 2, "methods": [{"name": "mine", "params": params}]}
    return make_plan(define(None, keys), None, pool).methods[0]

def loads():
    return pathlib.Path("loads.txt").read_text().split()

assert method(Pool()) == method(Pool())
assert len(loads()) == 1 and str(os.getpid()) not in loads()
pathlib.Path("site/k.txt").write_text("3")
assert method(Pool()).record.params["k"] == 3
os.environ["MORE"] = "1"
assert method(Pool()).record.params["k"] == 4
assert method(Pool(), j=2) == method(None, j=2)
try:
    method(Pool(), kk=2)
except mvbench.InputError as error:
    print(error)
"""


def python(script, path):
    environment = os.environ | {"PYTHONPATH": str(path)}
    return subprocess.check_output([sys.executable, "-c", script], text=True, env=environment)


@pytest.mark.system
def test_a_run_loads_no_scikit_learn_here_and_a_docstring_of_the_harness_refits_nothing(workdir):
    copy = shutil.copytree(Path(mvbench.__file__).parent, workdir / "copy/mvbench")
    script = f"{RUN}assert mvbench.__file__.startswith({str(copy)!r})"
    first = python(script, copy.parent)
    for file in copy.rglob("*.py"):
        if not {"toolkit.py", "_toolkit"} & set(file.parts):  # these are the methods' own code
            text = re.sub('^( *""")(?=\\w)', r"\1Edited. ", file.read_text("utf-8"), flags=re.M)
            file.write_text(text, "utf-8")
    assert python(script, copy.parent) == first


def test_what_is_kept_of_a_method_follows_its_files_and_the_environment(plugin, workdir):
    plugin("@hookimpl\ndef mvbench_methods(): return [MethodEntry('mine', '', 'its_code:M')]")
    (module,) = workdir.glob("site/plugin_*.py")  # its `import *` would load scikit-learn
    module.write_text(module.read_text().replace("*", "MethodEntry, hookimpl"))
    (workdir / "site/its_code.py").write_text(METHOD)
    (workdir / "site/k.txt").write_text("2")
    assert "Unknown mine parameter 'kk'" in python(PLANS, workdir / "site")
