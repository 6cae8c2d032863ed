"""Is this result current? No other module decides that.

- A stored run serves a cell again if it has the cell's key, and all that it loaded is unchanged.
- When a command plans its rows, it compares the stored rows with them, and stores which of those
  are `outdated`.
- When rows are read, they are compared with the installed methods and with each other, which gives
  their `remarks`. No method's file is run for that.
"""

import ast
import inspect
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mvbench.cache.dependencies import DependencyCheck
from mvbench.data.digests import digest
from mvbench.plugins.catalog import catalog
from mvbench.plugins.entries import MethodEntry
from mvbench.plugins.parameters import plain, settable
from mvbench.records import MethodRecord, Outdated, Remark, Run, Series, assignments

FIRST_REVISION = 1  # of a method that declares none, and of rows from before there were revisions


def find_runs(
    roots: Mapping[str, str], stored: Iterable[Run], check: DependencyCheck
) -> tuple[dict[str, Run], dict[str, str]]:
    """By cache key: the runs that serve again, and the name of every cell in the store.

    `roots` holds the keys of the cells, each with the folder of its method's code.
    """
    by_key: dict[str, list[Run]] = defaultdict(list)
    for run in (run for run in stored if run.reusable):
        by_key[run.cache_key].append(run)
    cached, names = {}, {}
    for key, root in roots.items():
        runs = by_key[key]
        if current := [run for run in runs if not check.changes(run.dependencies, root)]:
            cached[key], names[key] = current[0], current[0].cell
        else:  # a new name, so that the runs from before an edit serve again if it is undone
            names[key] = digest(key, sorted(run.cell for run in runs))
    return cached, names


def with_outdated_marks(
    stored: Iterable[Series],
    planned: Sequence[Series],
    roots: Mapping[str, str],
    check: DependencyCheck,
) -> list[Series]:
    """The stored rows, now that these have been planned. `roots` goes by a method's origin."""

    def files_changed(series: Series) -> bool:
        root = roots.get(series.method.origin)
        loaded = (run.dependencies for run in series.runs if run.settled)
        return root is not None and any(check.changes(each, root) for each in loaded)

    latest = Latest({(s.method.key, s.setting.dataset_title): s for s in planned}.values())
    return [latest.reassessed(series, files_changed(series)) for series in stored]


class Latest:
    """What the names of methods and datasets stand for, after these rows in this order."""

    def __init__(self, rows: Iterable[Series]) -> None:
        self._by_dataset: dict[str, Series] = {}
        self._by_name: dict[str, list[Series]] = defaultdict(list)
        self._codes: dict[str, set[str]] = defaultdict(set)  # by origin
        for row in rows:
            self._by_dataset[row.setting.dataset_title] = row
            self._by_name[_name(row.method)].append(row)
            self._codes[row.method.origin].add(row.method.code)

    def reassessed(self, series: Series, files_changed: bool = False) -> Series:
        """A reason that these rows say nothing about stays as it was."""
        method, dataset = series.method, series.setting.dataset_title
        if method.imported or method.pick:  # a pick is as current as its candidates
            return series
        holds: dict[Outdated, bool] = dict.fromkeys(series.outdated, True)
        if series.data and (last := self._by_dataset.get(dataset)) and last.data:
            holds["earlier-data"] = last.data.id != series.data.id
        if namesakes := self._by_name.get(_name(method)):
            alike = [row for row in namesakes if _same_definition(row.method, method)]
            holds["earlier-method"] = bool(alike) and _is_other_version(alike[-1], series)
            if here := [row for row in namesakes if row.setting.dataset_title == dataset]:
                holds["earlier-params"] = not _same_definition(here[-1].method, method)
        codes = self._codes.get(method.origin)
        if files_changed or (method.code and codes and method.code not in codes):
            holds["earlier-method"] = True
        return series.model_copy(update={"outdated": sorted(why for why in holds if holds[why])})


def _name(method: MethodRecord) -> str:
    """Whatever its fill, since complete data takes none."""
    return method.model_copy(update={"fill": None}).key


def _same_definition(one: MethodRecord, other: MethodRecord) -> bool:
    """Under a label, the user may have changed the parameters, or the method itself."""
    known = one.origin and other.origin
    return not one.name_covers_changes or (
        one.changes == other.changes and (not known or one.origin == other.origin)
    )


def _is_other_version(latest: Series, series: Series) -> bool:
    """With settings per dataset, another dataset's identity says nothing.

    Even equal parameters can have two identities, as 1 and 1.0 do.
    """
    comparable = not series.method.per_dataset or latest.setting.dataset == series.setting.dataset
    return comparable and latest.method.identity != series.method.identity


def with_remarks(all_series: Sequence[Series]) -> list[Series]:
    """The rows of an experiment, each with all the doubts that reading it finds."""
    return list(map(_with_fill_mark, _with_data_marks(with_revision_marks(all_series))))


def with_revision_marks(all_series: Sequence[Series]) -> list[Series]:
    """A row is set against the registered method, or else against the own runs of its method.

    A file that a row names is never loaded for this: it may not be the reader's.
    """
    own = {
        series.method.origin: _Installed(series.method.revision, None)
        for series in all_series
        if not series.method.imported and not series.outdated
    }
    origins = {series.method.origin for series in all_series} - {""}
    installed = {origin: _installed(origin) or own.get(origin) for origin in origins}
    marked = []
    for series in all_series:
        method = installed.get(series.method.origin)
        if remark := method and method.difference(series.method):
            word = "revision" if remark.kind == "revision" else "parameters"
            series = series.with_method(differs_in=word).model_copy(update={"remarks": [remark]})
        marked.append(series)
    return marked


def _with_data_marks(all_series: list[Series]) -> list[Series]:
    """For imported rows. Own rows are marked when a command meets the other data."""
    current = [s for s in all_series if "earlier-data" not in s.outdated]
    ids = {
        series.setting.dataset_title: series.data.id
        for series in sorted(current, key=lambda series: not series.method.imported)
        if series.data
    }
    return [
        _remarked(series, Remark(kind="other-data"))
        if series.method.imported
        and series.data
        and series.data.id != ids.get(series.setting.dataset_title, series.data.id)
        else series
        for series in all_series
    ]


def _with_fill_mark(series: Series) -> Series:
    """The first release filled a file's scattered cells before it masked the samples."""
    setting = series.setting
    leaked = setting.dataset_params == {"fill": "mean"} and (setting.rate or setting.holdout)
    if series.from_version_1 and leaked:
        return _remarked(series, Remark(kind="leaked-fill"))
    return series


def _remarked(series: Series, remark: Remark) -> Series:
    return series.model_copy(update={"remarks": [*series.remarks, remark]})


@dataclass(frozen=True)
class _Installed:
    revision: int
    defaults: dict[str, Any] | None  # None where they are not known

    def difference(self, method: MethodRecord) -> Remark | None:
        """A parameter that was added since the row was made is no difference.

        Had it changed the labels at its default, the revision would have been raised.
        """
        if method.revision != self.revision:
            return Remark(kind="revision", then=str(method.revision), now=str(self.revision))
        if (defaults := self.defaults) is None:
            return None
        chosen = {*method.changed, *method.grid, *method.choices}
        then = {
            name: value
            for name, value in method.params.items()
            if name not in chosen and (name not in defaults or defaults[name] != value)
        }
        if now := {name: defaults[name] for name in then.keys() & defaults.keys()}:
            return Remark(kind="parameters", then=assignments(then), now=assignments(now))
        return Remark(kind="unknown-parameters", then=assignments(then)) if then else None


def revision_of(estimator: object) -> int:
    """The one that its class declares."""
    kind = estimator if inspect.isclass(estimator) else type(estimator)
    revision = getattr(kind, "revision", None)
    return revision if type(revision) is int and revision else FIRST_REVISION


def _installed(name: str) -> _Installed | None:
    """None if no such method is registered, or it does not load."""
    with suppress(Exception, SystemExit), redirect_stdout(sys.stderr):
        entry = catalog().get(MethodEntry, name)
        revision, defaults = _from_source(entry) or _from_class(entry)
        return _Installed(revision, plain(defaults | dict(entry.params)))
    return None


def _from_class(entry: MethodEntry) -> tuple[int, dict[str, Any]]:
    target = entry.resolve()
    defaults = settable(target, 0, ())
    estimator = (
        target if inspect.isclass(target) else target(n_clusters=2, random_state=0, **entry.params)
    )
    return revision_of(estimator), defaults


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
        if type(revision) is int:
            return revision, defaults
    return None
