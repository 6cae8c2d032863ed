"""Putting others' results into a store, marked, and only beside runs on the same draws."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from mvbench.data.draws import method_seed
from mvbench.errors import InputError
from mvbench.fitting.cell import Outcome
from mvbench.records import FULL, CellPosition, Results, Series

if TYPE_CHECKING:  # planning uses this module, and must not wait for MLflow
    from mvbench.storage.store import Store


def marked(contents: Results) -> Results:
    return Results(contents.name, [_marked(series) for series in contents.series], contents.runs)


def _marked(series: Series) -> Series:
    method = series.method.model_copy(update={"imported": True})
    return series.model_copy(update={"method": method, "outdated_at_export": series.outdated})


def places(contents: Results, chosen: Iterable[Series]) -> Iterator[tuple[str, CellPosition]]:
    """The cells that have run, those of a full arm first."""
    arms = [(series, arm) for series in chosen for arm in series.arms]
    for series, arm in sorted(arms, key=lambda pair: pair[1] != FULL):
        for repeat, cell in enumerate(series.arms[arm].cells):
            if run := contents.runs.get(cell):
                seed = method_seed(series.setting.seed, repeat)
                yield cell, CellPosition(series, arm, repeat, run.mask_id, run.data_id, seed)


def require_same_draws(imported: Results, others: Iterable[CellPosition], remedy: str) -> None:
    """Refuse imported rows whose digests differ from those of others in the same setting."""
    by_draw = {_draw(place): place for place in others if place.arm == FULL}
    for _, place in places(imported, [s for s in imported.series if s.method.imported]):
        other = by_draw.get(_draw(place)) if place.arm == FULL else None
        for what, field in (("mask", "mask_id"), ("data", "data_id")) if other else ():
            theirs, ours = getattr(place, field), getattr(other, field)
            if theirs != ours:
                raise InputError(
                    f"The imported results cannot be paired with this experiment's: for "
                    f"{place.title}, the {what} has the digest {theirs}, but here {ours}. {remedy}"
                )


def _draw(place: CellPosition) -> tuple[str, int]:
    return place.series.setting.key, place.repeat


def record_imported(imported: Results, store: "Store", present: Results) -> int:
    """Record the runs that are not `present` yet, and return their number."""
    known = set(present.runs)
    for cell, place in places(imported, imported.series):
        if cell not in known:
            run = imported.runs[cell]
            outcome = Outcome(
                run.status, run.reason, scores=run.scores, oracle_choice=run.oracle_choice
            )
            store.record(cell, place, outcome, run.environment)
            known.add(cell)
    return len(known) - len(present.runs)


def kept_beside(imported: Sequence[Series], present: Results) -> list[Series]:
    """The store's series that an import leaves in place."""
    replaced = {series.key for series in imported}
    return [series for series in present.series if series.key not in replaced]
