"""The commands, the public functions and the methods, as the code describes them."""

import inspect
from typing import Any

import typer

import mvbench
from mvbench import toolkit
from mvbench.authoring.details import details
from mvbench.cli.authoring import needs_in_words
from mvbench.cli.main import app
from mvbench.plugins.catalog import listing
from mvbench.reporting.text import grid


def commands() -> str:
    group: Any = typer.main.get_command(app)
    sections = []
    for name, command in group.commands.items():
        context = command.make_context(name, [], resilient_parsing=True)
        records = filter(None, (parameter.get_help_record(context) for parameter in command.params))
        rows = [[f"`{_without_type(flag)}`", text] for flag, text in records]
        summary = inspect.cleandoc(command.help)
        sections.append(f"## mvbench {name}\n\n{summary}\n\n{_plain_table(rows)}")
    return "\n\n".join(sections)


def _without_type(flag: str) -> str:
    """Typer puts `<str>` after an argument, and the choices of an option in the same brackets."""
    return flag.removesuffix(" <str>").replace("<", "").replace(">", "")


def functions() -> str:
    """The classes have entries of their own, in the reference or in the plugin guide."""
    names = [name for name in mvbench.__all__ if name.islower() and name != "hookimpl"]
    return "\n\n".join(_function(name, getattr(mvbench, name)) for name in names)


def toolkit_names() -> str:
    """The two type hints have no text of their own, and are in the plugin guide."""
    members = {name: getattr(toolkit, name) for name in toolkit.__all__}
    return "\n\n".join(
        _function(name, member, "mvbench.toolkit")
        for name, member in members.items()
        if name not in ("Seed", "Views")
    )


def methods() -> str:
    rows = []
    for entry in listing("methods"):
        if not entry["name"].endswith("-oracle"):
            found = details("methods", entry["name"])
            needs = "; ".join(needs_in_words(found["needs"]))
            rows.append(
                [f"`{entry['name']}`", entry["summary"], entry["citation"], needs, found["scaling"]]
            )
    return grid(["Method", "Idea", "Source", "Needs", "Scaling"], rows, 5)


def _plain_table(rows: list[list[str]]) -> str:
    escaped = ([cell.replace("|", r"\|").replace("$", r"\$") for cell in row] for row in rows)
    lines = [["Option", "Meaning"], ["---", "---"], *escaped]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _function(name: str, function: Any, module: str = "mvbench") -> str:
    signature = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    signature = signature.replace(parameters=bare, return_annotation=signature.empty)
    call = f"{module}.{name}{signature}"
    return f"### {name}\n\n`{call}`\n\n```text\n{inspect.getdoc(function)}\n```"
