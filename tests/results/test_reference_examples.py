"""The reference's examples print what it shows, and its entries name all that a class offers."""

import inspect
import re
import shlex
from functools import partial

import pytest

import mvbench
from manual import DOCS, blocks

PAGE = "reference.md"
EXAMPLES = ["Python", "Dataset", "Method", "Needs"]


def section(heading):
    """Without its examples, which may use a name and not explain it."""
    text = (DOCS / PAGE).read_text("utf-8").split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.sub(r"```.*?```", "", text, flags=re.DOTALL)


def names_in(heading):
    return set(re.findall(r"`(\w+)[`(]", section(heading)))


@pytest.mark.parametrize("heading", EXAMPLES)
def test_an_example_prints_what_the_page_shows(heading, request, monkeypatch, capsys):
    (kind, code), (_, shown), *_ = blocks(PAGE, f"\n## {heading}\n")
    assert kind == "python"
    if "mvbench.run(" in code:
        request.getfixturevalue("workdir")
        monkeypatch.setattr(mvbench, "run", partial(mvbench.run, debug=True))  # starts no worker
    exec(code, {"__name__": "example"})
    assert capsys.readouterr().out == shown


def test_no_python_example_is_left_out():
    assert [kind for kind, _ in blocks(PAGE)].count("python") == len(EXAMPLES)


@pytest.mark.parametrize("name", ["Dataset", "Needs"])
def test_every_argument_of_the_constructor_has_a_row(name):
    rows = re.findall(r"^\| `(\w+)` \|", section(name), re.MULTILINE)
    assert set(inspect.signature(getattr(mvbench, name)).parameters) <= set(rows)


@pytest.mark.parametrize("name", ["Dataset", "Method", "Needs"])
def test_every_public_member_is_named(name):
    cls = getattr(mvbench, name)
    members = {*vars(cls), *inspect.get_annotations(cls)}
    # scikit-learn adds a set_fit_request or the like for each argument that it does not know.
    ours = {each for each in members if not re.fullmatch(r"_.*|set_\w+_request", each)}
    assert ours <= names_in(name)


@pytest.mark.system
def test_the_commands_run(cli):
    (text,) = (text for kind, text in blocks(PAGE) if kind == "sh")
    for line in text.splitlines():
        result = cli(*shlex.split(line)[1:])
        assert result.returncode == 0, line + result.stderr
