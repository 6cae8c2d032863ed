"""Running every check on a method, named as for `mvbench run`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from threadpoolctl import threadpool_limits

from mvbench.authoring.checks import CHECKS, Skipped
from mvbench.authoring.subject import Failure, Subject, borrowed_generators, describe
from mvbench.errors import InputError, unknown
from mvbench.experiment.methods import resolve_method
from mvbench.experiment.spec import validated
from mvbench.fitting.contender import Contender


@dataclass(frozen=True)
class Result:
    check: str
    status: Literal["passed", "failed", "skipped"]
    message: str = ""


def contender_for(
    method: Any, params: Mapping[str, Any], tables: Mapping[str, Mapping[str, Any]]
) -> Contender:
    """The method with its own `params`, and with those that `--set` gives it in `tables`."""
    experiment = validated({"methods": [{"name": method, "params": params}], "set": tables})
    for name in tables.keys() - experiment.names_in_use():
        raise unknown("name in --set:", name, experiment.names_in_use())
    contender = resolve_method(experiment.methods[0], experiment).contender
    if contender.fill or "n_clusters" in contender.params:
        raise InputError("The checks bring their own data. Leave out n_clusters and fill.")
    return contender


def run_checks(contender: Contender) -> Iterator[Result]:
    """The results as they arrive. The caller's global random state is left as it was."""
    subject, blocked = Subject(contender), ""
    for number, name in enumerate(CHECKS):
        result = Result(name, "skipped", blocked) if blocked else _run(name, subject)
        if number == 0 and result.status == "failed":
            blocked = f"It must pass '{name}' first."
        yield result


def _run(name: str, subject: Subject) -> Result:
    try:
        # One thread, as in an experiment: with several, sums can differ from fit to fit.
        with threadpool_limits(1), borrowed_generators():
            return Result(name, "passed", CHECKS[name](subject) or "")
    except Skipped as reason:
        return Result(name, "skipped", str(reason))
    except Failure as failure:
        return Result(name, "failed", str(failure))
    except Exception as error:  # from an attribute or a result of a kind that no check expects
        return Result(
            name, "failed", f"{describe(error)}. Compare the method with docs/plugins.md."
        )
