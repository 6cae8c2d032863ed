"""The headline score over a grid of two parameters: Figure 4c of the DSIMVC paper."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from mvbench.data.digests import digest
from mvbench.plugins.parameters import as_text
from mvbench.records import MethodRecord, Results, Series
from mvbench.reporting.figures import style
from mvbench.reporting.units import unit_of

_LEAST_RANGE = 5  # points; on a narrower scale, a flat map would look sensitive


@dataclass(frozen=True)
class ParameterGrid:
    """One method in one setting. `axes` gives the values of the two parameters, as text."""

    points: list[Series]
    axes: dict[str, list[str]]


def two_parameter_grids(results: Results) -> list[ParameterGrid]:
    """The grids in which exactly two parameters vary, and of which a cell has finished."""
    families: dict[str, list[Series]] = defaultdict(list)
    for series in results.series:
        method = series.method
        if method.grid and not method.pick:
            rest = {name: v for name, v in method.params.items() if name not in method.grid}
            family = digest(series.setting.key, method.name, method.fill, method.oracle, rest)
            families[family + digest(sorted(method.grid))].append(series)
    grids = []
    for members in families.values():
        points = [series.method.grid for series in members]
        axes = {name: _ticks([point[name] for point in points]) for name in points[0]}
        axes = {name: ticks for name, ticks in axes.items() if len(ticks) > 1}
        if len(axes) == 2 and any(series.full.finished for series in members):
            grids.append(ParameterGrid(members, axes))
    return grids


@style.styled()
def sensitivity_map(grid: ParameterGrid) -> Figure:
    (down, rows), (across, columns) = grid.axes.items()
    series = grid.points[0]
    metric = next(iter(series.metrics))
    unit = unit_of(series, metric)
    width = max(style.COLUMN_WIDTH, 1.2 + 0.4 * len(columns))
    figure, (panel,) = style.new_figure(width=width, height=max(2.5, 1.1 + 0.22 * len(rows)))
    means = np.full((len(rows), len(columns)), np.nan)
    short = np.zeros(means.shape, bool)
    for each in grid.points:
        point, arm = each.method.grid, each.full
        place = rows.index(as_text(point[down])), columns.index(as_text(point[across]))
        if values := arm.values(metric):
            means[place], short[place] = unit.factor * fmean(values), len(values) < len(arm.runs)

    scored = means[np.isfinite(means)].tolist() or [0.0]
    high = max(scored)
    low = min(*scored, high - _LEAST_RANGE * unit.factor / 100)
    image = panel.imshow(means, origin="lower", aspect="auto", vmin=low, vmax=high)
    for (row, column), mean in np.ndenumerate(means):
        text = f"{mean:.{1 if unit.share else 3}f}{'*' if short[row, column] else ''}"
        text = "none" if np.isnan(mean) else text
        colour = "white" if mean < (low + high) / 2 else "black"
        panel.text(column, row, text, ha="center", va="center", color=colour, fontsize=7)
    panel.set_yticks(range(len(rows)), [style.literal(tick, 14) for tick in rows])
    panel.set_xticks(range(len(columns)), [style.literal(tick, 10) for tick in columns])
    panel.set(ylabel=style.literal(down), xlabel=style.literal(across))
    panel.spines[:].set_visible(False)
    figure.colorbar(image, label=style.literal(unit.axis(f"mean {metric}")))
    title = f"{_without(series.method, list(grid.axes)).title}: {series.setting.title}"
    figure.suptitle(style.literal(title, int(16 * width)))
    if short.any():
        figure.supxlabel("* mean of fewer repeats than planned", fontsize=7)
    return figure


def _without(method: MethodRecord, names: list[str]) -> MethodRecord:
    update = {
        "changed": [name for name in method.changed if name not in names],
        "grid": {name: value for name, value in method.grid.items() if name not in names},
    }
    return method.model_copy(update=update)


def _ticks(values: list[Any]) -> list[str]:
    """Numbers in rising order, anything else in the order of the grid."""
    numbers = all(isinstance(value, int | float) for value in values)
    return list(dict.fromkeys(map(as_text, sorted(values) if numbers else values)))
