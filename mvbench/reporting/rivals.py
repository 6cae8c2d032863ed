"""One method against each of the others, paired by mask."""

from collections.abc import Sequence
from typing import Any, Literal

from mvbench.errors import InputError
from mvbench.records import Results
from mvbench.reporting.arms import identifying_fields
from mvbench.reporting.means import doubts
from mvbench.reporting.pairs import PairedComparison
from mvbench.reporting.samples import incomplete_share
from mvbench.reporting.scores import GRID_POINT, Score, SettingScores, same_draws
from mvbench.stats.paired import ALPHA, MIN_PAIRS, holm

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
        _paired(ours, theirs)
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


def _paired(ours: Score, theirs: Score) -> PairedComparison:
    if not same_draws([ours, theirs]):
        return PairedComparison(ours, theirs, undefined=REFUSED)
    if ours.partial != theirs.partial:
        advice = f"{next(iter(ours.series.metrics))}_complete"
        why = f"not paired: the two were scored on different samples; try --metric {advice}"
        return PairedComparison(ours, theirs, undefined=why)
    return PairedComparison(ours, theirs)
