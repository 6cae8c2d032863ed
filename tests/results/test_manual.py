"""The manual's cheap commands run, the others have real flags, and its links lead somewhere."""

import re
import shlex
import tomllib

import pandas as pd
import pytest
import typer

from manual import DOCS, blocks
from mvbench.cli.main import app
from mvbench.experiment.spec import Experiment
from toy_data import blobs

PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]


@pytest.mark.system
@pytest.mark.parametrize(
    "page", ["experiments.md", "reports.md", "own-data.md", "files.md", "safeness.md", "results.md"]
)
def test_the_cheap_commands_run(cli, workdir, page):
    for name, X in zip(("rna", "dna"), blobs(50)[0], strict=True):
        table = pd.DataFrame(X).add_prefix(name).rename_axis("id")
        for folder, rows in (("assays", table[:45]), ("later", table[45:])):
            (workdir / folder).mkdir(exist_ok=True)
            rows.to_csv(workdir / folder / f"{name}.csv")
    plates = pd.DataFrame({"plate": ["first"] * 22 + ["second"] * 23}).rename_axis("id")
    plates.to_csv(workdir / "assays" / "samples.csv")
    lines = [line for kind, text in blocks(page) if kind == "sh" for line in text.splitlines()]
    assert lines
    for line in lines:
        result = cli(*shlex.split(line)[1:])
        assert result.returncode == 0, line + result.stderr


def test_the_python_example_and_the_experiment_files(workdir):
    found = blocks("experiments.md")
    names = {}
    exec(next(text for kind, text in found if kind == "python"), names)
    assert names["mvbench"].results("notebook").status.eq("finished").all()
    files = [Experiment.checked(tomllib.loads(text)) for kind, text in found if kind == "toml"]
    assert [len(experiment.methods) for experiment in files] == [3, 1, 1, 2]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_has_the_flags_that_a_page_gives_it(page):
    commands = typer.main.get_command(app).commands
    for name, rest in re.findall(r"(?:^|`)mvbench ([a-z-]+)([^`\n]*)", _outside_prose(page), re.M):
        known = {flag for p in commands[name].params for flag in (*p.opts, *p.secondary_opts)}
        assert set(re.findall(r"(?<= )--?[a-z][a-z-]*", rest)) <= known, name + rest


def _outside_prose(page):
    return "\n".join(re.findall(r"```.*?```|`[^`]+`", page.read_text("utf-8"), re.DOTALL))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings}
