"""What a later command makes of the series of earlier ones."""

from collections.abc import Sequence

from mvbench.records import (
    EARLIER_DATA,
    EARLIER_METHOD,
    EARLIER_PARAMS,
    MethodRecord,
    Series,
)


def succeeding(series: Series, earlier: Series | None) -> Series:
    """The new plan, without losing what an earlier one for the same method and data holds.

    A narrower command hides no finished repeat; an edited method or dataset starts afresh.
    """
    if earlier is None or any(
        a != b for a, b in zip(series.full.cells, earlier.full.cells, strict=False)
    ):
        return series
    arms = earlier.arms | {
        name: arm
        for name, arm in series.arms.items()
        if name not in earlier.arms or arm.cells != earlier.arms[name].cells[: len(arm.cells)]
    }
    margin_moved = earlier.claims and series.claims and series.margin != earlier.margin
    was_tested = series.sequential and bool(earlier.claims) and not earlier.sequential
    update = {
        "arms": arms,
        "metrics": earlier.metrics | series.metrics,
        "claims": list(dict.fromkeys(earlier.claims + series.claims)),
        "margin": series.margin if series.claims else earlier.margin,
        "first_margin": earlier.original_margin if margin_moved else earlier.first_margin,
        "label_free": list(dict.fromkeys(earlier.label_free + series.label_free)),
        "scales": earlier.scales | series.scales,
        "same_draw_as": series.same_draw_as + earlier.same_draw_as[len(series.same_draw_as) :],
        "max_repeats": max(series.max_repeats or 0, earlier.max_repeats or 0) or None,
        "after_fixed_test": earlier.after_fixed_test or was_tested,
        "first_repeats": earlier.first_repeats,
        "diagnostics": series.diagnostics or earlier.diagnostics,
    }
    grid = series.method.grid or earlier.method.grid
    untuned = series.method.untuned or earlier.method.untuned
    return series.model_copy(update=update).with_method(grid=grid, untuned=untuned)


def reassessed(series: Series, latest: Sequence[Series], files_changed: bool = False) -> Series:
    """With the reasons why it is outdated, now that `latest` have been planned, in that order."""
    if series.method.imported or series.method.pick:  # a pick is as current as its candidates
        return series
    reasons, method = set(series.outdated), series.method
    same_dataset = [s for s in latest if s.setting.dataset_title == series.setting.dataset_title]
    if same_dataset and series.data and (data := same_dataset[-1].data):
        reasons.discard(EARLIER_DATA)
        if data.id != series.data.id:
            reasons.add(EARLIER_DATA)
    if same_name := [s for s in latest if _same_name(s.method, method)]:
        reasons &= {EARLIER_DATA, EARLIER_PARAMS}
        alike = [s.method for s in same_name if _same_definition(s.method, method)]
        if alike and alike[-1].identity != method.identity:
            reasons.add(EARLIER_METHOD)
    if here := [s.method for s in same_dataset if _same_name(s.method, method)]:
        reasons.discard(EARLIER_PARAMS)
        if not _same_definition(here[-1], method):
            reasons.add(EARLIER_PARAMS)
    codes = [s.method.code for s in latest if method.code and s.method.origin == method.origin]
    if files_changed or (codes and method.code not in codes):
        reasons.add(EARLIER_METHOD)
    return series.model_copy(update={"outdated": sorted(reasons)})


def _same_name(one: MethodRecord, other: MethodRecord) -> bool:
    """Whatever their fills, since complete data takes none."""
    return one.key == other.model_copy(update={"fill": one.fill}).key


def _same_definition(one: MethodRecord, other: MethodRecord) -> bool:
    """Under a label, the user may have changed the parameters, or the method itself."""
    known = one.origin and other.origin
    return not one.labelled or (
        one.changes == other.changes and (not known or one.origin == other.origin)
    )
