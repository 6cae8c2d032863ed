"""The revision that a method promises, and whether a recorded row is of the installed method.

What a later command makes of the series of earlier ones.
"""

import ast
import inspect
import sys
from collections.abc import Collection, Sequence
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mvbench.plugins.catalog import catalog
from mvbench.plugins.entries import MethodEntry
from mvbench.plugins.parameters import plain, settable
from mvbench.records import (
    EARLIER_DATA,
    EARLIER_METHOD,
    EARLIER_PARAMS,
    MethodRecord,
    Series,
    assignments,
)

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


def succeeding(series: Series, earlier: Series | None) -> Series:
    """The new plan, without losing what an earlier one for the same method and data holds.

    A narrower command hides no finished repeat; an edited method or dataset starts afresh.
    """
    if earlier is None or any(
        a != b for a, b in zip(series.full.cells, earlier.full.cells, strict=False)
    ):
        return series
    arms = earlier.arms | {
        name: arm
        for name, arm in series.arms.items()
        if name not in earlier.arms or arm.cells != earlier.arms[name].cells[: len(arm.cells)]
    }
    margin_moved = earlier.claims and series.claims and series.margin != earlier.margin
    was_tested = series.sequential and bool(earlier.claims) and not earlier.sequential
    update = {
        "arms": arms,
        "metrics": earlier.metrics | series.metrics,
        "claims": list(dict.fromkeys(earlier.claims + series.claims)),
        "margin": series.margin if series.claims else earlier.margin,
        "first_margin": earlier.original_margin if margin_moved else earlier.first_margin,
        "label_free": list(dict.fromkeys(earlier.label_free + series.label_free)),
        "scales": earlier.scales | series.scales,
        "same_draw_as": series.same_draw_as + earlier.same_draw_as[len(series.same_draw_as) :],
        "max_repeats": max(series.max_repeats or 0, earlier.max_repeats or 0) or None,
        "after_fixed_test": earlier.after_fixed_test or was_tested,
        "first_repeats": earlier.first_repeats,
        "diagnostics": series.diagnostics or earlier.diagnostics,
    }
    grid = series.method.grid or earlier.method.grid
    untuned = series.method.untuned or earlier.method.untuned
    return series.model_copy(update=update).with_method(grid=grid, untuned=untuned)


def reassessed(series: Series, latest: Sequence[Series], files_changed: bool = False) -> Series:
    """With the reasons why it is outdated, now that `latest` have been planned, in that order."""
    if series.method.imported or series.method.pick:  # a pick is as current as its candidates
        return series
    reasons, method = set(series.outdated), series.method
    same_dataset = [s for s in latest if s.setting.dataset_title == series.setting.dataset_title]
    if same_dataset and series.data and (data := same_dataset[-1].data):
        reasons.discard(EARLIER_DATA)
        if data.id != series.data.id:
            reasons.add(EARLIER_DATA)
    if same_name := [s for s in latest if _same_name(s.method, method)]:
        reasons &= {EARLIER_DATA, EARLIER_PARAMS}
        alike = [s.method for s in same_name if _same_definition(s.method, method)]
        if alike and alike[-1].identity != method.identity:
            reasons.add(EARLIER_METHOD)
    if here := [s.method for s in same_dataset if _same_name(s.method, method)]:
        reasons.discard(EARLIER_PARAMS)
        if not _same_definition(here[-1], method):
            reasons.add(EARLIER_PARAMS)
    codes = [s.method.code for s in latest if method.code and s.method.origin == method.origin]
    if files_changed or (codes and method.code not in codes):
        reasons.add(EARLIER_METHOD)
    return series.model_copy(update={"outdated": sorted(reasons)})


def _same_name(one: MethodRecord, other: MethodRecord) -> bool:
    """Whatever their fills, since complete data takes none."""
    return one.key == other.model_copy(update={"fill": one.fill}).key


def _same_definition(one: MethodRecord, other: MethodRecord) -> bool:
    """Under a label, the user may have changed the parameters, or the method itself."""
    known = one.origin and other.origin
    return not one.labelled or (
        one.changes == other.changes and (not known or one.origin == other.origin)
    )
