"""A tier's scores against their cost, and its critical-difference diagram."""

import numpy as np

from mvbench.analysis.ranking import Ranking, Tier
from mvbench.reporting.document import Drawing
from mvbench.reporting.figures.colours import BLUE, GREY
from mvbench.reporting.figures.ranks import critical_difference
from mvbench.reporting.figures.style import literal, logarithmic_x, new_figure, styled
from mvbench.stats.ranks import rank_test

_LINES = 24  # of names, that the height of the axes holds


@styled()
def score_against_cost(tier: Tier, metric: str) -> Drawing:
    """The names stand in a column at the side, where none can hide another."""
    standings = sorted(tier.standings, key=lambda each: each.mean)
    unit, lines = standings[0].scores[0].unit, max(_LINES, len(standings) + 2)
    figure, (axes,) = new_figure(width=4.4, height=0.5 + 0.115 * lines)
    for each in standings:
        error = None if each.interval[1] is None else unit.factor * (each.interval[1] - each.mean)
        face = "white" if each.mean_rank is None else BLUE
        axes.errorbar(
            each.cpu_seconds,
            unit.factor * each.mean,
            error,
            fmt="o",
            color=BLUE,
            mfc=face,
            linewidth=0.7,
        )
    low, high = axes.get_ylim()
    heights = _apart(
        [(unit.factor * each.mean - low) / (high - low) for each in standings], 1 / lines
    )
    for each, height in zip(standings, heights, strict=True):
        axes.annotate(
            literal(each.title[:30]),
            (each.cpu_seconds, unit.factor * each.mean),
            (1.06, height),
            textcoords="axes fraction",
            va="center",
            fontsize=7,
            arrowprops={"arrowstyle": "-", "color": GREY, "linewidth": 0.3, "relpos": (0, 0.5)},
        )
    logarithmic_x(axes)
    axes.set(xlabel="CPU seconds a fit", ylabel=literal(unit.axis(f"mean {metric}")))
    caption = f"{metric} against cost on {tier.title}, with 95% intervals. Open marks are unranked."
    return Drawing(f"{metric}-by-cpu-{len(tier.datasets)}", caption, figure)


def rank_diagram(tier: Tier, metric: str) -> Drawing:
    means = np.array([each.scores[0].sign * each.values.mean(axis=1) for each in tier.ranked])
    titles = {each.title: False for each in tier.ranked}
    ranking = Ranking(metric, titles, rank_test(means.T), [], 0, [])
    return critical_difference(ranking, f"ranks-{len(tier.datasets)}")


def _apart(heights: list[float], gap: float) -> list[float]:
    """Ascending heights from 0 to 1, moved until they are `gap` apart."""
    steps = gap * np.arange(len(heights))
    raised = np.maximum.accumulate(np.array(heights) - steps)
    lowered = np.minimum.accumulate((np.array(heights) - steps)[::-1])[::-1]
    return (np.clip((raised + lowered) / 2, 0, 1 - steps[-1]) + steps).tolist()
