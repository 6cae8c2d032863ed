"""A program that was written for an earlier release keeps working. Edit nothing in v1/."""

import json
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest

from formats.public_surface import surface
from mvbench_dsimvc import DSIMVC

V1 = Path(__file__).with_name("v1")
THEN = json.loads((V1 / "public.json").read_text())


@pytest.fixture(scope="module")
def now():
    return surface()


@pytest.mark.parametrize("part", ["members", "flags", "registered", "method parameters"])
def test_no_public_name_is_gone(now, part):
    for owner, names in THEN[part].items():
        assert set(names) <= set(now[part][owner]), owner


def test_every_call_still_binds(now):
    for name, arguments in THEN["arguments"].items():
        today = now["arguments"][name]
        for argument, (position, _) in arguments.items():
            assert position in (None, today[argument][0]), (name, argument)
        required = {argument for argument, (_, needed) in today.items() if needed}
        assert required <= {argument for argument, (_, needed) in arguments.items() if needed}


def test_a_script_runs_and_its_tables_keep_their_fields_and_rows(workdir):
    subprocess.run([sys.executable, V1 / "program.py"], check=True, capture_output=True)
    with tarfile.open(V1 / "project.tar.xz") as project:
        then = json.load(project.extractfile("./tables.json"))
    now = json.loads(Path("tables.json").read_text())
    # The verdicts on all samples are new for methods without `predict`.
    verdicts = now["safeness study"]
    verdicts["data"] = [r for r in verdicts["data"] if not r[verdicts["columns"].index("extended")]]
    for name, table in then.items():
        assert set(table["columns"]) <= set(now[name]["columns"]), name
        assert len(table["data"]) == len(now[name]["data"]), name
        for field in {"label", "variant", "status", "mask_id"} & set(table["columns"]):
            assert column(now[name], field) == column(table, field), (name, field)


def column(table, field):
    return [row[table["columns"].index(field)] for row in table["data"]]


def test_a_subclass_still_sets_its_scaling_on_the_class():
    class Unscaled(DSIMVC):
        scaling = "none"

    X = np.arange(20, dtype=np.float32).reshape(10, 2)
    largest = [
        m.prepare([X, X])[0].max()
        for m in (Unscaled(2), DSIMVC(2), Unscaled(2, scaling="standard"))
    ]
    assert largest == pytest.approx([19, 1, 9 / X[:, 1].std()])
