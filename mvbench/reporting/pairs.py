"""Two arms on the same draws, repeat by repeat: a run and its comparison, or two methods."""

from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean

from mvbench.records import EXTENDED
from mvbench.reporting.samples import n_labelled
from mvbench.reporting.scores import Score
from mvbench.reporting.units import split_score, unit_of
from mvbench.stats.paired import MIN_PAIRS, PairedTest, p_different, paired_test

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
