"""Others' results stand only beside runs on the same draws."""

from collections.abc import Iterable, Iterator

from mvbench.data.draws import method_seed
from mvbench.errors import InputError
from mvbench.records import FULL, CellPosition, Series


def positions(chosen: Iterable[Series]) -> Iterator[CellPosition]:
    """Of the repeats of their full arms that have run."""
    for series in chosen:
        for repeat, run in enumerate(series.full.runs):
            if run is not None:
                seed = method_seed(series.setting.seed, repeat)
                yield CellPosition(series, FULL, repeat, run.mask_id, run.data_id, seed)


def require_same_draws(
    imported: Iterable[Series], others: Iterable[CellPosition], remedy: str
) -> None:
    """Refuse imported rows whose digests differ from those of others in the same setting."""
    theirs = list(positions(imported))
    by_draw = {_draw(each): each for each in others if each.arm == FULL} if theirs else {}
    for position in theirs:
        other = by_draw.get(_draw(position), position)
        for what, there, here in (
            ("mask", position.mask_id, other.mask_id),
            ("data", position.data_id, other.data_id),
        ):
            if there != here:
                raise InputError(
                    f"The imported results cannot be paired with this experiment's: for "
                    f"{position.title}, the {what} has the digest {there}, but here {here}. "
                    + remedy
                )


def kept_beside(imported: Iterable[Series], present: Iterable[Series]) -> list[Series]:
    """The store's series that an import leaves in place."""
    replaced = {series.key for series in imported}
    return [series for series in present if series.key not in replaced]


def _draw(position: CellPosition) -> tuple[str, int]:
    return position.series.setting.key, position.repeat
