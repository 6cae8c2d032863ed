"""One method against each of the others, paired by mask."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from mvbench.errors import InputError
from mvbench.records import Results
from mvbench.reporting.arms import identifying_fields
from mvbench.reporting.scores import Score, SettingScores, same_draws
from mvbench.stats.paired import ALPHA, MIN_PAIRS, PairedTest, holm, p_different, paired_test

Outcome = Literal["better", "worse", "inconclusive", "undefined"]

REFUSED = "not paired: the two ran on different data or masks; run them again together"


@dataclass
class Duel:
    ours: Score
    theirs: Score
    test: PairedTest
    p: float | None = None
    p_holm: float | None = None
    refusal: str = ""

    @property
    def verdict(self) -> Outcome:
        if not self.test.n_pairs:
            return "undefined"
        if self.test.n_pairs < MIN_PAIRS or self.p_holm is None or self.p_holm >= ALPHA:
            return "inconclusive"
        ahead = (self.test.mean_diff or 0) > 0
        # The repeats that a method survived are no fair sample of it.
        if _lost_runs(self.ours, self.theirs) if ahead else _lost_runs(self.theirs, self.ours):
            return "inconclusive"
        return "better" if ahead else "worse"

    @property
    def note(self) -> str:
        notes = [self.refusal] * bool(self.refusal)
        for score in (self.ours, self.theirs):
            if not score.whole:
                notes.append(f"{score.method.title}: {', '.join(score.notes)}")
        if 0 < self.test.n_pairs < MIN_PAIRS:
            notes.append(f"a verdict needs at least {MIN_PAIRS} pairs")
        return "; ".join(notes)


def titles_of(contents: Results, method: str) -> list[str]:
    """The titles under which the method appears: several, where only some settings need a fill."""
    named = [series for series in contents.series if series.method.name == method]
    named = [series for series in named if not series.method.imported] or named
    one_each = len({series.setting.key for series in named}) == len(named)
    if named and one_each and all(s.method.changes == named[0].method.changes for s in named):
        return list(dict.fromkeys(series.method.title for series in named))
    titles = dict.fromkeys(series.method.title for series in contents.series)
    if method in titles:
        return [method]
    choices = ", ".join(dict.fromkeys(f"'{s.method.title}'" for s in named or contents.series))
    problem = "has several settings of" if named else "has no method"
    raise InputError(f"The experiment {problem} '{method}'. Give --method one of: {choices}.")


def duels(fields: Sequence[SettingScores], titles: Sequence[str]) -> list[Duel]:
    """Holm's correction is over all of them: every rival, in every setting."""
    found = [
        _duel(ours, theirs)
        for scores in fields
        for ours in scores
        if ours.method.title in titles
        for theirs in scores
        if theirs is not ours
    ]
    tested = [duel for duel in found if duel.p is not None]
    for duel, p in zip(tested, holm([duel.p or 0.0 for duel in tested]), strict=True):
        duel.p_holm = p
    return found


def duel_rows(found: Sequence[Duel]) -> list[dict[str, Any]]:
    figures = ("n_pairs", "mean_diff", "ci_low", "ci_high", "wins", "ties", "losses")
    return [
        {
            **identifying_fields(duel.ours.arm.series),
            "against": duel.theirs.method.title,
            "against_oracle": duel.theirs.method.oracle,
            "metric": duel.ours.metric,
            **{name: getattr(duel.test, name) for name in figures},
            "p": duel.p,
            "p_holm": duel.p_holm,
            "verdict": duel.verdict,
            "note": duel.note,
        }
        for duel in found
    ]


def _duel(ours: Score, theirs: Score) -> Duel:
    if not same_draws([ours, theirs]):
        return Duel(ours, theirs, PairedTest(0), refusal=REFUSED)
    if ours.partial != theirs.partial:
        advice = f"{next(iter(ours.arm.series.metrics))}_complete"
        refusal = f"not paired: the two were scored on different samples; try --metric {advice}"
        return Duel(ours, theirs, PairedTest(0), refusal=refusal)
    differences = ours.lead_over(theirs, [r for r in ours.by_repeat if r in theirs.by_repeat])
    return Duel(ours, theirs, paired_test(differences, 0), p_different(differences))


def _lost_runs(score: Score, other: Score) -> bool:
    """Whether a run ended without a score in a repeat in which the other method has one."""
    return any(
        run is not None and repeat not in score.by_repeat and repeat in other.by_repeat
        for repeat, run in enumerate(score.arm.runs)
    )
