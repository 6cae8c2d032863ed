"""From an experiment's protocols and rates to the chains of steps that draws follow."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

from mvbench.data.draws import Step
from mvbench.errors import InputError
from mvbench.experiment.spec import Experiment
from mvbench.plugins.catalog import catalog
from mvbench.plugins.entries import ProtocolEntry
from mvbench.plugins.parameters import plain, resolve_parameters


@dataclass(frozen=True)
class Chain:
    """Protocols applied in turn. `rate` is that of the step which the experiment's rates reach."""

    name: str
    steps: tuple[Step, ...]
    rate: float | None
    params: dict[str, Any]  # those that the user set, as "protocol.parameter"


def protocol_names(experiment: Experiment) -> list[str]:
    if experiment.protocols or not experiment.rates:
        return list(dict.fromkeys(experiment.protocols))
    return [entry.name for entry in catalog().entries(ProtocolEntry) if entry.default][:1]


def resolve_chains(experiment: Experiment) -> list[Chain]:
    chains = [chain for name in protocol_names(experiment) for chain in _chains(name, experiment)]
    unused = any(experiment.rates) and not any(chain.rate in experiment.rates for chain in chains)
    if unused and not experiment._rates_inherited:
        names = ", ".join(chain.name for chain in chains)
        raise InputError(f"The protocol {names} takes no rate here. Leave the rates out.")
    return chains or [Chain("none", (), None, {})]


def _chains(text: str, experiment: Experiment) -> list[Chain]:
    entries = [catalog().get(ProtocolEntry, name.strip()) for name in text.split("+")]
    given = {entry.name: experiment.set.get(entry.name, {}) for entry in entries}
    steps = [_step(entry, dict(given[entry.name])) for entry in entries]
    name = "+".join(entry.name for entry in entries)
    params = {f"{step}.{key}": plain(value) for step in given for key, value in given[step].items()}
    rated = [position for position, step in enumerate(steps) if step.rate is not None]
    free = [position for position in rated if "rate" not in given[entries[position].name]]
    if not free:
        return [Chain(name, tuple(steps), steps[rated[-1]].rate if rated else None, params)]
    chains, last = [], free[-1]
    for rate in tuple(dict.fromkeys(experiment.rates)) or (steps[last].rate,):
        steps[last] = Step(entries[last], rate, steps[last].params)
        chains.append(Chain(name, tuple(steps), rate, params))
    return chains


def _step(entry: ProtocolEntry, given: dict[str, Any]) -> Step:
    rate = None if entry.rate is None else given.pop("rate", entry.rate)
    if entry.rate is not None and not (isinstance(rate, Real) and 0 <= float(rate) <= 1):
        raise InputError(f"The rate of {entry.name} must be from 0 to 1, not {rate!r}.")
    try:
        target = entry.resolve()
    except Exception as error:
        raise InputError(f"The protocol '{entry.name}' did not load: {error!r}") from error
    params = resolve_parameters(
        target, {**entry.params, **given}, entry.name, positional=3, supplied={"repeat"}
    )
    return Step(entry, None if rate is None else float(rate), params)
