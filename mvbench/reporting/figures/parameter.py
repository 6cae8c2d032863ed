"""A score against the one parameter that a grid varies."""

from statistics import fmean
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from mvbench.analysis.scores import unit_of
from mvbench.plugins.parameters import as_text
from mvbench.reporting.document import Drawing
from mvbench.reporting.figures.style import literal, look, new_figure, styled
from mvbench.reporting.grids import ParameterGrid
from mvbench.stats.paired import mean_interval

_LEAST_RANGE = 0.05  # on a narrower axis, a flat response would look sensitive
_LOGARITHMIC_FROM = 20  # the ratio of the largest value to the smallest
_MOST_TICKS = 8


@styled()
def parameter_curve(grid: ParameterGrid, metric: str) -> Drawing:
    ((name, ticks),) = grid.axes.items()
    points = sorted(grid.points, key=lambda series: ticks.index(as_text(series.method.grid[name])))
    first, (figure, (axes,)) = points[0], new_figure()
    default = next((series for series in points if not series.method.is_grid_point), first)
    unit, style = unit_of(first, metric), look(default.method.number)
    xs = _places(axes, [series.method.grid[name] for series in points])
    scores = [[unit.factor * value for value in series.full.values(metric)] for series in points]
    means = [fmean(values) if values else float("nan") for values in scores]
    axes.plot(xs, means, **style)
    for x, mean, values, series in zip(xs, means, scores, points, strict=True):
        if interval := mean_interval(values):
            axes.plot([x, x], interval, color=style["color"], linewidth=0.7)
        if len(values) < series.repeats:
            axes.plot(x, mean, markerfacecolor="white", **style)
    low, high = axes.get_ylim()
    margin = max(unit.factor * _LEAST_RANGE - (high - low), 0) / 2
    axes.set_ylim(low - margin, high + margin)
    axes.set(title=literal(grid.title, 44), xlabel=literal(name), ylabel=literal(unit.axis(metric)))
    axes.grid(axis="y")
    caption = f"{metric} against {name} for {grid.title}. Bars are 95% intervals of the mean."
    if any(len(values) < series.repeats for values, series in zip(scores, points, strict=True)):
        caption += " A hollow marker lacks repeats, and a gap has none."
    return Drawing(
        f"{metric}-by-{name}-{first.method.name}-{first.setting.dataset}", caption, figure
    )


def _places(axes: Axes, values: list[Any]) -> list[float]:
    """Numbers stand on a scale, and anything else evenly spaced."""
    if not all(type(value) in (int, float) for value in values):
        axes.set_xticks(range(len(values)), [literal(as_text(value), 12) for value in values])
        return list(range(len(values)))
    if min(values) > 0 and max(values) >= _LOGARITHMIC_FROM * min(values):
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(NullLocator())
    if len(values) <= _MOST_TICKS:
        axes.set_xticks(values, [f"{value:g}" for value in values])
    return values
