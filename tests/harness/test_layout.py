"""Who may import what, and what an installation holds."""

import ast
import json
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

import mvbench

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
    assert not {n for n in ours - public if not n.startswith(allowed)}


def test_the_harness_knows_no_plugin_and_one_module_imports_mlflow():
    harness = [
        p for p in (ROOT / "mvbench").rglob("*.py") if not {"_toolkit", "toolkit.py"} & set(p.parts)
    ]
    names = {(path.name, name) for path in harness for name in imports(path)}
    assert not {
        pair
        for pair in names
        if pair[1].startswith(("mvbench_", "mvbench._toolkit", "mvbench.toolkit"))
    }
    assert {file for file, name in names if name.startswith("mlflow")} == {"runs.py"}


def test_each_folder_imports_only_those_above_it_in_the_docs():
    page = (ROOT / "docs" / "contributing.md").read_text("utf-8")
    rows = re.findall(r"^\| (`.+?`) \|", page.partition("The harness knows")[0], re.MULTILINE)
    order = re.findall(r"`(\w+)(?:\.py)?`", " ".join(rows))
    parts = {path.stem for path in (ROOT / "mvbench").iterdir()}
    assert set(order) == {name for name in parts if name[0] != "_"} - {"errors", "testing", "py"}
    allowed = {name: order[: number + 1] for number, name in enumerate(order)}
    for folder, above in (allowed | {"_toolkit": ["plugins", "data", "io", "methods"]}).items():
        for path in [*ROOT.glob(f"mvbench/{folder}/**/*.py"), *ROOT.glob(f"mvbench/{folder}.py")]:
            used = {name.split(".")[1] for name in imports(path) if name.startswith("mvbench.")}
            assert used & set(order) <= set(above), path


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
