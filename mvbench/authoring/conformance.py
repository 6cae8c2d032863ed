"""Running every check on a method, named as for `mvbench run`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from threadpoolctl import threadpool_limits

from mvbench.authoring.checks import CHECKS, Skipped
from mvbench.authoring.subject import Failure, Subject, describe
from mvbench.errors import InputError, unknown
from mvbench.methods.generators import seeded_generators
from mvbench.methods.resolving import ResolvedMethod, resolve_method
from mvbench.methods.spec import MethodSpec

_GLOBAL_SEED = 982_451_653  # none of the seeds that a method is given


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
