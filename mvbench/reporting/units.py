"""How a metric's values are written: a share in percent, anything else as it is."""

from dataclasses import dataclass

from mvbench.records import EXTENDED, Scale, Series

RISK = "risk"
SAMPLE_SETS = {"_complete": "complete", "_incomplete": "incomplete", "_held_out": "held-out"}


@dataclass(frozen=True)
class Unit:
    share: bool

    @property
    def factor(self) -> int:
        return 100 if self.share else 1

    def figure(self, value: float | None, *, signed: bool = False) -> str:
        if value is None:
            return "-"
        sign = "+" if signed else ""
        if self.share:
            return f"{round(100 * value, 2) + 0.0:{sign}.2f}"
        value = round(value, 12) + 0.0
        return f"{value:{sign}.2g}" if 0 < abs(value) < 0.01 else f"{value:{sign}.3f}"

    def change(self, value: float | None) -> str:
        return self.figure(value, signed=True)

    def mean_and_std(self, mean: float | None, std: float | None) -> str:
        if std is None:
            return self.figure(mean)
        like_the_mean = not self.share and abs(mean or 0) >= 0.01
        return f"{self.figure(mean)} ± {f'{std:.3f}' if like_the_mean else self.figure(std)}"

    def amount(self, value: float) -> str:
        """Such as a margin: `1 point`, or `0.01`."""
        if not self.share:
            return f"{value:g}"
        return "1 point" if 100 * value == 1 else f"{100 * value:g} points"

    def axis(self, name: str, word: str = "%") -> str:
        return f"{name} ({word})" if self.share else name


PERCENT, AS_IT_IS = Unit(True), Unit(False)


def split_score(series: Series, name: str) -> tuple[str, str]:
    """The metric, and the suffix of the set of samples."""
    suffixes = (s for s in (*SAMPLE_SETS, EXTENDED) if name.endswith(s))
    suffix = "" if name in series.metrics else next(suffixes, "")
    return name.removesuffix(suffix), suffix


def unit_of(series: Series, name: str) -> Unit:
    metric = split_score(series, name)[0]
    is_plain = metric == RISK or series.scales.get(metric, Scale()).share is False
    return AS_IT_IS if is_plain else PERCENT


def units_in_words(units: dict[str, Unit]) -> str:
    """`in percent`, with the exceptions."""
    plain = [name for name, unit in units.items() if not unit.share]
    if len(plain) == len(units):
        return "in their own units"
    return f"in percent, but {', '.join(plain)} unscaled" if plain else "in percent"
