import configparser
import os
import subprocess
import sys
from pathlib import Path

import pytest

from mvbench import InputError
from mvbench.authoring.scaffold import write_plugin
from mvbench.testing import check_method

PLUGINS = {
    "my-idea2": "method",
    "3D_net": "method",
    "method": "method",
    "True": "method",
    "l": "method",
    "a" * 40: "method",
    "numpy": "dataset",
    "2-" + "b" * 38: "protocol",
    "class": "metric",
}
INSTALLED = ["3D_net", "numpy", "2-" + "b" * 38, "class"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    parent = tmp_path_factory.mktemp("plugins")
    for name, kind in PLUGINS.items():
        write_plugin(name, kind, parent)
    return parent


def python(*arguments, **options):
    command = [sys.executable, "-m", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.system
def test_what_is_generated_passes_ruff_and_mypy(folder):
    python("ruff", "check", ".", cwd=folder)
    python("ruff", "format", "--check", ".", cwd=folder)
    sources = folder.glob("*/src/mvbench_*")
    # No plugin's types come from these, and reading them takes mypy most of a minute.
    skipped = ["torch.*", "mlflow.*", "matplotlib.*", "sqlalchemy.*", "distributed.*", "rich.*"]
    settings = (folder / "l" / "pyproject.toml").read_text()
    settings += f"[[tool.mypy.overrides]]\nmodule = {skipped}\nfollow_imports = 'skip'\n"
    (folder / "mypy.toml").write_text(settings)
    assert "Success" in python("mypy", "--config-file", "mypy.toml", *sources, cwd=folder)


@pytest.mark.system
def test_each_kind_installs_offline_passes_its_test_and_runs_its_experiment(folder, workdir):
    site = workdir / "site"
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--target", site]
    python("pip", "install", *offline, *(folder / name for name in INSTALLED))
    assert len(list(site.glob("mvbench_*/py.typed"))) == len(INSTALLED)
    env = os.environ | {"PYTHONPATH": str(site)}
    assert "4 passed" in python("pytest", *(folder / n / "tests" for n in INSTALLED), env=env)
    (workdir / "run_all.py").write_text(
        "import sys, mvbench\n"
        "if __name__ == '__main__':\n"
        "    for path in sys.argv[1:]:\n"
        "        print(*set(mvbench.run(path, repeats=1, jobs=1).status))\n"
    )
    experiments = (folder / name / "experiment.toml" for name in INSTALLED)
    assert python("run_all", *experiments, env=env).split() == ["finished"] * len(INSTALLED)


def test_the_generated_method_passes_every_check(folder):
    check_method(f"{folder / 'my-idea2/src/mvbench_my_idea2/method.py'}:MyIdea2")


def test_tox_runs_the_tests_and_the_experiment(folder):
    settings = configparser.ConfigParser()
    settings.read(folder / "my-idea2" / "tox.ini")
    assert "pytest" in settings[f"testenv:{settings['tox']['env_list']}"]["commands"]
    assert (folder / "my-idea2" / settings["testenv:experiment"]["commands"].split()[2]).is_file()


@pytest.mark.parametrize(
    ("name", "words"),
    [
        *(
            (name, "cannot name a plugin")
            for name in ["", "..", "../up", "a b", "a.py", "-a", "a-", "é", "a\n", "a" * 41]
        ),
        ("kmeans", "method 'kmeans' is registered already"),
        ("MKKM_IK", "method 'mkkm-ik' is registered already"),
        ("digit", "dataset 'digit' is registered already"),
        ("registry", "mvbench_registry is installed already"),
    ],
)
def test_an_illegal_or_taken_name_is_refused(tmp_path, name, words):
    with pytest.raises(InputError, match=words):
        write_plugin(name, "method", tmp_path)
    assert not list(tmp_path.iterdir())


def test_nothing_is_overwritten(cli):
    assert cli("new-plugin", "mine", "--kind", "metric").returncode == 0
    Path("mine/tox.ini").write_text("edited")
    Path("file").touch()
    Path("link").symlink_to("nowhere")
    for name in ("mine", "file", "link"):
        result = cli("new-plugin", name)
        assert result.returncode == 2
        assert "exists already" in result.stderr
    assert Path("mine/tox.ini").read_text() == "edited"
    assert not Path("nowhere").exists()
