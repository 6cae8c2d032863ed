"""Our runs of the DSIMVC paper's protocol, beside its tables."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from statistics import fmean

from benchmarks.results.shipped import arms, contents, score, seconds
from mvbench.reporting.arms import ArmRuns
from mvbench.reporting.formats.markdown import grid
from mvbench.reporting.published import PublishedFigures
from mvbench.reporting.safeness import findings
from mvbench.reporting.sentences import figure

TABLE_1 = "dsimvc-table1"
RATES, MIDDLE = (0.1, 0.3, 0.5, 0.7), 0.5
AGREEMENT = 0.02  # a mean accuracy this near the paper's counts as reproduced

ByRate = dict[float | None, ArmRuns]

_papers = cache(PublishedFigures)


def by_dataset() -> dict[str, dict[str, ByRate]]:
    """Within a dataset, the most accurate method at the middle rate comes first."""
    found: dict[str, dict[str, ByRate]] = defaultdict(lambda: defaultdict(dict))
    for arm in sorted(arms(TABLE_1), key=lambda arm: not published(arm)):
        setting = arm.series.setting
        found[setting.dataset][arm.series.method.title][setting.rate] = arm
    return {
        dataset: dict(sorted(methods.items(), key=lambda item: -_accuracy(item[1].get(MIDDLE))))
        for dataset, methods in found.items()
    }


def published(arm: ArmRuns | None, metric: str = "acc") -> float | None:
    if arm is None or arm.series.method.changed:
        return None
    rows = _papers().matching(arm.series.setting)
    name = arm.series.method.name
    return next((row.figures[f"{metric}_mean"] for row in rows if row.method == name), None)


def _accuracy(arm: ArmRuns | None) -> float:
    return fmean(arm.values("acc")) if arm and arm.finished else 0


def headline() -> str:
    measured = by_dataset()
    datasets = [measured["bdgp"], measured["mnist-usps"]]
    verdicts = {f.series.key: f.verdict for f in findings(contents(TABLE_1)) if f.headline}

    def cells(arm: ArmRuns) -> list[str]:
        paper = figure(published(arm), signed=False)
        return [score(arm), paper, verdicts[arm.series.key], seconds(arm)]

    beside = ["Paper", "Verdict", "CPU s"]
    return grid(
        ["Method", "BDGP", *beside, "MNIST-USPS", *beside],
        (
            [f"`{title}`", *(text for each in datasets for text in cells(each[title][MIDDLE]))]
            for title in ("dsimvc", "dsimvc-fast", "graph", "cca")
        ),
    )


def agreement() -> str:
    rows = []
    for dataset, methods in by_dataset().items():
        for title, by_rate in methods.items():
            pairs = [(arm, published(arm)) for arm in by_rate.values() if arm.finished]
            if gaps := [_accuracy(arm) - paper for arm, paper in pairs if paper is not None]:
                span = " to ".join(dict.fromkeys(map(figure, (min(gaps), max(gaps)))))
                rows.append([dataset, title, _outcome(gaps), span, f"{len(gaps)} of {len(RATES)}"])
    return grid(["Dataset", "Method", "Outcome", "Ours minus the paper's", "Rates run"], rows, 3)


def _outcome(gaps: list[float]) -> str:
    sides = {"above" if gap > 0 else "below" for gap in gaps if abs(gap) > AGREEMENT}
    if not sides:
        return "**reproduced**"
    everywhere = len(sides) == 1 and all(abs(gap) > AGREEMENT for gap in gaps)
    return " and ".join(sorted(sides)) + " at some rates" * (not everywhere)


def accuracy() -> str:
    return "\n\n".join(f"### {dataset}\n\n{text}" for dataset, text in _tables("acc"))


def nmi_and_purity() -> str:
    return "\n\n".join(
        f"**{name} on {dataset}**\n\n{text}"
        for metric, name in (("nmi", "NMI"), ("purity", "Purity"))
        for dataset, text in _tables(metric, published_only=True)
    )


def _tables(metric: str, published_only: bool = False) -> Iterator[tuple[str, str]]:
    for dataset, methods in by_dataset().items():
        in_paper = {title for title, by in methods.items() if any(map(published, by.values()))}
        header = [text for rate in RATES for text in [f"Rate {rate}", *["Paper"] * bool(in_paper)]]
        rows = []
        for title, by_rate in methods.items():
            row = [title]
            for arm in map(by_rate.get, RATES):
                row.append(score(arm, metric))
                row += [figure(published(arm, metric), signed=False)] * bool(in_paper)
            if title in in_paper or not published_only:
                rows.append([*row, seconds(by_rate.get(MIDDLE))])
        if rows:
            yield dataset, grid(["Method", *header, "CPU s"], rows)
