"""The safeness verdicts of the shipped results."""

from collections.abc import Iterator

from benchmarks.results.dsimvc import TABLE_1
from benchmarks.results.dsmvc import DIGIT
from benchmarks.results.shipped import difference, shipped
from benchmarks.results.weighting import WEIGHTING
from mvbench.analysis.safeness import SafenessTest, by_claim, safeness_tests
from mvbench.records import Series
from mvbench.reporting.text import grid
from mvbench.stats.paired import ALPHA, MIN_PAIRS

_INCOMPLETE = ["Verdict", "Also unsafe on", "Run : complete-only", "d", "Lost", "d on all"]


def incomplete() -> str:
    rows = [
        [series.setting.dataset, series.method.title, f"{series.setting.rate:g}", *figures]
        for series, figures in _against_complete_only(TABLE_1)
    ]
    header = ["Dataset", "Method", "Rate", *_INCOMPLETE]
    ours = sorted(row for row in rows if row[1].startswith("dsimvc"))
    return _with_folded_rest(header, ours, sorted(row for row in rows if row not in ours), 5)


def weighting() -> str:
    rows = (
        [f"`{series.setting.protocol}`", "yes" if series.method.params["weighted"] else "no", *rest]
        for series, rest in _against_complete_only(WEIGHTING)
    )
    return grid(["Protocol", "Weighted", *_INCOMPLETE], rows, 4)


def _against_complete_only(name: str) -> Iterator[tuple[Series, list[str]]]:
    for headline, others in by_claim(safeness_tests(shipped(name))):
        test = headline.comparisons[0].test
        everyone = [f for f in others if (f.metric, f.samples) == (headline.metric, "all")]
        figures = [
            *(_word(headline), _unsafe_beside(others), _means(headline), difference(test)),
            f"{test.n_beyond_margin} of {test.n_pairs}",
            difference(everyone[0].comparisons[0].test) if everyone else "-",
        ]
        yield headline.series, figures


def views() -> str:
    rows = []
    for headline, others in by_claim(safeness_tests(shipped(DIGIT))):
        names, tests = headline.series.setting.view_names, [c.test for c in headline.comparisons]
        lost = " and ".join(str(test.n_beyond_margin) for test in tests)
        rows.append(
            [
                *(headline.series.method.title, f"{len(names)}: {names[-1]}"),
                *(_word(headline), _unsafe_beside(others), _means(headline)),
                *map(difference, tests),
                f"{lost} of {tests[0].n_pairs}",
            ]
        )
    header = ["Method", "New view", "Verdict", "Also unsafe on"]
    header += ["Run : previous : new", "d to the previous views", "d to the new view alone", "Lost"]
    rows.sort(key=lambda row: (row[0], "noise" in row[1], row[1]))
    ours = [row for row in rows if row[0] in ("dsmvc", "dsmvc-corners", "simvc")]
    return _with_folded_rest(header, ours, [row for row in rows if row not in ours], 4)


def _word(tested: SafenessTest) -> str:
    word = "**unsafe**" if tested.verdict == "unsafe" else tested.verdict
    notes = [] if tested.verdict_holm == tested.verdict else [f"Holm: {tested.verdict_holm}"]
    if any(each.n_distinct < min(MIN_PAIRS, len(each.repeats)) for each in tested.comparisons):
        notes.append("identical repeats")
    if tested.evidence.collapses and tested.evidence.p_mean < ALPHA:
        notes.append("collapses")
    if tested.flaws.bars_safe:
        notes.append("runs at chance")
    return f"{word} ({'; '.join(notes)})" if notes else word


def _means(tested: SafenessTest) -> str:
    means = [tested.comparisons[0].means[0], *(each.means[1] for each in tested.comparisons)]
    return " : ".join(map(tested.unit.figure, means))


def _unsafe_beside(others: list[SafenessTest]) -> str:
    harmed = [f for f in others if f.verdict == "unsafe"]
    return ", ".join(
        f.metric if f.samples == "complete" else f"{f.metric} ({f.samples})" for f in harmed
    )


def _with_folded_rest(
    header: list[str], first: list[list[str]], rest: list[list[str]], n_labels: int
) -> str:
    folded = f"<details><summary>The other methods</summary>\n\n{grid(header, rest, n_labels)}"
    return grid(header, first, n_labels) + (f"\n\n{folded}\n\n</details>" if rest else "")
