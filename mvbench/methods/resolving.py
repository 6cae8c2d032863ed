"""From a method as the user writes it to one that can be built, and to its tuned form.

All that can be wrong with a method's name, parameters or search space shows here, before any work.
"""

import inspect
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self

import cloudpickle

from mvbench.cache.dependencies import is_installed
from mvbench.cache.freshness import revision_of
from mvbench.cache.isolation import MethodModule, PrivateImports
from mvbench.cache.key import (
    by_name,
    file_digest,
    harness_digest,
    metric_digest,
    parameter_identity,
    search_digest,
    value_digest,
)
from mvbench.data.digests import digest
from mvbench.data.files import user_path
from mvbench.data.views import FILLS
from mvbench.errors import InputError, unknown
from mvbench.methods.needs import needs_of
from mvbench.methods.spec import MethodSpec, checked_space, listed_values
from mvbench.plugins.catalog import catalog
from mvbench.plugins.entries import MethodEntry, MetricEntry
from mvbench.plugins.parameters import plain, resolve_parameters, takes, takes_any
from mvbench.records import Axis, MethodRecord, Tuning


@dataclass(frozen=True)
class Search:
    """What the cells of a tuned method need."""

    tuning: Tuning
    criterion: MetricEntry
    trial_identity: str  # searches that have the same one can take each other's trials


@dataclass(frozen=True)
class ResolvedMethod:
    """`arguments` holds the parameters that were given; the class supplies its own defaults."""

    record: MethodRecord
    module: MethodModule
    target: str | Callable[..., Any]  # "module:name", or what was passed from Python
    arguments: Mapping[str, Any]
    imports: PrivateImports | None = field(compare=False)  # None if live, or loaded elsewhere
    has_fingerprint: bool = False
    has_transform: bool = False
    search: Search | None = None

    def build(self, n_clusters: int, random_state: int, memory: object = None) -> Any:
        """Call it, and use the estimator, within `loaded()` or a worker's own imports."""
        target = self.load_target()
        arguments = {"n_clusters": n_clusters, "random_state": random_state, **self.arguments}
        if memory is not None and takes(target, "memory") and arguments.get("memory") is None:
            arguments["memory"] = memory
        return target(**arguments)

    def load_target(self) -> Callable[..., Any]:
        return _loaded_target(self.target)

    def loaded(self) -> AbstractContextManager[None]:
        return self.imports.active() if self.imports else nullcontext()

    def with_record(self, **changes: Any) -> Self:
        return replace(self, record=self.record.model_copy(update=changes))

    def with_arguments(self, arguments: Mapping[str, Any]) -> Self:
        return replace(self, arguments={**self.arguments, **arguments})

    @property
    def texts(self) -> Iterator[str]:
        """Those among its parameters, any of which may be the path of a file."""
        return _texts([self.record.params, self.record.shown_params])

    @cached_property
    def names_gpu(self) -> bool:
        """Whether the user chose a GPU by its number. A class's own default is no such choice."""
        given = _texts(plain(dict(self.arguments)))
        return any(re.fullmatch(r"cuda:\d+", text) for text in given)

    @cached_property
    def pickled(self) -> bytes:
        """Unpickling imports the modules of live classes and parameters, so a worker delays it."""
        try:
            return cloudpickle.dumps(replace(self, imports=None))
        except Exception as error:
            raise InputError(
                f"{self.record.name} cannot be sent to a worker process: {error}. Create that "
                "object within fit."
            ) from error


def resolve_method(
    spec: MethodSpec,
    fill: str | None = None,
    folder: Path = Path(),
    imports: dict[MethodModule, PrivateImports] | None = None,
) -> ResolvedMethod:
    """`fill` serves if the method needs complete data, and a file's path starts from `folder`.

    Calls that share `imports` load each file once.
    """
    try:
        entry, module = _origin(spec, folder)
        if not isinstance(entry.target, str):
            return _resolved(spec, entry, module, fill, None)
        imports = {} if imports is None else imports
        if module not in imports:
            imports[module] = PrivateImports(module)
        with imports[module].active():
            return _resolved(spec, entry, module, fill, imports[module])
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"The method '{spec.title}' cannot be built: {cause(error)}") from error


def _origin(spec: MethodSpec, folder: Path) -> tuple[MethodEntry, MethodModule]:
    """What is not registered gets an entry of its own, whose name says where it came from."""
    if not isinstance(spec.name, str):
        kind = spec.name if isinstance(spec.name, type) else type(spec.name)
        entry = MethodEntry(f"{kind.__module__}:{kind.__qualname__}", "", kind)
        return entry, MethodModule(kind.__module__)
    file, colon, name = spec.name.rpartition(":")
    if spec.name.endswith(".py"):
        raise InputError(f"Name the class in the file too: {spec.name}:ClassName.")
    if not colon:
        entry = catalog().get(MethodEntry, spec.name)
        if isinstance(entry.target, str):
            return entry, MethodModule(entry.target.partition(":")[0])
        return entry, MethodModule(getattr(entry.target, "__module__", None) or "__main__")
    path = folder / user_path(file)
    if not path.is_file():
        raise InputError(f"There is no file '{path}'. A method is a name, or file.py:Class.")
    module = MethodModule.of_file(path.resolve())
    return MethodEntry(f"{_portable(file)}:{name}", "", f"{module.name}:{name}"), module


def _portable(file: str) -> str:
    """The same after the working folder has been moved."""
    path = Path(os.path.normpath(file))
    return (path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path).as_posix()


def _resolved(
    spec: MethodSpec,
    entry: MethodEntry,
    module: MethodModule,
    usual_fill: str | None,
    imports: PrivateImports | None,
) -> ResolvedMethod:
    target = _class_in_file(module, entry) if module.path else _loaded_target(entry.target)
    given = _params_of(spec.name) | spec.params
    fill, oracle = _harness_settings(spec, given, target)
    arguments = {**entry.params, **given}
    supplied = {"random_state"} | ({"n_clusters"} - given.keys())
    params = resolve_parameters(target, arguments, spec.title, supplied=supplied)
    params.pop("memory", None)  # it shapes no label
    defaults = {name: p.default for name, p in inspect.signature(target).parameters.items()}
    defaults |= {**entry.params, "n_clusters": None}
    estimator = _checked_estimator(target, arguments, spec.title)

    by_definition = getattr(estimator, "oracle", False) is True
    if by_definition and oracle is False:
        raise InputError(f"{spec.title} is an oracle by definition; that cannot be switched off.")
    oracle = by_definition or (entry.oracle if oracle is None else oracle)
    revision = revision_of(estimator)
    fingerprint = str(estimator.fingerprint()) if hasattr(estimator, "fingerprint") else ""
    source = file_digest(module.text, entry.name.rpartition(":")[2]) if module.path else ""
    # A file's name counts, since equal files in two folders may import different modules.
    defined_by = digest(entry.name, source) if source else value_digest(target)
    code = digest(harness_digest(), defined_by, revision)
    values = {k: (parameter_identity if k in arguments else plain)(v) for k, v in params.items()}
    record = MethodRecord(
        name=spec.title,
        origin=entry.name,
        revision=revision,
        params=plain(params),
        changed=[k for k in params if k in given and plain(given[k]) != plain(defaults.get(k))],
        labelled=spec.label is not None,
        fill=fill or (usual_fill if needs_of(estimator).complete else None),
        oracle=oracle,
        citation=entry.citation,
        risk_margin=getattr(estimator, "risk_margin", 0.01),
        risk_across_views=getattr(estimator, "risk_across_views", False),
        code=code,
        source=source,
        identity=digest(code, fingerprint, values, oracle),
    )
    offers = hasattr(estimator, "fingerprint"), hasattr(estimator, "transform")
    return ResolvedMethod(record, module, entry.target, arguments, imports, *offers)


def _loaded_target(target: str | Callable[..., Any]) -> Callable[..., Any]:
    return resolve_name(target) if isinstance(target, str) else target


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def _class_in_file(module: MethodModule, entry: MethodEntry) -> Callable[..., Any]:
    file, _, name = entry.name.rpartition(":")
    names = vars(sys.modules[module.name])
    if not callable(names.get(name)):
        classes = [each for each, value in names.items() if hasattr(value, "fit")]
        raise unknown(f"class in {Path(file).name}:", name, classes)
    return names[name]


def _params_of(estimator: Any) -> dict[str, Any]:
    """An estimator passed from Python gives its parameters; the harness sets the other two."""
    if isinstance(estimator, str | type):
        return {}
    names = inspect.signature(type(estimator)).parameters.keys() - {"n_clusters", "random_state"}
    return {name: getattr(estimator, name) for name in sorted(names) if hasattr(estimator, name)}


def _harness_settings(
    spec: MethodSpec, given: dict[str, Any], target: Any
) -> tuple[str | None, bool | None]:
    """Take `fill` and `oracle` out of `given`, unless they are the method's own parameters."""
    fill = spec.fill if takes(target, "fill") else given.pop("fill", spec.fill)
    oracle = spec.oracle if takes(target, "oracle") else given.pop("oracle", spec.oracle)
    if fill not in (None, *FILLS):
        raise unknown("fill", str(fill), FILLS)
    if not isinstance(oracle, bool | None):
        raise InputError(f"oracle must be true or false, not {oracle!r}.")
    return fill, oracle


def _checked_estimator(target: Callable[..., Any], arguments: Mapping[str, Any], title: str) -> Any:
    n_clusters = arguments.get("n_clusters", 2)
    if not isinstance(n_clusters, Integral) or int(n_clusters) < 2:
        raise InputError(f"{title}: n_clusters must be 2 or more, not {n_clusters!r}.")
    try:
        inspect.signature(target).bind_partial(n_clusters=2, random_state=0)
    except TypeError:
        raise InputError(f"{title} must take the parameters n_clusters and random_state.") from None
    estimator = target(**{"n_clusters": 2, "random_state": 0, **arguments})
    if not hasattr(estimator, "fit"):
        raise InputError(f"{title} has no fit(Xs), so it is not a method.")
    try:
        _check_params(estimator)
    except InputError as error:
        raise InputError(f"{title}: {error}") from None
    return estimator


def _check_params(estimator: Any) -> None:
    if hasattr(estimator, "check_params"):
        estimator.check_params()


_SET_BY_HARNESS = ("n_clusters", "random_state", "memory")


def find_criterion(name: str | None) -> MetricEntry:
    """The metric that a search maximises, or minimises if lower is better."""
    label_free = [entry for entry in catalog().entries(MetricEntry) if not entry.needs_labels]
    names = ", ".join(entry.name for entry in label_free)
    if name is None:
        if usual := [entry for entry in label_free if entry.tunes]:
            return usual[0]
        raise InputError(f"Name the criterion with --tune-by: {names}.")
    criterion = catalog().get(MetricEntry, name)
    if criterion.needs_labels:
        raise InputError(
            f"Tuning cannot go by '{name}', which needs the labels. It can by: {names}."
        )
    return criterion


def tuned(
    method: ResolvedMethod, spec: MethodSpec, n_trials: int, criterion: MetricEntry
) -> ResolvedMethod:
    """A method that has nothing to search comes back as it is, with the reason in its record."""
    record = method.record
    if spec.grid or (record.oracle and not spec.search_space):
        return method.with_record(untuned="grid" if spec.grid else "oracle")
    if record.oracle:
        raise InputError(f"{spec.title} is an oracle, and so takes no search_space.")
    try:
        with method.loaded():
            whole = _whole_space(method, spec)
            fixed = {*spec.params, *record.changed}
            space = {name: axis for name, axis in whole.items() if name not in fixed}
            _check_values(method, space)
    except InputError as error:
        raise InputError(f"The search space of {spec.title}: {error}") from None
    if not space:
        return method.with_record(untuned="fixed-space" if whole else "no-space")
    tuning = Tuning(
        trials=n_trials,
        criterion=criterion.name,
        space=space,
        declared=spec.search_space is None and fixed & whole.keys() <= {*record.changed},
    )
    # The criterion's files count among those that the search loads.
    trial_identity = digest(record.identity, search_digest(), metric_digest(criterion))
    identity = digest(trial_identity, tuning.key)
    method = method.with_record(tuning=tuning, identity=identity)
    return replace(method, search=Search(tuning, by_name(criterion), trial_identity))


def as_oracle(method: ResolvedMethod) -> ResolvedMethod:
    """The same trials, of which the true labels choose one."""
    return method.with_record(oracle=True, identity=digest(method.record.identity, "oracle"))


def _whole_space(method: ResolvedMethod, spec: MethodSpec) -> dict[str, Axis]:
    given = spec.search_space
    space = checked_space(_declared_space(method) if given is None else given)
    params = method.record.params
    for name, axis in space.items():
        if name in _SET_BY_HARNESS:
            raise InputError(f"mvbench sets {name} itself. Leave it out.")
        if not _takes(method, name):
            raise unknown("parameter", name, params)
        if isinstance(axis, dict) and isinstance(params.get(name), float):  # as in 0 to 1
            space[name] = axis | {end: float(axis[end]) for end in ("low", "high")}
    return space


def _takes(method: ResolvedMethod, name: str) -> bool:
    return name in method.record.params or takes_any(method.load_target())


def _declared_space(method: ResolvedMethod) -> Any:
    """A subclass inherits its parent's space, as far as it takes those parameters."""
    kind = type(method.build(2, 0))
    space = getattr(kind, "search_space", None) or {}
    if not isinstance(space, dict) or _defined_in(kind, "search_space") <= _defined_in(
        kind, "__init__"
    ):
        return space
    return {name: axis for name, axis in space.items() if _takes(method, name)}


def _defined_in(kind: type, name: str) -> int:
    """How far up among its bases."""
    return next((n for n, base in enumerate(kind.__mro__) if name in vars(base)), 0)


def _check_values(method: ResolvedMethod, space: dict[str, Axis]) -> None:
    for name, axis in space.items():
        for value in listed_values(axis):
            try:
                _check_params(method.with_arguments({name: value}).build(2, 0))
            except InputError:
                raise
            except Exception as error:
                raise InputError(
                    f"{name}={value!r} raised {type(error).__name__}: {error}"
                ) from error


_MVBENCH = Path(__file__).parents[1]


def cause(error: BaseException, package: str = "") -> str:
    """An exception in one line, with the innermost place outside libraries and mvbench.

    `package` is the method's own.
    """
    text = f"{type(error).__name__}: {error}"
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if _is_own(frame.filename, package)]
    if not own or isinstance(error, SyntaxError):  # which names its file and line itself
        return text
    path = Path(own[-1].filename)
    path = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
    first_line, end, rest = text.partition("\n")
    return f"{first_line} ({path}, line {own[-1].lineno}){end}{rest}"


def _is_own(file: str, package: str) -> bool:
    path = Path(file)
    # Compiled code names a source that is not there, by a relative path.
    is_real = path.is_absolute() or path.is_file()
    return is_real and not path.is_relative_to(_MVBENCH) and not is_installed(file, package)
