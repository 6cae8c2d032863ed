"""Writing a new plugin's package from the templates beside this module."""

import builtins
import os
import re
from importlib.util import find_spec
from pathlib import Path
from string import Template

from mvbench.data.files import write_whole
from mvbench.errors import InputError
from mvbench.plugins.catalog import INTERFACE, KINDS, VERSION, catalog

_TEMPLATES = Path(__file__).with_name("templates")
# Narrower than what the catalogue takes: this name also makes a package's and a module's.
_NAME = re.compile(r"[A-Za-z0-9]+([-_][A-Za-z0-9]+)*")
_LONGEST_NAME = 40
_TAKEN_CLASS_NAMES = {"Any", "Method", "Self", "Sequence", *dir(builtins)}


def write_plugin(name: str, kind: str, parent: Path) -> list[Path]:
    """Create the folder `parent / name`, and return the files in it."""
    _check_name(name)
    folder, files = parent / name, _files(name, kind)
    if os.path.lexists(folder):
        raise InputError(f"'{folder}' exists already. Move it, or choose another name.")
    write_whole({folder / path: text for path, text in files.items()})
    return [folder / path for path in files]


def _check_name(name: str) -> None:
    if not _NAME.fullmatch(name) or len(name) > _LONGEST_NAME:
        raise InputError(
            f"{name!r} cannot name a plugin. Use up to {_LONGEST_NAME} letters and digits, "
            "with single '-' or '_' between them, as in my-idea2."
        )
    # Of any kind, because --set reaches methods, protocols and datasets by name alone.
    for plugin in catalog().plugins:
        for entry in plugin.entries:
            if _module(entry.name) == _module(name):
                noun = next(noun for kind, noun in KINDS.items() if isinstance(entry, kind))
                raise InputError(
                    f"The {noun} '{entry.name}' is registered already, by {plugin}. "
                    "Choose another name."
                )
    if find_spec(_module(name)):
        raise InputError(f"A module {_module(name)} is installed already. Choose another name.")


def _files(name: str, kind: str) -> dict[str, str]:
    module = _module(name)
    templates = {
        "pyproject.toml": "pyproject.toml",
        "tox.ini": "tox.ini",
        ".gitignore": "gitignore",
        "experiment.toml": f"{kind}/experiment.toml",
        f"src/{module}/__init__.py": f"{kind}/registration.py",
        f"src/{module}/{kind}.py": f"{kind}/{kind}.py",
        f"tests/test_{kind}.py": f"{kind}/test.py",
    }
    values = {
        "name": name,
        "kind": kind,
        "module": module,
        "distribution": module.replace("_", "-"),
        "class_name": _class_name(name),
        "interface": INTERFACE,
        "version": VERSION,
    }
    files = {
        path: Template((_TEMPLATES / f"{template}.tmpl").read_text("utf-8")).substitute(values)
        for path, template in templates.items()
    }
    return files | {f"src/{module}/py.typed": ""}


def _module(name: str) -> str:
    """With the prefix, no name can shadow a library, be a keyword or start with a digit."""
    return "mvbench_" + re.sub(r"[-.]", "_", name).lower()


def _class_name(name: str) -> str:
    joined = "".join(word[0].upper() + word[1:] for word in re.split("[-_]", name))
    usable = joined.isidentifier() and len(joined) > 1 and joined not in _TAKEN_CLASS_NAMES
    return joined if usable else f"Method{joined}"
