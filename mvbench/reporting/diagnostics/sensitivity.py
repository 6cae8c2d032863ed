"""The headline score over a grid of two parameters: Figure 4c of the DSIMVC paper."""

from statistics import fmean

import numpy as np
from matplotlib.figure import Figure

from mvbench.analysis.scores import unit_of
from mvbench.plugins.parameters import as_text
from mvbench.reporting.figures import style
from mvbench.reporting.grids import ParameterGrid

_LEAST_RANGE = 5  # points; on a narrower scale, a flat map would look sensitive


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
    figure.suptitle(style.literal(grid.title, int(16 * width)))
    if short.any():
        figure.supxlabel("* mean of fewer repeats than planned", fontsize=7)
    return figure
