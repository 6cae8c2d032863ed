"""The pages for plugin authors, followed step by step in an installation outside the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from dataclasses import fields
from pathlib import Path

import pytest
from scipy import stats

import mvbench
from manual import blocks
from mvbench.plugins.catalog import KINDS
from mvbench.testing import CHECKS

ROOT = Path(__file__).parents[2]
OFFLINE = "--no-index --no-deps --no-build-isolation --disable-pip-version-check"


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    """Runs a line in a new environment: mvbench from a wheel, and this one's libraries."""
    source, home = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("home")
    for name in ("mvbench", "plugins", "baselines", "registry"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, source)
    venv.create(home, symlinks=True)
    (site,) = home.glob("lib/*/site-packages")
    pip = [sys.executable, "-m", "pip", "-q", "install", *OFFLINE.split()]
    subprocess.run([*pip, "--target", site, source], check=True)
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    for name, options in {"mvbench": "", "pytest": "", "pip": OFFLINE}.items():
        (home / "bin" / name).write_text(f'#!/bin/sh\nexec python -m {name} "$@" {options}\n')
        (home / "bin" / name).chmod(0o755)
    env = os.environ | {"PATH": f"{home / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    env.pop("PYTHONPATH", None)

    def run(line, status=0):
        result = subprocess.run(["sh", "-c", line], env=env, capture_output=True, text=True)
        assert result.returncode == status, line + result.stdout + result.stderr
        return result.stdout

    assert run(f"cd {home}; python -c 'import mvbench; print(mvbench.__file__)'").startswith(
        str(site)
    )
    return run


def follow(found, shell):
    """Write each block that starts with its path, run each command, and hold it to its output."""
    output = ""
    for language, text in found:
        if language == "bash":
            output = "".join(map(shell, text.splitlines()))
        elif language == "text":
            printed = f" {without_figures(output)} "  # whole words: "safe" ends "unsafe"
            shown = [line for line in text.splitlines() if line != "..."]
            assert [line for line in shown if f" {without_figures(line)} " not in printed] == [], (
                output
            )
        else:
            path = Path(text.splitlines()[0].removeprefix("# "))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)


def without_figures(line):
    """They, footnotes and `compare`'s verdict depend on the processor, and lines on the width."""
    line = re.sub(r"(?<=\d) \([a-z]\)", "", line)  # a time from another machine
    return " ".join(
        re.sub(r"(?:[-+]|< )?\d[\d.]*|--+|better|worse|inconclusive", "0", line).split()
    )


@pytest.mark.system
def test_the_tutorial_leads_from_nothing_to_a_verdict_and_a_rank(workdir, shell, cli):
    follow(blocks("tutorial.md"), shell)
    verdicts = json.loads(cli("safeness", "first", "--format", "json").stdout)
    mine = [row for row in verdicts if row["method"] == "my-idea"]
    assert {(row["n_pairs"], row["params"]["n_neighbours"]) for row in mine} == {(5, 5)}
    page = "".join(text for language, text in blocks("tutorial.md") if language == "text")
    (shown,) = re.findall(r"^([\w ]+): my-idea on digit", page, re.MULTILINE)
    assert [row["verdict"] for row in mine if row["headline"]] == [shown]

    # The page shows `worse`, and allows for `inconclusive` where rounding spoils one mask.
    assert re.search(r"samples 0\.5 +cca +worse ", page)
    runs = mvbench.results("first").query("variant == 'full'")
    accuracy = runs.pivot(index="repeat", columns="method", values="acc")
    test = stats.ttest_rel(accuracy["my-idea"], accuracy["cca"])
    assert test.statistic < 0
    verdict = "worse" if test.pvalue < 0.05 else "inconclusive"
    assert re.search(rf"cca +{verdict} ", cli("compare", "first", "--method", "my-idea").stdout)

    source = Path("my-idea/src/mvbench_my_idea/method.py")
    source.write_text(source.read_text().replace("needs = Needs(min_complete=1)", ""))
    assert "FAILED   needs" in cli("check", f"{source}:MyIdea").stdout


@pytest.mark.system
def test_the_references_examples_form_a_plugin_that_runs_beside_broken_ones(workdir, shell, cli):
    # On the path of `python -m`, a folder like this counts as an installed package.
    Path("bad-1.dist-info").mkdir()
    Path("bad-1.dist-info/METADATA").write_text("Name: bad\nVersion: 1\n")
    head = "from mvbench import MethodEntry, hookimpl\n@hookimpl\n"
    broken = {
        "raises": "1 / 0",
        "misspells": head + "def mvbench_method(): return []",
        "reuses": head + "def mvbench_methods(): return [MethodEntry('graph', '', 'x:Y')]",
    }
    points = "".join(f"{name} = {name}\n" for name in broken)
    Path("bad-1.dist-info/entry_points.txt").write_text(f"[mvbench]\n{points}")
    for name, text in broken.items():
        Path(f"{name}.py").write_text(text)

    follow(blocks("plugins.md", "## Registering", "## Porting"), shell)
    rows = json.loads(cli("results", "flowers", "--format", "json").stdout)
    assert [(row["status"], row["vi"] > 0) for row in rows] == [("finished", True)] * 2
    reported = re.findall(r"Problem in plugin '(\w+)'", shell("mvbench list methods 2>&1"))
    assert set(reported) == set(broken)


@pytest.mark.system
def test_the_wrapped_script_finds_the_clusters(workdir, shell, cli):
    follow(blocks("plugins.md", "## Another environment"), shell)
    (row,) = json.loads(cli("results", "default", "--format", "json").stdout)
    assert row["acc"] > 0.9


def test_the_reference_names_every_check_field_and_attribute_that_the_harness_reads():
    harness = "".join(
        path.read_text("utf-8")
        for folder in ("fitting", "methods")
        for path in (ROOT / "mvbench" / folder).glob("*.py")
    )
    attributes = re.findall(r'(?:get|has)attr\((?:method|estimator), "(\w+)"', harness)
    assert "fingerprint" in attributes
    classes = [*KINDS, mvbench.Needs, mvbench.Dataset]
    names = {*CHECKS, *attributes, *(field.name for kind in classes for field in fields(kind))}
    page = (ROOT / "docs" / "plugins.md").read_text("utf-8")
    assert not {name for name in names if not re.search(rf"`{name}[`(]", page)}
