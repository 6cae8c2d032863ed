"""The README's figure: accuracy and cost on BDGP, with the paper's figures beside ours."""

from statistics import fmean

from matplotlib.ticker import FuncFormatter, NullLocator

from benchmarks.results.dsimvc import MIDDLE, by_dataset, published
from mvbench.reporting.figures.style import BLUE, GREY, VERMILION, new_figure, rendered, styled


@styled()
def accuracy_and_cost() -> bytes:
    methods = [by_rate[MIDDLE] for by_rate in by_dataset()["bdgp"].values()]
    methods = [series for series in methods if not series.method.changed]
    figure, (accuracy, cost) = new_figure(
        1, 2, width=5, height=2.8, sharey=True, width_ratios=[2, 1]
    )
    rows = range(len(methods))
    papers = [100 * (published(series) or float("nan")) for series in methods]
    accuracy.plot(
        [100 * fmean(a.full.values("acc")) for a in methods], rows, "o", color=BLUE, label="ours"
    )
    accuracy.plot(papers, rows, "|", color=VERMILION, ms=8, mew=1.3, label="the DSIMVC paper")
    accuracy.set_yticks(rows, [series.method.title for series in methods])
    accuracy.set(xlabel="accuracy (%)", ylim=(len(methods) - 0.4, -0.6))
    accuracy.legend(loc="lower right", frameon=True, framealpha=1)
    cost.semilogx(
        [fmean(series.full.values("cpu_seconds")) for series in methods], rows, "s", color=GREY
    )
    cost.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
    cost.xaxis.set_minor_locator(NullLocator())
    cost.set_xlabel("CPU seconds a run")
    for panel in (accuracy, cost):
        panel.grid(axis="y")
    figure.suptitle("BDGP with half the samples incomplete")
    return rendered(figure, "png")
