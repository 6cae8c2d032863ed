"""Two arms on the same draws, repeat by repeat: a run and its comparison, or two methods.

How each method stands among the others in a setting.

One method against each of the others, paired by mask.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Any, Literal

from mvbench.analysis.partitions import incomplete_share, n_labelled
from mvbench.analysis.rows import identifying_fields
from mvbench.analysis.scores import (
    GRID_POINT,
    Score,
    SettingScores,
    doubts,
    same_draws,
    scores_of,
    split_score,
    unit_of,
)
from mvbench.errors import InputError
from mvbench.records import EXTENDED, Results, Series
from mvbench.stats.paired import ALPHA, MIN_PAIRS, PairedTest, holm, p_different, paired_test

NEGLIGIBLE_SAMPLES = 2


@dataclass
class PairedComparison:
    ours: Score
    theirs: Score
    margin: float = 0
    undefined: str = ""  # why the two cannot be paired
    sequential: bool = False
    p_holm: float | None = None  # of `p`, within a family of comparisons

    @property
    def against(self) -> str:
        return self.theirs.variant

    @property
    def extended(self) -> bool:
        """Whether the harness, and not the method, labelled their incomplete samples."""
        return split_score(self.theirs.series, self.theirs.metric)[1] == EXTENDED

    @cached_property
    def repeats(self) -> list[int]:
        return (
            [] if self.undefined else [r for r in self.ours.by_repeat if r in self.theirs.by_repeat]
        )

    @cached_property
    def differences(self) -> list[float]:
        """Positive where ours is better."""
        return self.ours.lead_over(self.theirs, self.repeats)

    @property
    def means(self) -> tuple[float | None, float | None]:
        """Ours and theirs, over the pairs."""
        if not self.repeats:
            return None, None
        ours, theirs = (
            fmean(s.by_repeat[r] for r in self.repeats) for s in (self.ours, self.theirs)
        )
        return ours, theirs

    @cached_property
    def n_distinct(self) -> int:
        """Repeats with the same data and mask, in which both sides score the same, count once."""
        return len({(self.ours.outcome(r), self.theirs.outcome(r)) for r in self.repeats})

    @cached_property
    def negligible(self) -> bool:
        """Whether, by the headline metric, the two differ in a sample or two on average."""
        series = self.ours.series
        headline, (metric, suffix) = (
            next(iter(series.metrics)),
            split_score(series, self.ours.metric),
        )
        counts_samples = headline not in series.label_free and unit_of(series, headline).share
        if not counts_samples or metric not in series.metrics or metric in series.label_free:
            return False
        theirs = headline + split_score(self.theirs.series, self.theirs.metric)[1]
        gaps = []
        for repeat in self.repeats:
            run, other = self.ours.run(repeat), self.theirs.run(repeat)
            n, scores = n_labelled(series, run, suffix), (run.scores, other.scores)
            if n and headline + suffix in scores[0] and theirs in scores[1]:
                gaps.append(n * abs(scores[0][headline + suffix] - scores[1][theirs]))
        return bool(gaps) and round(fmean(gaps), 6) <= NEGLIGIBLE_SAMPLES

    @cached_property
    def test(self) -> PairedTest:
        test = paired_test(self.differences, self.margin, self.n_distinct, self.sequential)
        return replace(test, negligible=self.negligible)

    @cached_property
    def p(self) -> float | None:
        """Two-sided, against no difference."""
        return p_different(self.differences, self.n_distinct)

    @cached_property
    def lost_runs(self) -> int:
        return self.ours.n_lost_beside(self.theirs)

    @property
    def weaknesses(self) -> list[str]:
        """Why the pairs are less evidence than they seem."""
        n, notes = len(self.repeats), []
        if self.n_distinct == 1 < n:
            notes.append(f"the {n} repeats are identical, so they are one observation")
        elif self.n_distinct < n:
            notes.append(f"some repeats are identical: the {n} are {self.n_distinct} observations")
        if self.negligible and any(self.differences) and self.n_distinct >= min(n, MIN_PAIRS):
            notes.append("the two differ by a sample or two, which shows neither harm nor gain")
        return notes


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


Outcome = Literal["better", "worse", "inconclusive", "undefined"]

REFUSED = "not paired: the two ran on different data or masks; run them again together"
_FAMILIES = "its Holm correction is over one setting's methods, and compare's over all settings"


def outcome(pair: PairedComparison) -> Outcome:
    if not pair.test.n_pairs:
        return "undefined"
    is_weak = pair.n_distinct < MIN_PAIRS or pair.negligible
    if is_weak or pair.p_holm is None or pair.p_holm >= ALPHA:
        return "inconclusive"
    ahead = (pair.test.mean_diff or 0) > 0
    # The repeats that a method survived are no fair sample of it.
    if pair.lost_runs if ahead else pair.theirs.n_lost_beside(pair.ours):
        return "inconclusive"
    return "better" if ahead else "worse"


def note(pair: PairedComparison) -> str:
    notes = [pair.undefined] if pair.undefined else []
    for score in (pair.ours, pair.theirs):
        caveats = doubts(score.series, score.arm)
        caveats += [GRID_POINT] if score.method.is_grid_point else []
        if caveats := caveats if score.whole else score.notes:
            notes.append(f"{score.method.title}: {', '.join(caveats)}")
    if 0 < pair.test.n_pairs < MIN_PAIRS:
        notes.append(f"a verdict needs at least {MIN_PAIRS} pairs")
    return "; ".join([*notes, *pair.weaknesses, *_beside_the_report(pair)])


def _beside_the_report(pair: PairedComparison) -> list[str]:
    """Why the report's marks say something else about these two, if they do."""
    standings, verdict = (pair.ours.standing, pair.theirs.standing), outcome(pair)
    if "best" not in standings or "unranked" in standings:
        return []
    notes, ours_is_best = [], standings[0] == "best"
    if verdict == ("worse" if ours_is_best else "better") or (
        standings == ("best", "best") and verdict == "better"
    ):
        notes.append(
            "report ranks by the printed means, each over its own repeats, and this test is on "
            "the repeats that both have"
        )
    elif "worse" in standings and verdict == "inconclusive":
        notes.append(f"report shows a difference here, as {_FAMILIES}")
    elif "tied" in standings and verdict in ("better", "worse"):
        notes.append(f"report shows no difference here, as {_FAMILIES}")
    return notes


def titles_of(results: Results, method: str) -> list[str]:
    """The titles under which the method appears: several, where only some settings need a fill."""
    named = [series for series in results.series if series.method.name == method]
    named = [series for series in named if not series.method.imported] or named
    named = [s for s in named if not (s.method.tuning and s.method.oracle)] or named
    one_each = len({series.setting.key for series in named}) == len(named)
    kinds = [
        (m.per_dataset, m.shared if m.per_dataset else m.changes, m.tuning and m.tuning.key)
        for m in (series.method for series in named)
    ]
    if named and one_each and all(kind == kinds[0] for kind in kinds):
        return list(dict.fromkeys(series.method.title for series in named))
    titles = dict.fromkeys(series.method.title for series in results.series)
    if method in titles:
        return [method]
    if marked := [s for s in results.series if s.with_method(differs_in="").method.title == method]:
        return list(dict.fromkeys(series.method.title for series in marked))
    choices = ", ".join(dict.fromkeys(f"'{s.method.title}'" for s in named or results.series))
    problem = "has several settings of" if named else "has no method"
    raise InputError(f"The experiment {problem} '{method}'. Give --method one of: {choices}.")


def against_rivals(
    fields: Sequence[SettingScores], titles: Sequence[str]
) -> list[PairedComparison]:
    """Holm's correction is over all of them: every rival, in every setting."""
    found = [
        _pair(ours, theirs)
        for scores in fields
        for ours in scores
        if ours.method.title in titles
        for theirs in scores
        if theirs is not ours
    ]
    tested = [pair for pair in found if pair.p is not None]
    for pair, p in zip(tested, holm([pair.p or 0.0 for pair in tested]), strict=True):
        pair.p_holm = p
    return found


def pair_rows(found: Sequence[PairedComparison]) -> list[dict[str, Any]]:
    figures = ("n_pairs", "mean_diff", "ci_low", "ci_high", "wins", "ties", "losses")
    return [
        {
            **identifying_fields(pair.ours.series),
            "against": pair.theirs.method.title,
            "against_oracle": pair.theirs.method.oracle,
            "metric": pair.ours.metric,
            **{name: getattr(pair.test, name) for name in figures},
            "p": pair.p,
            "p_holm": pair.p_holm,
            "verdict": outcome(pair),
            "note": note(pair),
            **dict(zip(("mean", "mean_against"), pair.means, strict=True)),
            "n_distinct": pair.n_distinct,
            "missing_samples": incomplete_share(pair.ours.series),
        }
        for pair in found
    ]


def _pair(ours: Score, theirs: Score) -> PairedComparison:
    if not same_draws([ours, theirs]):
        return PairedComparison(ours, theirs, undefined=REFUSED)
    if ours.partial != theirs.partial:
        advice = f"{next(iter(ours.series.metrics))}_complete"
        why = f"not paired: the two were scored on different samples; try --metric {advice}"
        return PairedComparison(ours, theirs, undefined=why)
    return PairedComparison(ours, theirs)
