"""How each method stands among the others in a setting."""

from collections import defaultdict
from collections.abc import Sequence

from mvbench.records import Results, Series
from mvbench.reporting.pairs import PairedComparison
from mvbench.reporting.scores import Score, SettingScores, same_draws, scores_of
from mvbench.stats.paired import ALPHA, MIN_PAIRS, holm

_UNPAIRED = "the methods in this setting ran on different data or masks; run them again together"


def scores_by_setting(results: Results, metrics: Sequence[str]) -> dict[str, list[SettingScores]]:
    """For each metric, the settings that score it, with the standings decided."""
    by_setting: dict[str, list[Series]] = defaultdict(list)
    for series in results.series:
        by_setting[series.setting.key].append(series)
    found: dict[str, list[SettingScores]] = {metric: [] for metric in metrics}
    for metric in metrics:
        for methods in by_setting.values():
            if scores := scores_of(methods, metric):
                _decide_standings(scores)
                found[metric].append(scores)
    return found


def _decide_standings(scores: SettingScores) -> None:
    """Only fair, whole means compete."""
    scored = [score for score in scores if score.by_repeat]
    if not same_draws(scored):
        for score in scored:
            score.notes.append(f"not ranked: {_UNPAIRED}")
        return
    ranked = [score for score in scored if score.rankable]
    if not ranked or len(scored) < 2:
        return
    if max(len(score.by_repeat) for score in ranked) >= MIN_PAIRS:
        # One slow method with two repeats must not cost all the others their tests.
        for score in (each for each in ranked if len(each.by_repeat) < MIN_PAIRS):
            score.notes.append(f"{_basis(score)}, too few to rank")
        ranked = [score for score in ranked if len(score.by_repeat) >= MIN_PAIRS]
    _place(ranked)
    _test_against_the_best(ranked)


def _place(ranked: SettingScores) -> None:
    """By the means as they are printed, so that equal figures get equal marks."""
    printed = [score.sign * float(score.unit.figure(score.mean)) for score in ranked]
    order = sorted(set(printed), reverse=True)
    most_repeats = max(len(score.by_repeat) for score in ranked)
    for score, mean in zip(ranked, printed, strict=True):
        score.place = order.index(mean) + 1
        score.standing = "best" if score.place == 1 else "untested"
        if len(score.by_repeat) < most_repeats:
            score.notes.append(_basis(score))


def _test_against_the_best(ranked: SettingScores) -> None:
    """Each pair on the repeats that both have, with Holm's correction."""
    best = max(ranked, key=lambda score: score.sign * (score.mean or 0))
    pairs = [PairedComparison(best, score) for score in ranked if score.standing != "best"]
    for pair in pairs:
        if pair.n_distinct < MIN_PAIRS <= len(pair.repeats):
            pair.theirs.notes.append(f"not tested against the best: {pair.weaknesses[0]}")
    pairs = [pair for pair in pairs if pair.n_distinct >= MIN_PAIRS]
    for pair, p in zip(pairs, holm([pair.p or 0.0 for pair in pairs]), strict=True):
        is_worse = p < ALPHA and sum(pair.differences) > 0 and not pair.negligible
        pair.theirs.standing = "worse" if is_worse else "tied"


def _basis(score: Score) -> str:
    n = len(score.by_repeat)
    return "one repeat" if n == 1 else f"mean of {n} repeats"
