"""Adding repeats, in rounds, to the rows whose verdict is still open."""

import math
from collections.abc import Iterator

from mvbench.analysis.rows import as_shown
from mvbench.analysis.safeness import safeness_tests
from mvbench.experiment.plan import Plan, with_repeats
from mvbench.records import Results, Series
from mvbench.stats.paired import MIN_PAIRS
from mvbench.storage.store import Store

GROWTH = 1.25  # each round reads the store and starts workers, so rounds grow with the repeats


def next_count(repeats: int, most: int) -> int:
    return min(most, max(MIN_PAIRS, math.ceil(GROWTH * repeats)))


def further_rounds(plan: Plan, store: Store) -> Iterator[Plan]:
    """Each plan must have been executed before the next one is asked for."""
    most = plan.experiment.max_repeats
    done = {s.key: plan.experiment.repeats for s in plan.series if not s.method.pick}
    keys = {series.key for series in plan.series}
    while most is not None:
        series = [each for each in as_shown(store.read()).series if each.key in keys]
        if not (wanted := _wanted(series, plan, done, most)):
            return
        plan = with_repeats(plan, wanted)
        done |= wanted
        yield plan


def _wanted(planned: list[Series], plan: Plan, done: dict[str, int], most: int) -> dict[str, int]:
    """The repeats of each series that needs more. One with a failed cell gets none."""
    sound = {s.key: s for s in planned if s.key in done and _has_settled(s, done[s.key])}
    # An earlier command may have got further, or have been stopped within a round.
    counts = {key: min(series.repeats, most) for key, series in sound.items()}
    if all(count <= done[key] for key, count in counts.items()):
        for tested in safeness_tests(Results("", planned)):
            is_open = tested.more_repeats_may_decide if tested.headline else tested.heads_for_harm
            if is_open and tested.claim in plan.claims:
                count = next_count(tested.series.repeats, most)
                for key in sound.keys() & (tested.series.candidates or [tested.series.key]):
                    counts[key] = max(counts[key], count)
    return {key: count for key, count in counts.items() if count > done[key]}


def _has_settled(series: Series, repeats: int) -> bool:
    runs = (run for arm in series.arms.values() for run in arm.runs[:repeats])
    return all(run is None or run.settled for run in runs)
