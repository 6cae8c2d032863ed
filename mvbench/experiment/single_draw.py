"""One cell's data, outside any experiment."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from mvbench.data import draws
from mvbench.data.dataset import Dataset
from mvbench.data.views import filled
from mvbench.errors import InputError, unknown
from mvbench.experiment.protocols import protocol_names, resolve_chains
from mvbench.experiment.settings import load_datasets, view_selections
from mvbench.experiment.spec import Experiment


def draw(
    dataset: Dataset | str | os.PathLike[str],
    *,
    rate: float | None = None,
    repeat: int = 0,
    seed: int = 0,
    protocol: str | None = None,
    views: int | Sequence[str] | None = None,
    holdout: float = 0.0,
    fill: str | None = None,
    complete_only: bool = False,
    set: Mapping[str, Mapping[str, Any]] | None = None,
) -> Dataset:
    """The samples that a cell's method learns from, masked and in its order, with their labels.

    The keywords are those of `run`, each with one value. The last of the `notes` gives the
    method's `random_state`.
    """
    if isinstance(repeat, bool) or not hasattr(repeat, "__index__") or repeat < 0:
        raise InputError(f"repeat must be a whole number from 0, not {repeat!r}.")
    single = {"datasets": dataset, "rates": rate, "protocols": protocol, "views": views}
    keys = {key: [value] for key, value in single.items() if value is not None}
    # No draw depends on the clusters, which data without labels would be asked for.
    rest = {"seed": seed, "holdout": holdout, "fill": fill, "set": set or {}, "clusters": 2}
    experiment = Experiment.checked(keys | rest)
    settable = [*experiment.names_in_use(), *protocol_names(experiment)]
    if unused := experiment.set.keys() - settable:
        raise unknown("name in set:", min(unused), settable)
    (chain,), ((loaded,), _) = resolve_chains(experiment), load_datasets(experiment, None)
    (names,) = view_selections(loaded, experiment)
    spec = draws.DrawSpec(names, chain.steps, experiment.holdout, experiment.seed, int(repeat))
    drawn = draws.draw(loaded.dataset, spec)
    if not (rows := drawn.training(complete_only)).any():
        raise InputError("No sample of this draw is left to learn from.")
    data, state = drawn.dataset, draws.method_seed(spec.seed, spec.repeat)
    given = dict(zip(data.views, filled(data.Xs, fill, rows), strict=True))
    notes = (*data.notes, f"In this cell, the method's random_state is {state}.")
    return replace(data, views=given, notes=notes).take(rows)
