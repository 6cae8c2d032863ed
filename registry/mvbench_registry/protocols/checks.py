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


def why_limited(dataset: Dataset) -> str:
    if len(dataset.views) == 1:
        return "the dataset has one view, and every sample must keep a view"
    already = "" if dataset.mask.all() else ", some of them absent already"
    return f"every sample must keep one of the {len(dataset.views)} views{already}"
