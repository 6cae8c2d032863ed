"""The critical-difference diagram."""

import math

from matplotlib.ticker import MaxNLocator

from mvbench.analysis.ranking import Ranking
from mvbench.reporting.document import Drawing
from mvbench.reporting.figures import style
from mvbench.reporting.figures.colours import BLUE, GREY
from mvbench.stats.ranks import indistinct_spans

_LINE_INCHES = 0.135
_SPAN_LINES = 0.55  # between two bars


@style.styled()
def critical_difference(ranking: Ranking, name: str) -> Drawing:
    """All names stand on one side, which leaves the axis room at the width of a column."""
    ranks, distance = ranking.ranks, ranking.test.critical_difference
    spans = indistinct_spans(ranking.test)
    labels = [style.literal(f"{title}  {rank:.2f}", 30) for title, rank in ranks]
    ys, bottom = [], _SPAN_LINES * len(spans) + 1
    for label in labels:
        ys.append(bottom + label.count("\n") / 2)
        bottom += label.count("\n") + 1
    figure, (axes,) = style.new_figure(height=0.55 + _LINE_INCHES * (bottom + 1.6))
    left, right = 0.8, max(len(ranks), 1 + distance) + 0.2
    for (title, rank), y in zip(ranks, ys, strict=True):
        dashes = "--" if ranking.oracles[title] else "-"
        axes.plot([rank, rank, left], [0, y, y], color=GREY, linewidth=0.7, linestyle=dashes)
    for number, span in enumerate(spans, 1):
        axes.plot(span, [_SPAN_LINES * number] * 2, color=BLUE, linewidth=2.2)
    axes.plot([1, 1 + distance], [bottom + 0.2] * 2, "|-", color="black", linewidth=0.9)
    axes.text(1, bottom + 0.7, f"critical difference {distance:.2f}", va="top", fontsize=7)
    axes.set(xlim=(left, right), ylim=(bottom + 1.6, 0))
    axes.set_yticks(ys, labels)
    axes.tick_params(axis="y", length=0)
    ticks = MaxNLocator(8, integer=True).tick_values(1, len(ranks))
    axes.set_xticks(sorted({1, *(math.floor(t) for t in ticks if 2 <= t <= len(ranks))}))
    axes.xaxis.tick_top()
    axes.xaxis.set_label_position("top")
    axes.set_xlabel(style.literal(f"mean rank by {ranking.metric}"))
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set_visible(True)
    caption = (
        f"Mean ranks; a thick bar joins methods that are not shown to differ. {ranking.sentence}"
    )
    return Drawing(f"{name}-{ranking.metric}", caption, figure)
