"""The checks that a method should pass, for `mvbench check` and for a plugin's own tests.

Each check raises Failure or Skipped, or passes, perhaps with a remark.
"""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from mvbench.authoring.subject import (
    Case,
    Failure,
    Refusal,
    Subject,
    Trial,
    blobs,
    checked_labels,
    describe,
)
from mvbench.data.views import presence
from mvbench.errors import InputError, unknown
from mvbench.fitting.fit import seeded_generators
from mvbench.methods.needs import Needs
from mvbench.methods.resolving import ResolvedMethod, resolve_method
from mvbench.methods.spec import MethodSpec
from mvbench.plugins.parameters import plain

__all__ = ["check_method"]

# One good start in ten is enough: a method that fails every other start is refused once in 1,000.
N_STARTS = 10
ACCURACY = 0.9
# A sound method may use a single view, and then guesses for half of the incomplete samples.
ACCURACY_WITH_MISSING, ACCURACY_ON_INCOMPLETE = 0.8, 0.6
_GLOBAL_SEED = 982_451_653  # none of the seeds that a method is given


class Skipped(Exception):
    """The check does not apply, or waits for another to pass."""


def gives_labels(subject: Subject) -> None:
    try:
        trial = subject.fit(subject.easy)
    except Failure as failure:
        raise Failure(
            f"{failure} Make fit accept a list of float32 arrays, one a view, with samples in "
            "rows; or declare what it cannot take in `needs`."
        ) from failure.__cause__
    _ = trial.labels, trial.alternatives
    for name, curve in (getattr(trial.method, "curves_", None) or {}).items():
        if "loss" in str(name).lower() and not np.isfinite([float(v) for v in curve]).all():
            raise Failure(
                f"curves_[{name!r}] is not finite on {trial.case.description}, which fails a "
                "cell. Lower the learning rate, or guard the logarithms and divisions."
            )


def finds_clusters(subject: Subject) -> None:
    if (accuracy := _best_accuracy(subject, subject.easy)) < ACCURACY:
        raise Failure(
            f"The best of {N_STARTS} seeds put {accuracy:.0%} of the samples in the right one of "
            f"{subject.easy.description}; {ACCURACY:.0%} is needed. Check that fit uses "
            "n_clusters, trains for long enough, and leaves labels_ in the order of the rows."
        )


def copes_with_missing_views(subject: Subject) -> None:
    if (case := subject.incomplete) is None:
        raise Skipped("Its needs rule out incomplete data.")
    if _best_accuracy(subject, subject.easy) < ACCURACY:
        raise Skipped("It must find the clusters of complete data first.")
    remedy = (
        "An absent view is a row of NaN: label such a sample from the views that it has, or "
        "declare `needs = Needs(complete=True)`."
    )
    incomplete, best = ~presence(case.Xs).all(axis=1), (0.0, 0.0)
    try:
        for correct in _attempts(subject, case):
            overall, theirs = correct.mean(), correct[incomplete].mean()
            if overall >= ACCURACY_WITH_MISSING and theirs >= ACCURACY_ON_INCOMPLETE:
                return
            best = max(best, (overall, theirs))
    except Failure as failure:
        raise Failure(f"{failure} {remedy}") from failure.__cause__
    raise Failure(
        f"On {case.description}, the best of {N_STARTS} seeds was right for {best[0]:.0%} of all "
        f"samples and {best[1]:.0%} of the incomplete ones; {ACCURACY_WITH_MISSING:.0%} and "
        f"{ACCURACY_ON_INCOMPLETE:.0%} are needed. {remedy}"
    )


def ignores_row_order(subject: Subject) -> None:
    order = np.argsort(subject.easy.classes, kind="stable")
    by_class = subject.easy.take(order, f"{subject.easy.description}, sorted by class")
    shuffled, in_order = _best_accuracy(subject, subject.easy), _best_accuracy(subject, by_class)
    if max(shuffled, in_order) < ACCURACY:
        raise Skipped("It finds the clusters in neither order.")
    if min(shuffled, in_order) < ACCURACY:
        raise Failure(
            f"Accuracy is {in_order:.0%} on rows sorted by class and {shuffled:.0%} on the same "
            "rows shuffled. Draw starts and batches at random, not by position, and undo any "
            "reordering before setting labels_."
        )


def honours_seed(subject: Subject) -> str | None:
    first = subject.fit(subject.noise).labels
    again = subject.fit_afresh(subject.noise, 0).labels
    if not np.array_equal(first, again):
        raise Failure(
            f"Two fits with the same random_state differ in {(first != again).sum()} of "
            f"{len(first)} labels. Draw every random number from a generator made in fit from "
            "self.random_state, and pass it on to whatever you call."
        )
    if np.array_equal(first, subject.fit(subject.noise, 1).labels):
        return "Another seed gave the same labels. If it draws at random, a seed is hard-coded."
    return None


def leaves_input_alone(subject: Subject) -> None:
    for trial in _exercised(subject):
        if trial.altered_input:
            name = trial.altered_input[0]
            raise Failure(
                f"{name} changed the views that it was given, or their list. Work on copies: "
                "`Xs = [X.copy() for X in Xs]`, or `Xs = self.prepare(Xs)` in a Method."
            )


def leaves_global_state_alone(subject: Subject) -> None:
    # Not the first fit: that may import a library which draws numbers as it loads.
    for trial in _exercised(subject, seed=1):
        if trial.moved_generators:
            name, generator = trial.moved_generators[0]
            own = (
                "`with torch.random.fork_rng():` around `torch.manual_seed` and the work"
                if generator == "torch"
                else "a generator of your own: `np.random.default_rng(self.random_state)`"
            )
            raise Failure(f"{name} seeded or drew from the global state of {generator}. Use {own}.")


def survives_clone(subject: Subject) -> None:
    fresh, trial = subject.build(), subject.fit(subject.easy)
    if not hasattr(fresh, "get_params"):
        raise Skipped("It has no get_params, which mvbench does not need.")
    remedy = "Store each argument of __init__ unchanged under its own name, and never assign to it."
    given = {"n_clusters": 3, "random_state": 0, **subject.params}
    for when, method in (("__init__", fresh), ("fit", trial.method)):
        try:
            params = clone(method).get_params(deep=False)
        except Exception as error:
            raise Failure(f"clone raised {type(error).__name__} ({error}). {remedy}") from error
        for name in sorted(given.keys() & params.keys()):
            if plain(params[name]) != plain(given[name]):
                raise Failure(
                    f"{when} changed {name} from {given[name]!r} to {params[name]!r}. {remedy}"
                )
    if trial.returned is not trial.method:
        raise Failure("fit did not return the estimator. End it with `return self`.")


def predicts_its_labels(subject: Subject) -> None:
    if not hasattr(subject.build(), "predict"):
        raise Skipped("It has no predict.")
    for trial in _sound_trials(subject):
        if n_wrong := _disagreements(trial, np.arange(len(trial.labels)), trial.case.description):
            raise Failure(
                f"predict differs from labels_ in {n_wrong} of the rows that it was fitted on "
                f"({trial.case.description}). End fit with `self.labels_ = self.predict(Xs)`, "
                "and switch off dropout and sampling in predict."
            )
    # One class alone has other means and ranges, which shows a scaling that is fitted again.
    rows = np.flatnonzero(subject.easy.classes == 0)[::-1]
    if n_wrong := _disagreements(subject.fit(subject.easy), rows, "one class alone"):
        raise Failure(
            f"Given {len(rows)} of the training rows alone, predict differs from labels_ in "
            f"{n_wrong}. Label each row by what fit learned, whichever rows come with it; in a "
            "Method, start with `self.prepare(Xs, reset=False)`."
        )


def has_steady_risk(subject: Subject) -> None:
    if not hasattr(subject.build(), "risk"):
        raise Skipped("It has no risk.")
    trial = subject.fit(subject.easy)
    first, again = (float(trial.call("risk", trial.case.Xs)) for _ in range(2))
    if not (np.isfinite(first) and first == again):
        raise Failure(
            f"risk gave {first} and then {again} for the same samples. Return one finite number, "
            "computed in fixed batches without dropout."
        )


def declares_its_needs(subject: Subject) -> None:
    if not isinstance(declared := getattr(subject.build(), "needs", Needs()), Needs):
        raise Failure(f"needs is {declared!r}, which mvbench ignores. Use `mvbench.Needs(...)`.")
    for case, declaration in _edges(subject):
        try:
            with warnings.catch_warnings(action="ignore"):  # about our data, not the author's
                _ = subject.fit(case).labels
        except Refusal:
            continue  # in an experiment, the cell is skipped with the method's own reason
        except Failure as failure:
            raise Failure(
                f"{failure} Its needs allow such data. Handle it, raise mvbench.Unsuitable, or "
                f"declare `needs = Needs({declaration})`."
            ) from failure.__cause__


def _edges(subject: Subject) -> Iterator[tuple[Case, str]]:
    """Data at the limits of the declared needs, each with the declaration that would exclude it."""
    needs, n_views = subject.needs, len(subject.easy.Xs)
    fewest, most = max(needs.min_views, 1), min(needs.max_views or n_views + 2, n_views + 2)
    if fewest < n_views:
        yield blobs(needs, subject.images, fewest), f"min_views={n_views}"
    if most > n_views:
        yield blobs(needs, subject.images, most), f"max_views={n_views}"
    if subject.incomplete:
        yield subject.incomplete, "complete=True"
        description = f"data with {needs.min_complete} complete samples"
        yield subject.easy.hide(needs.min_complete, description), "min_complete=..."


def _attempts(subject: Subject, case: Case) -> Iterator[np.ndarray]:
    """For one seed after another, which samples are labelled correctly."""
    oracle = subject.method.record.oracle
    for seed in range(N_STARTS):
        trial = subject.fit(case, seed)
        labelings = (trial.alternatives if oracle else []) or [trial.labels]
        yield max(map(case.correct, labelings), key=np.sum)


def _best_accuracy(subject: Subject, case: Case) -> float:
    best = 0.0
    for correct in _attempts(subject, case):
        if (best := max(best, correct.mean())) >= ACCURACY:
            break
    return best


def _sound_trials(subject: Subject, seed: int = 0) -> list[Trial]:
    """Fits on complete and incomplete data. If the second fails, other checks say so."""
    trials = [subject.fit(subject.noise if seed else subject.easy, seed)]
    if subject.incomplete:
        with suppress(Failure):
            trial = subject.fit(subject.incomplete)
            _ = trial.labels
            trials.append(trial)
    return trials


def _exercised(subject: Subject, seed: int = 0) -> list[Trial]:
    """The sound trials, after a call of each function that takes views."""
    trials = _sound_trials(subject, seed)
    for trial in trials:
        for name in ("predict", "transform", "risk"):
            if hasattr(trial.method, name):
                with suppress(Failure):  # the function's own check reports it
                    trial.call(name, subject.easy.Xs if name == "risk" else trial.case.Xs)
    return trials


def _disagreements(trial: Trial, rows: np.ndarray, description: str) -> int:
    case = trial.case.take(rows, description)
    predicted = checked_labels(trial.call("predict", case.Xs), case, "The result of predict")
    return int((predicted != trial.labels[rows]).sum())


# The first must pass before the others can run.
CHECKS: dict[str, Callable[[Subject], str | None]] = {
    "labels": gives_labels,
    "clusters": finds_clusters,
    "missing-views": copes_with_missing_views,
    "row-order": ignores_row_order,
    "seed": honours_seed,
    "input": leaves_input_alone,
    "global-state": leaves_global_state_alone,
    "clone": survives_clone,
    "predict": predicts_its_labels,
    "risk": has_steady_risk,
    "needs": declares_its_needs,
}


@dataclass(frozen=True)
class Result:
    check: str
    status: Literal["passed", "failed", "skipped"]
    message: str = ""


def method_under_test(
    method: Any, params: Mapping[str, Any], tables: Mapping[str, Mapping[str, Any]]
) -> ResolvedMethod:
    """The method with its own `params`, and with those that `--set` gives it in `tables`."""
    spec = MethodSpec.checked({"name": method, "params": params})
    if unused := tables.keys() - set(spec.aliases):
        raise unknown("name in --set:", min(unused), spec.aliases)
    resolved = resolve_method(spec.with_set(tables))
    if resolved.record.fill or "n_clusters" in resolved.arguments:
        raise InputError("The checks bring their own data. Leave out n_clusters and fill.")
    return resolved


def run_checks(method: ResolvedMethod) -> Iterator[Result]:
    """The results as they arrive. The caller's global random state is left as it was."""
    with method.loaded():
        subject, blocked = Subject(method), ""
    for number, name in enumerate(CHECKS):
        result = Result(name, "skipped", blocked) if blocked else _run(name, subject)
        if number == 0 and result.status == "failed":
            blocked = f"It must pass '{name}' first."
        yield result


def _run(name: str, subject: Subject) -> Result:
    try:
        # One thread, as in an experiment: with several, sums can differ from fit to fit.
        with subject.method.loaded(), threadpool_limits(1), seeded_generators(_GLOBAL_SEED):
            return Result(name, "passed", CHECKS[name](subject) or "")
    except Skipped as reason:
        return Result(name, "skipped", str(reason))
    except Failure as failure:
        return Result(name, "failed", str(failure))
    except Exception as error:  # from an attribute or a result of a kind that no check expects
        return Result(
            name, "failed", f"{describe(error)}. Compare the method with docs/plugins.md."
        )


def check_method(method: Any, /, **params: Any) -> None:
    """Run the checks of `mvbench check`, and raise AssertionError with those that fail.

    method: a registered name, "file.py:Class", a class or an estimator.
    params: its parameters, such as a short training schedule.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line
    results = run_checks(method_under_test(method, params, {}))
    if failures := [f"{r.check}: {r.message}" for r in results if r.status == "failed"]:
        raise AssertionError("\n".join(["The method failed these checks.", *failures]))
