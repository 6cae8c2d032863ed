"""Who may import what, and what an installation holds."""

import ast
import json
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import mvbench
from mvbench.plugins.catalog import VERSION

ROOT = Path(__file__).parents[2]
OUTER = [
    *ROOT.glob("plugins/mvbench_*"),
    *ROOT.glob("*s/mvbench_b*"),
    *ROOT.glob("registry/mvbench_*"),
]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("package", OUTER, ids=lambda path: path.name)
def test_outer_packages_import_only_public_names_and_the_toolkit(package):
    public = {"mvbench", *(f"mvbench.{name}" for name in mvbench.__all__)}
    ours = {n for path in package.rglob("*.py") for n in imports(path) if n.startswith("mvbench")}
    assert ours
    allowed = ("mvbench.toolkit.", "mvbench._toolkit.", package.name)
    if package.name == "mvbench_registry":  # it reads files of masks, and keeps the limit on size
        allowed += ("mvbench.readers.", "mvbench.data.files.")
        allowed += ("mvbench.data.views.", "mvbench.methods.needs.")  # without scikit-learn
    assert not {n for n in ours - public if not n.startswith(allowed)}


@pytest.fixture(scope="module")
def harness():
    """What each module imports, at its top or later."""
    found = {}
    for path in (ROOT / "mvbench").rglob("*.py"):
        name = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        found[name.removesuffix(".__init__")] = set(imports(path))
    return found


def test_the_harness_knows_no_plugin_and_one_module_imports_mlflow(harness):
    def importers(prefix):
        return {m for m, names in harness.items() if any(n.startswith(prefix) for n in names)}

    assert not importers("mvbench_")
    assert importers("mlflow") == {"mvbench.storage.runs"}


def test_each_part_imports_only_the_layers_above_it_in_the_docs(harness):
    page = (ROOT / "docs" / "contributing.md").read_text("utf-8")
    table = page.partition("## The layers")[2].partition("## ")[0]
    rows = re.findall(r"^\| (`.+?`) \|", table, re.MULTILINE)
    layer = {part: n for n, row in enumerate(rows) for part in re.findall(r"`(\w+)`", row)}
    parts = {m: m.split(".")[1] for m in harness.keys() - {"mvbench", "mvbench.__main__"}}
    assert set(layer) == set(parts.values())
    assert layer["analysis"] < layer["experiment"] < layer["reporting"] < layer["ui"]
    for module, part in parts.items():
        used = {name.split(".")[1] for name in harness[module] if name.startswith("mvbench.")}
        assert not {each for each in used & set(layer) if layer[each] > layer[part]}, module


def test_no_modules_form_a_cycle(harness):
    def module_of(name):
        return name if name in harness else name.rpartition(".")[0]

    graph = {m: {module_of(n) for n in names} & harness.keys() for m, names in harness.items()}
    assert len(list(TopologicalSorter(graph).static_order())) == len(harness)


def test_the_citation_names_this_version():
    assert f"\nversion: {VERSION}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
    assert f"\n## {VERSION}\n" in (ROOT / "CHANGELOG.md").read_text("utf-8")


def test_every_public_name_exists_and_is_documented():
    docs = " ".join(path.read_text("utf-8") for path in (ROOT / "docs").glob("*.md"))
    for name in mvbench.__all__:
        assert callable(getattr(mvbench, name))
        assert f"`{name}" in docs or f"mvbench.{name}" in docs, name


@pytest.mark.parametrize("arguments", [["--help"], ["list", "methods"]])
def test_light_commands_import_nothing_heavy(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "mvbench", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "faiss", "mlflow", "numpy"}


@pytest.mark.system
@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_installation_runs_outside_the_checkout(workdir, route):
    source, home = workdir / "source", workdir / "home"
    for name in ("mvbench", "plugins", "baselines", "registry"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, source)
    pip = [sys.executable, "-m", "pip", "-q", "--disable-pip-version-check"]
    offline = ["--no-deps", "--no-index", "--no-build-isolation"]
    if route == "wheel":
        subprocess.run([*pip, "wheel", *offline, source], check=True)
        (requirement,) = workdir.glob("mvbench-*.whl")
    else:
        git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "-C", source]
        for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "x", "--no-gpg-sign"]):
            subprocess.run([*git, *command], check=True)
        requirement = f"git+{source.as_uri()}"
    venv.create(home, symlinks=True)
    (site,) = home.glob("lib/*/site-packages")
    subprocess.run([*pip, "install", *offline, "--target", site, requirement], check=True)
    installed = {path.name for path in site.iterdir()} - {"bin"}
    assert all(name.startswith("mvbench") for name in installed)
    # The libraries, but not this environment's own link to the checkout.
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))

    def python(*arguments):
        return subprocess.check_output([home / "bin" / "python", *arguments], text=True)

    assert python("-c", "import mvbench_registry as r; print(r.__file__)").startswith(str(site))
    flags = ["--method", "kmeans", "--repeats", "1", "--no-safeness", "--format", "json"]
    (row,) = json.loads(python("-m", "mvbench", "run", "quickstart", *flags))
    assert (row["dataset"], row["status"]) == ("digit", "finished")
