"""Is this result current? No other module decides that.

- A stored run serves a cell again if it has the cell's key, and all that it loaded is unchanged.
- Its scores hold while the entries of its metrics, and all that those loaded, are unchanged.
- When a command plans its rows, it compares the stored rows with them, and stores which of those
  are `outdated`.
- When rows are read, they are compared with the files at hand, which may show more to be outdated;
  and with the installed methods and each other, which gives their `remarks`. No method's file is
  run for that.
"""

import ast
import inspect
import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mvbench.cache.dependencies import PATH_KINDS, DependencyCheck, moved
from mvbench.cache.isolation import MethodModule
from mvbench.cache.key import by_name, file_digest, metric_digest
from mvbench.data.digests import digest
from mvbench.errors import InputError
from mvbench.plugins.catalog import BUILT_IN, VERSION, E, catalog
from mvbench.plugins.entries import MethodEntry, MetricEntry
from mvbench.plugins.parameters import plain, settable
from mvbench.records import (
    Dependencies,
    MethodRecord,
    Outdated,
    Remark,
    Run,
    Scoring,
    Series,
    assignments,
)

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


def installed_entry(kind: type[E], name: str) -> E | None:
    """None also for a name that two plugins claim, which must not keep results from opening."""
    with suppress(InputError):
        return catalog().find(kind, name)
    return None


class MetricCheck:
    """Make a new one to see later edits."""

    def __init__(self) -> None:
        self._files = DependencyCheck()
        self.definition = cache(self._definition)

    def holds(self, run: Run) -> bool:
        """Whether the installed metrics would give the scores that the run has."""
        if run.scoring is None or self.redefined(run.scoring, run.metrics):
            return False
        return not self._files.changes(run.scoring.loaded, str(Path.cwd()))

    def redefined(self, scoring: Scoring, names: Iterable[str]) -> bool:
        return any(self.definition(n) not in (None, scoring.definitions.get(n)) for n in names)

    @staticmethod
    def _definition(name: str) -> str | None:
        entry = installed_entry(MetricEntry, name)
        return metric_digest(entry) if entry else None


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


class CodeAtHand:
    """Sets stored rows against the files that are here now, and runs none of them.

    What cannot be found says nothing, and nor does what belongs to the machine: libraries,
    programs and variables. So a store that is merely opened elsewhere gets no mark.
    """

    def __init__(self, store_folder: Path | None) -> None:
        self._cwd = str(Path.cwd())
        self._folders = [*([str(store_folder)] if store_folder else []), self._cwd]
        self._files, self._metrics = DependencyCheck(), MetricCheck()
        self._known: dict[tuple[Any, ...], bool | None] = {}
        own = metadata.distribution("mvbench")
        self._built_in = {"_toolkit", "toolkit.py"}
        self._built_in |= {each.module for each in own.entry_points.select(group="mvbench")}

    def checked(self, series: Series) -> Series:
        if series.method.imported:
            return series
        settled = [run for run in series.runs if run.settled]
        edits = {self._edited(run.dependencies, run, series.method) for run in settled}
        marks: set[Outdated] = {"earlier-method"} if True in edits else set()
        if scored := [run for run in settled if run.scoring and run.status == "finished"]:
            # Every command scores the first repeat, so the others may only be averaged with that.
            first, is_old = scored[0], self._by_earlier_metric(scored[0])
            unlike = {
                run.cell
                for run in scored
                if _conflict(first.scoring, run.scoring) or self._by_earlier_metric(run) > is_old
            }
            marks |= {"earlier-metric"} if is_old or unlike else set()
            if unlike:
                series = series.with_runs({r.cell: r for r in series.runs if r.cell not in unlike})
        outdated = sorted({*series.outdated, *marks})
        return series.model_copy(update={"outdated": outdated, "code_checked": None not in edits})

    def _by_earlier_metric(self, run: Run) -> bool:
        assert run.scoring is not None
        names = list(run.metrics)
        if not self._is_this_release(run):
            names = [name for name in names if _package_of(name, MetricEntry) not in self._built_in]
        if self._metrics.redefined(run.scoring, names):
            return True
        return bool(self._edited(run.scoring.loaded, run, None))

    def _is_this_release(self, run: Run) -> bool:
        """A checkout may keep its version number through an upgrade, but 0.1 had no `scoring`."""
        return bool(run.scoring) and run.environment.get("version.mvbench") == VERSION

    def _edited(
        self, then: Dependencies | None, run: Run, method: MethodRecord | None
    ) -> bool | None:
        """None if that cannot be told. Without a method, `then` is what the metrics loaded."""
        if then is None:
            return None
        origin, source = (method.origin, method.source) if method else ("", "")
        key = id(then), origin, source, self._is_this_release(run)  # runs share equal dependencies
        if key not in self._known:
            self._known[key] = self._compare(then, *key[1:])
        return self._known[key]

    def _compare(
        self, then: Dependencies, origin: str, source: str, is_this_release: bool
    ) -> bool | None:
        paths = {
            key: path
            for key in then.states
            for kind, _, path in [key.partition(":")]
            if kind in PATH_KINDS and not _is_program(path, then.cwd)
        }
        users = {key: path for key, path in paths.items() if not self._is_built_in(path)}
        file, _, name = origin.rpartition(":")
        main = str(Path(then.root, Path(file).name)) if source or file.endswith(".py") else None
        project = self._project(then, [main] if main else list(users.values()))
        root = self._root(then, origin, project)
        if main:
            try:
                text = Path(root, Path(file).name).read_bytes()
                if source and file_digest(text, name) != source:
                    return True
            except OSError:
                return None
            except (SyntaxError, ValueError):
                return True
        # In another folder, a file may be missing only because it did not come along.
        excused = {""} if project != then.cwd or project != self._cwd or not origin else set()
        # After an upgrade, a built-in method is judged by its revision.
        for key in paths if is_this_release else users:
            now = set(self._files.states_now(key, then, root, project))
            if now - {then.states[key]} - (excused if key in users else {""}):
                return True
        is_beyond_reach = self._is_built_in(_package_of(origin)) and not is_this_release
        return None if is_beyond_reach else False

    def _is_built_in(self, path: str) -> bool:
        return not self._built_in.isdisjoint(Path(path).parts)

    def _project(self, then: Dependencies, files: list[str]) -> str:
        """The folder that now stands for the working folder of the run."""
        for folder in [] if self._cwd == then.cwd else self._folders:
            for file in (os.path.join(then.cwd, each) for each in files):  # noqa: PTH118
                if (copy := moved(file, then.cwd, folder)) != file and Path(copy).exists():
                    return folder
        return then.cwd

    @staticmethod
    def _root(then: Dependencies, origin: str, project: str) -> str:
        package = _package_of(origin)
        return MethodModule(package).root if package else moved(then.root, then.cwd, project)


def _package_of(name: str, kind: type[MethodEntry | MetricEntry] = MethodEntry) -> str:
    """Empty unless it is registered."""
    entry = installed_entry(kind, name)
    target = entry.target if entry else ""
    module = target if isinstance(target, str) else getattr(target, "__module__", "")
    return module.replace(":", ".").partition(".")[0]


def _is_program(path: str, cwd: str) -> bool:
    """Such as an interpreter, which differs from machine to machine."""
    return Path(path).parent.name in ("bin", "Scripts") and not Path(cwd, path).is_relative_to(cwd)


def _conflict(one: Scoring | None, other: Scoring | None) -> bool:
    """Whether they saw two versions of the same thing."""
    if one is other or one is None or other is None:
        return False
    pairs = (one.definitions, other.definitions), (one.loaded.states, other.loaded.states)
    return any(a[key] != b[key] for a, b in pairs for key in a.keys() & b.keys())


def with_remarks(all_series: Sequence[Series]) -> list[Series]:
    """The rows of an experiment, each with all the doubts that reading it finds."""
    marked = _with_metric_marks(_with_data_marks(with_revision_marks(all_series)))
    return list(map(_with_fill_mark, marked))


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
    unchecked = {series.method.origin for series in all_series if not series.code_checked}
    installed = {name: _installed(name, name in unchecked) or own.get(name) for name in origins}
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


def with_metric_sources(all_series: Sequence[Series]) -> list[Series]:
    """For an export. Own rows were scored by the installed metrics, or else are marked already."""
    here = _metric_sources(name for series in all_series for name in series.metrics)
    return [
        series
        if series.method.imported
        else series.model_copy(
            update={"metric_sources": {n: here[n] for n in series.metrics if n in here}}
        )
        for series in all_series
    ]


def _with_metric_marks(all_series: list[Series]) -> list[Series]:
    """For imported rows, which cannot be scored again."""
    here = _metric_sources(name for series in all_series for name in series.metric_sources)

    def marked(series: Series) -> Series:
        other = [n for n, then in series.metric_sources.items() if here.get(n, then) != then]
        return (
            _remarked(series, Remark(kind="other-metric", then=", ".join(other)))
            if other
            else series
        )

    return list(map(marked, all_series))


def _metric_sources(names: Iterable[str]) -> dict[str, str]:
    """Of the plugins' metrics, by entry and file, so that they are the same on any machine."""
    sources = {}
    for name in set(names):
        entry = installed_entry(MetricEntry, name)
        if entry is None or catalog().owner(MetricEntry, name).package == BUILT_IN:
            continue
        if isinstance(target := by_name(entry).target, str):
            with suppress(Exception):  # a plugin that is broken must not keep results from opening
                file = Path(getattr(find_spec(target.partition(":")[0]), "origin", ""))
                sources[name] = digest(metric_digest(entry), file.read_text("latin-1"))
    return sources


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


def _installed(name: str, may_import: bool) -> _Installed | None:
    """None if no such method is registered, or it does not load."""
    with suppress(Exception, SystemExit), redirect_stdout(sys.stderr):
        entry = catalog().get(MethodEntry, name)
        if found := _from_source(entry) or (_from_class(entry) if may_import else None):
            return _Installed(found[0], plain(found[1] | dict(entry.params)))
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
