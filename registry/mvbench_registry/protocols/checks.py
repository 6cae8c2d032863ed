"""Refusals that the protocols share."""

from mvbench import Dataset, InputError
from mvbench_registry.protocols.draws import share_of


def count_within(total: int, rate: float, most: int, reason: str) -> int:
    """floor(total * rate), or a refusal that names the largest rate if that exceeds `most`."""
    count = share_of(total, rate)
    if count > most or (rate > 0 and most == 0):
        largest = most * 10_000 // total / 10_000  # rounded down, so that it is itself possible
        raise InputError(
            f"A rate of {rate:g} is impossible: {reason}. The largest possible rate is {largest:g}."
        )
    return count


def why_limited(dataset: Dataset, *, complete_only: bool = False) -> str:
    if len(dataset.views) == 1:
        return "the dataset has one view, and every sample must keep a view"
    if complete_only and not dataset.mask.all():
        n_complete = dataset.mask.all(axis=1).sum()
        return f"only the {n_complete} complete samples can lose views, and each must keep one"
    already = "" if dataset.mask.all() else ", some of them absent already"
    return f"every sample must keep one of the {len(dataset.views)} views{already}"


def find_view(dataset: Dataset, view: str | int | None, default: int) -> str:
    """The name of the view given by name or by number from 1; None is the one at `default`."""
    names = list(dataset.views)
    if view is None:
        return names[default]
    if str(view) in names:
        return str(view)
    for number, name in enumerate(names, 1):
        if str(view) == str(number):
            return name
    raise InputError(
        f"There is no view {view!r}. Choose from {', '.join(names)}, "
        f"or give a number from 1 to {len(names)}."
    )
