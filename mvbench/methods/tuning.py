"""From a resolved method to its tuned form, checked before any work starts."""

from dataclasses import replace
from typing import Any

from mvbench.cache.key import search_digest, value_digest
from mvbench.data.digests import digest
from mvbench.errors import InputError, unknown
from mvbench.methods.resolving import ResolvedMethod, Search, checked_estimator
from mvbench.methods.spec import MethodSpec, checked_space, listed_values
from mvbench.plugins.catalog import catalog
from mvbench.plugins.entries import MetricEntry
from mvbench.plugins.parameters import takes_any
from mvbench.records import Axis, Tuning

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
        return method.with_record(untuned="it has a grid" if spec.grid else "it is an oracle")
    if record.oracle:
        raise InputError(f"{spec.title} is an oracle, and so takes no search_space.")
    try:
        with method.loaded():
            whole = _whole_space(method, spec)
            fixed = {*spec.params, *record.changed}
            space = {name: axis for name, axis in whole.items() if name not in fixed}
            _check_values(method, space, spec.title)
    except InputError as error:
        raise InputError(f"The search space of {spec.title}: {error}") from None
    if not space:
        why = "its whole search space is fixed" if whole else "it has no search space"
        return method.with_record(untuned=why)
    tuning = Tuning(
        trials=n_trials,
        criterion=criterion.name,
        space=space,
        declared=spec.search_space is None and fixed & whole.keys() <= {*record.changed},
    )
    judged_by = value_digest((criterion.target, dict(criterion.params), criterion.higher_is_better))
    trial_identity = digest(record.identity, search_digest(), judged_by)
    identity = digest(trial_identity, tuning.key)
    method = method.with_record(tuning=tuning, identity=identity)
    return replace(method, search=Search(tuning, criterion, trial_identity))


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


def _check_values(method: ResolvedMethod, space: dict[str, Axis], title: str) -> None:
    for name, axis in space.items():
        for value in listed_values(axis):
            try:
                checked_estimator(method.load_target(), {**method.arguments, name: value}, title)
            except InputError as error:
                raise InputError(str(error).removeprefix(f"{title}: ")) from None
            except Exception as error:
                raise InputError(
                    f"{name}={value!r} raised {type(error).__name__}: {error}"
                ) from error
