"""Each method's mean scores over the rates, as the points of a metric."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean

from mvbench.records import COMPLETE_ONLY, EXTENDED, FULL, Series
from mvbench.reporting.figures.colours import colour, paler
from mvbench.storage.runs import Point
from mvbench.ui.views import BY_RATE


@dataclass(frozen=True)
class Curve:
    series: Series  # any one of its points
    arm: str
    points: list[Point]

    @property
    def chart(self) -> str:
        """Equal for the curves of one dataset and protocol."""
        return _chart(self.series)

    @property
    def colour(self) -> str:
        own = colour(self.series.method.number)
        return own if self.arm == FULL else paler(own)


def curves_of(all_series: list[Series]) -> list[Curve]:
    """A step must be a whole number, so it is the rate in percent."""
    lines: dict[tuple[str, str, str], dict[int, Series]] = defaultdict(dict)
    for series in all_series:
        for arm in (FULL, COMPLETE_ONLY):
            if series.setting.rate is not None and arm in series.arms and series.arms[arm].finished:
                line = lines[_chart(series), series.method.title, arm]
                line.setdefault(round(100 * series.setting.rate), series)
    return [_curve(line, arm) for (*_, arm), line in lines.items() if len(line) > 1]


def on_all_samples(series: Series, arm: str, metric: str) -> list[float]:
    """Where an arm labelled only the complete ones, its clusters are extended to the rest."""
    return series.arms[arm].values(
        metric + (EXTENDED if series.arms[arm].partial and arm != FULL else "")
    )


def _chart(series: Series) -> str:
    return series.setting.model_copy(update={"rate": None}).key


def _curve(line: dict[int, Series], arm: str) -> Curve:
    points = [
        (name + BY_RATE, fmean(values), step)
        for step, series in sorted(line.items())
        for name in series.metrics
        if (values := on_all_samples(series, arm, name))
    ]
    return Curve(line[max(line)], arm, points)
