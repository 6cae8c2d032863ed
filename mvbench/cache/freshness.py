"""The revision that a method promises, and whether a recorded row is of the installed method."""

import ast
import inspect
import sys
from collections.abc import Collection
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mvbench.plugins.catalog import catalog
from mvbench.plugins.entries import MethodEntry
from mvbench.plugins.parameters import plain, settable
from mvbench.records import MethodRecord, assignments

FIRST_REVISION = 1  # of a method that declares none, and of rows from before there were revisions


@dataclass(frozen=True)
class InstalledMethod:
    revision: int
    defaults: dict[str, Any] | None  # None where they are not known


def declared_revision(estimator: object, params: Collection[str]) -> int | None:
    """A parameter of that name is something else, such as the revision of a model to download."""
    kind = estimator if inspect.isclass(estimator) else type(estimator)
    revision = getattr(kind, "revision", None)
    return revision if type(revision) is int and "revision" not in params else None


def installed_method(name: str) -> InstalledMethod | None:
    """None if no such method is registered, or it does not load."""
    with suppress(Exception, SystemExit), redirect_stdout(sys.stderr):
        entry = catalog().get(MethodEntry, name)
        revision, defaults = _from_source(entry) or _from_class(entry)
        return InstalledMethod(revision, plain(defaults | dict(entry.params)))
    return None


def difference(method: MethodRecord, installed: InstalledMethod) -> tuple[str, str]:
    """In what the row differs, as a word and in a note; empty if it is current.

    A parameter that was added since is no difference: had it changed the labels at its default,
    the revision would have been raised.
    """
    if method.revision != installed.revision:
        note = f"from revision {method.revision} of the method, which here is {installed.revision}"
        return "revision", note
    if installed.defaults is None:
        return "", ""
    chosen = {*method.changed, *method.grid, *method.choices}
    then = {name: value for name, value in method.params.items() if name not in chosen}
    then = {
        k: v for k, v in then.items() if k not in installed.defaults or installed.defaults[k] != v
    }
    if not then:
        return "", ""
    now = {name: installed.defaults[name] for name in then.keys() & installed.defaults.keys()}
    here = f"the default is {assignments(now)}" if now else "the method has no such parameter"
    return "parameters", f"from other parameters: {assignments(then)}, where {here}"


def _from_class(entry: MethodEntry) -> tuple[int, dict[str, Any]]:
    target = entry.resolve()
    defaults = settable(target, 0, ())
    estimator = (
        target if inspect.isclass(target) else target(n_clusters=2, random_state=0, **entry.params)
    )
    return declared_revision(estimator, defaults) or FIRST_REVISION, defaults


def _from_source(entry: MethodEntry) -> tuple[int, dict[str, Any]] | None:
    """For a class that spells both out. Importing a deep method would cost every report seconds."""
    module, _, name = entry.target.partition(":") if isinstance(entry.target, str) else ("", "", "")
    if not name:
        return None
    with suppress(OSError, ValueError, KeyError, StopIteration):
        statements = ast.parse(Path(getattr(find_spec(module), "origin", "")).read_bytes()).body
        kind = next(s for s in statements if isinstance(s, ast.ClassDef) and s.name == name)
        assigned = {
            ast.unparse(s.targets[0]): s.value for s in kind.body if isinstance(s, ast.Assign)
        }
        arguments = next(
            s.args for s in kind.body if isinstance(s, ast.FunctionDef) and s.name == "__init__"
        )
        pairs = [
            *zip(reversed(arguments.args), reversed(arguments.defaults), strict=False),
            *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
        ]
        defaults = {each.arg: ast.literal_eval(value) for each, value in pairs if value}
        revision = ast.literal_eval(assigned["revision"])
        if type(revision) is int and "revision" not in defaults:
            return revision, defaults
    return None
