"""Every public name, argument and flag. Run this file to print them for a release."""

import dataclasses
import inspect
import json
from importlib import import_module

from typer.main import get_command

MODULES = [
    "mvbench",
    "mvbench.porting",
    "mvbench.testing",
    "mvbench.tox",
    "mvbench_dsimvc",
    "mvbench_dsmvc",
]
KINDS = ["datasets", "protocols", "methods", "metrics", "experiments"]


def arguments(function):
    """By name: its position, or None for a keyword, and whether it must be given."""
    return {
        each.name: [
            number if each.kind <= each.POSITIONAL_OR_KEYWORD else None,
            each.default is each.empty and each.kind != each.VAR_KEYWORD,
        ]
        for number, each in enumerate(inspect.signature(function).parameters.values())
    }


def members(thing):
    if not inspect.isclass(thing):
        return []
    ours = [base for base in thing.__mro__ if base.__module__.startswith("mvbench")]
    fields = dataclasses.fields(thing) if dataclasses.is_dataclass(thing) else ()
    names = {name for base in ours for name in vars(base)} | {field.name for field in fields}
    return sorted(name for name in names if not name.startswith("_"))


def surface():
    import mvbench
    from mvbench.cli.main import app

    things = {
        f"{module}.{name}": getattr(import_module(module), name)
        for module in MODULES
        for name in import_module(module).__all__
    }
    methods = mvbench.available("methods").name
    return {
        "members": {name: members(thing) for name, thing in things.items()},
        "arguments": {
            name: arguments(thing)
            for name, thing in things.items()
            if not (inspect.isclass(thing) and issubclass(thing, Exception))
        },
        "flags": {
            name: sorted(flag for p in command.params for flag in (*p.opts, *p.secondary_opts))
            for name, command in get_command(app).commands.items()
        },
        "registered": {kind: mvbench.available(kind).name.tolist() for kind in KINDS},
        "method parameters": {name: method_parameters(name) for name in methods},
    }


def method_parameters(name):
    from mvbench.authoring.details import details

    return sorted(details("methods", name)["params"])


if __name__ == "__main__":
    print(json.dumps(surface(), sort_keys=True))
