"""From a method as the user names it to a contender, checked before any work starts."""

import inspect
import os
from dataclasses import dataclass
from typing import Any

from mvbench.data.digests import digest
from mvbench.data.fills import FILLS
from mvbench.errors import InputError, unknown
from mvbench.experiment.spec import Experiment, MethodSpec, aliases
from mvbench.fitting.contender import ClassInFile, Contender
from mvbench.fitting.source_digest import source_digest, value_digest
from mvbench.methods.needs import needs_of
from mvbench.plugins.catalog import catalog
from mvbench.plugins.entries import MethodEntry
from mvbench.plugins.parameters import plain, resolve_parameters, takes
from mvbench.records import MethodRecord


@dataclass(frozen=True)
class Resolved:
    """`identity` covers the method's code, libraries and parameters."""

    contender: Contender
    record: MethodRecord
    identity: str


def resolve_method(spec: MethodSpec, experiment: Experiment) -> Resolved:
    try:
        return _resolve(spec, experiment)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(
            f"The method '{spec.title}' cannot be built: {type(error).__name__}: {error}"
        ) from error


def _resolve(spec: MethodSpec, experiment: Experiment) -> Resolved:
    origin = _origin(spec, experiment)
    target = origin.resolve()
    given = _params_of(spec.name) | spec.params
    for name in aliases(spec):
        given |= experiment.set.get(name, {})
    fill, oracle = _harness_settings(spec, given, target)

    entry = origin if isinstance(origin, MethodEntry) else MethodEntry("", "", target)
    supplied = {"random_state"} | ({"n_clusters"} - given.keys())
    params = resolve_parameters(target, {**entry.params, **given}, spec.title, supplied=supplied)
    defaults = {name: p.default for name, p in inspect.signature(target).parameters.items()}
    defaults |= {**entry.params, "n_clusters": None}
    method = _trial(Contender(origin, params), spec.title)

    by_definition = getattr(method, "oracle", False) is True
    if by_definition and oracle is False:
        raise InputError(f"{spec.title} is an oracle by definition; that cannot be switched off.")
    oracle = by_definition or (entry.oracle if oracle is None else oracle)
    fill = fill or (experiment.fill if needs_of(method).complete else None)
    shaping = {name: value for name, value in params.items() if name != "memory"}
    record = MethodRecord(
        name=spec.title,
        params=plain(shaping),
        changed=[k for k in shaping if k in given and plain(given[k]) != plain(defaults.get(k))],
        labelled=spec.label is not None,
        fill=fill,
        oracle=oracle,
        citation=entry.citation,
        risk_margin=getattr(method, "risk_margin", 0.01),
        risk_across_views=getattr(method, "risk_across_views", False),
    )
    fingerprint = str(method.fingerprint()) if hasattr(method, "fingerprint") else ""
    code = [target, type(method), *filter(inspect.isfunction, shaping.values())]
    values = {name: _identify(value) for name, value in shaping.items()}
    identity = digest(source_digest(*code), fingerprint, values, oracle)
    record = record.model_copy(update={"identity": identity})
    return Resolved(Contender(origin, params, oracle, fill), record, identity)


def _origin(spec: MethodSpec, experiment: Experiment) -> MethodEntry | ClassInFile:
    if not isinstance(spec.name, str):
        return MethodEntry("", "", spec.name if isinstance(spec.name, type) else type(spec.name))
    file, colon, name = spec.name.rpartition(":")
    if spec.name.endswith(".py"):
        raise InputError(f"Name the class in the file too: {spec.name}:ClassName.")
    if not colon:
        return catalog().get(MethodEntry, spec.name)
    path = experiment.locate(file)
    if not path.is_file():
        raise InputError(f"There is no file '{path}'. A method is a name, or file.py:Class.")
    return ClassInFile(path.resolve(), path.read_bytes(), name)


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


def _trial(contender: Contender, title: str) -> Any:
    n_clusters = contender.params.get("n_clusters", 2)
    if not isinstance(n_clusters, int) or n_clusters < 2:
        raise InputError(f"{title}: n_clusters must be 2 or more, not {n_clusters!r}.")
    try:
        inspect.signature(contender.origin.resolve()).bind_partial(n_clusters=2, random_state=0)
    except TypeError:
        raise InputError(f"{title} must take the parameters n_clusters and random_state.") from None
    method = contender.build(2, 0)
    if not hasattr(method, "fit"):
        raise InputError(f"{title} has no fit(Xs), so it is not a method.")
    try:
        getattr(method, "check_params", lambda: None)()
    except InputError as error:
        raise InputError(f"{title}: {error}") from None
    return method


def _identify(value: Any) -> Any:
    """Equal for equal values, however they were given: a list or a tuple, a path or its text."""
    if isinstance(value, list | tuple):
        return [_identify(item) for item in value]
    if isinstance(value, dict):
        return {str(key): _identify(item) for key, item in value.items()}
    if value is None or isinstance(value, str | int | float | os.PathLike):
        return plain(value)
    return value_digest(value)
