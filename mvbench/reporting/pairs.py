"""Two arms on the same draws, repeat by repeat: a run and its comparison, or two methods."""

from dataclasses import dataclass
from functools import cached_property

from mvbench.reporting.scores import Score
from mvbench.stats.paired import PairedTest, p_different, paired_test


@dataclass
class PairedComparison:
    ours: Score
    theirs: Score
    margin: float = 0
    undefined: str = ""  # why the two cannot be paired
    p_holm: float | None = None  # of `p`, within a family of comparisons

    @property
    def against(self) -> str:
        return self.theirs.variant

    @cached_property
    def differences(self) -> list[float]:
        """Positive where ours is better."""
        shared = [repeat for repeat in self.ours.by_repeat if repeat in self.theirs.by_repeat]
        return [] if self.undefined else self.ours.lead_over(self.theirs, shared)

    @cached_property
    def test(self) -> PairedTest:
        return paired_test(self.differences, self.margin)

    @cached_property
    def p(self) -> float | None:
        """Two-sided, against no difference."""
        return p_different(self.differences)

    @cached_property
    def lost_runs(self) -> int:
        return self.ours.n_lost_beside(self.theirs)
