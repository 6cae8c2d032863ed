"""The rule that turns paired tests into a verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from mvbench.stats.paired import ALPHA, MIN_PAIRS, PairedTest, holm

Verdict = Literal["safe", "unsafe", "inconclusive", "undefined"]


@dataclass(frozen=True)
class Evidence:
    """A claim's tests, one for each comparison; None where a comparison cannot be run.

    `lost_runs` counts the repeats in which a comparison finished and the run itself did not.
    `doubted` rules out a safe verdict for another cause, and `void` rules out any.
    """

    tests: Sequence[PairedTest | None]
    lost_runs: int = 0
    doubted: bool = False
    void: bool = False

    @property
    def p_safe(self) -> float:
        """Safeness must be shown against every comparison."""
        if self.lost_runs or self.doubted:
            return 1.0
        return max(self._p(test, "p_safe") for test in self.tests)

    @property
    def p_unsafe(self) -> float:
        """Harm against any one comparison is enough."""
        counted = (test for test in self.tests if test and not test.negligible)
        return min((self._p(test, "p_unsafe") for test in counted), default=1.0)

    @property
    def verdict(self) -> Verdict:
        return self.decide(self.p_safe, self.p_unsafe)

    def decide(self, p_safe: float, p_unsafe: float) -> Verdict:
        if self.void:
            return "undefined"
        if p_unsafe < ALPHA:
            return "unsafe"
        if None in self.tests:
            return "undefined"
        return "safe" if p_safe < ALPHA else "inconclusive"

    @staticmethod
    def _p(test: PairedTest | None, name: str) -> float:
        return 1.0 if test is None or test.n_distinct < MIN_PAIRS else getattr(test, name)


def holm_verdicts(family: Sequence[Evidence]) -> list[Verdict]:
    """The verdicts corrected for the number of settings that could be tested."""
    tested = [i for i, evidence in enumerate(family) if evidence.verdict != "undefined"]
    p_safe = holm([family[i].p_safe for i in tested])
    p_unsafe = holm([family[i].p_unsafe for i in tested])
    verdicts = [evidence.verdict for evidence in family]
    for i, safe, unsafe in zip(tested, p_safe, p_unsafe, strict=True):
        verdicts[i] = family[i].decide(safe, unsafe)
    return verdicts
