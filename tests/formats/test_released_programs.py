"""A program that follows the manual of an earlier release keeps working."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

import mvbench
from formats.public_surface import surface
from formats.releases import V1, V2, examples, manual, tables_of, unannounced
from mvbench.cli.main import app

THEN = json.loads((V2 / "public.json").read_text())


@pytest.fixture(scope="module")
def now():
    return surface()


@pytest.fixture(scope="module")
def shown():
    """The words that the manual sets as code."""
    code = re.findall(r"```.*?```|`[^`]+`", "\n".join(manual().values()), re.DOTALL)
    return set(re.findall(r"\w+", " ".join(code)))


@pytest.mark.parametrize("part", ["flags", "registered", "method parameters"])
def test_no_flag_or_registered_name_is_gone(now, part):
    for owner, names in THEN[part].items():
        assert not unannounced(set(names) - set(now[part][owner])), owner


def test_no_member_that_the_manual_shows_is_gone(now, shown):
    for owner, names in THEN["members"].items():
        assert not unannounced(set(names) & shown - set(now["members"][owner])), owner


def test_every_call_still_binds(now):
    for name, arguments in THEN["arguments"].items():
        today = now["arguments"][name]
        gone = arguments.keys() - today.keys()
        assert not unannounced(gone), name
        for argument, (position, _) in arguments.items():
            assert argument in gone or position in (None, today[argument][0]), (name, argument)
        required = {argument for argument, (_, needed) in today.items() if needed}
        assert required <= {argument for argument, (_, needed) in arguments.items() if needed}


def test_every_command_of_the_manual_is_still_understood():
    blocks = [text for page in manual() for text in examples(page, "sh|bash|text")]
    lines = re.findall(r"^mvbench [a-z-]+ .*", "\n".join(blocks), re.MULTILINE)
    assert len(lines) > 25
    for line in lines:
        _, command, *arguments = shlex.split(line, comments=True)
        get_command(app).commands[command].make_context(command, arguments)


def test_the_experiment_files_of_the_manual_still_give_their_cells(workdir):
    n_cells = []
    for text in examples("experiments.md", "toml"):
        Path("mine.toml").write_text(text)
        n_cells.append(len(mvbench.preview("mine.toml", repeats=1)))
    assert n_cells == [24, 4, 2]


def test_the_plugin_and_the_methods_of_the_manual_still_run(workdir, plugin, monkeypatch):
    for page in ("plugins.md", "tutorial.md"):
        for text in examples(page, "python|toml"):
            if named := re.match(r"# (\S+)\n", text):
                Path(named[1]).parent.mkdir(parents=True, exist_ok=True)
                Path(named[1]).write_text(text)
    monkeypatch.syspath_prepend(workdir / "example")
    plugin("from mvbench_example import *")
    methods = ["zero-fill", "my-idea/src/mvbench_my_idea/method.py:MyIdea"]
    runs = mvbench.run("flowers", methods=methods, repeats=1, debug=True, progress=False)
    assert runs.status.tolist() == ["finished", "finished"]
    assert runs.vi.notna().all()


@pytest.mark.system
@pytest.mark.parametrize("release", [V1, V2], ids=lambda folder: folder.name)
def test_a_script_runs_and_its_tables_keep_their_fields_and_rows(workdir, release):
    subprocess.run([sys.executable, release / "program.py"], check=True, capture_output=True)
    now = json.loads(Path("tables.json").read_text())
    if release == V1:  # it had no verdicts on all samples for methods without `predict`
        verdicts = now["safeness study"]
        extended = verdicts["columns"].index("extended")
        verdicts["data"] = [row for row in verdicts["data"] if not row[extended]]
    for name, then in tables_of(release).items():
        assert not unannounced(set(then["columns"]) - set(now[name]["columns"])), name
        assert len(then["data"]) == len(now[name]["data"]), name
        for field in {"label", "variant", "status", "mask_id"} & set(then["columns"]):
            assert column(now[name], field) == column(then, field), (name, field)


def column(table, field):
    return [row[table["columns"].index(field)] for row in table["data"]]
