"""What `mvbench compare` says: one method against each of the others, and the mean ranks."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from mvbench.analysis.comparison import (
    PairedComparison,
    against_rivals,
    disagreement,
    outcome,
    scores_by_setting,
)
from mvbench.analysis.partitions import incomplete_share
from mvbench.analysis.ranking import Ranking, rank_experiment
from mvbench.analysis.rows import identifying_fields, titles_of
from mvbench.analysis.scores import chosen_metrics
from mvbench.errors import InputError
from mvbench.records import Results
from mvbench.reporting import wording
from mvbench.reporting.document import (
    BLANK,
    PAGE_ROWS,
    Document,
    Drawing,
    Item,
    Statement,
    Table,
    in_legend,
    paged,
    slug,
)
from mvbench.reporting.sources import citations
from mvbench.stats.paired import MIN_PAIRS

_HEADER = ["against", "verdict", "means", "mean d", "95% interval", "W/T/L", "p", "Holm p"]
_OUTCOMES = {
    "better": "better in",
    "worse": "worse in",
    "inconclusive": "not shown to differ in",
    "undefined": "not compared in",
}
_UNPAIRED = {
    "other-draws": "not paired: the two ran on different data or masks; run them again together",
    "other-samples": "not paired: the two were scored on different samples; "
    "try --metric {headline}_complete",
}
_FAMILIES = "its Holm correction is over one setting's methods, and compare's over all settings"
_DISAGREEMENTS = {
    "standings-differ": f"report shows a difference here, as {_FAMILIES}",
    "standings-tie": f"report shows no difference here, as {_FAMILIES}",
}


def comparison_document(results: Results, method: str, metrics: Sequence[str] = ()) -> Document:
    title, stem = f"{results.name}: {method} against the others", slug(f"compare-{method}")
    document = Document(
        title, stem, [], wording.progress(results), more_rows={"ranks": []}, label=f"{title} {stem}"
    )
    if not results.series:
        return document
    titles = titles_of(results, method)
    chosen = chosen_metrics(results, metrics)
    by_metric = scores_by_setting(results, chosen if metrics else chosen[:1])
    found = {metric: against_rivals(settings, titles) for metric, settings in by_metric.items()}
    _require_pairs([pair for each in found.values() for pair in each], method)
    rankings = []
    for metric, settings in by_metric.items():
        document.rows += _pair_rows(found[metric])
        document.tables += _tables(found[metric])
        document.statements += _statements(found[metric])
        if ranked := rank_experiment(settings, titles):
            rankings.append(ranked)
            document.tables.append(rank_table(ranked))
            document.more_rows["ranks"] += _rank_rows(ranked)
        elif len({scores[0].setting.dataset for scores in settings}) > 1:
            document.warnings.append(
                f"No ranks by {metric}: they need two fair methods finished on two datasets."
            )
    met = {pair.theirs.method.title for each in found.values() for pair in each}
    if unmet := sorted({series.method.title for series in results.series} - met - set(titles)):
        document.warnings.append(f"Not run in any setting of {method}: {', '.join(unmet)}.")
    document.citations, document.bibtex = citations(results)
    document.draw = lambda: _drawings(stem, rankings)
    return document


def _require_pairs(found: list[PairedComparison], method: str) -> None:
    if not found:
        raise InputError(
            f"No other method ran in a setting of '{method}', with the same dataset, views, "
            "protocol, rate and seed, so there is nothing to pair. Run them together."
        )
    if all(pair.undefined == "other-draws" for pair in found):
        raise InputError(
            f"'{method}' and the other methods ran on different data or masks, so their runs "
            "cannot be paired. Run them again together."
        )


def _pair_rows(found: Sequence[PairedComparison]) -> list[dict[str, Any]]:
    figures = ("n_pairs", "mean_diff", "ci_low", "ci_high", "wins", "ties", "losses")
    return [
        {
            **identifying_fields(pair.ours.series),
            "against": pair.theirs.method.title,
            "against_oracle": pair.theirs.method.oracle,
            "metric": pair.ours.metric,
            **{name: getattr(pair.test, name) for name in figures},
            "p": pair.p,
            "p_holm": pair.p_holm,
            "verdict": outcome(pair),
            "note": _note(pair),
            **dict(zip(("mean", "mean_against"), pair.means, strict=True)),
            "n_distinct": pair.n_distinct,
            "missing_samples": incomplete_share(pair.ours.series),
        }
        for pair in found
    ]


def _note(pair: PairedComparison) -> str:
    headline = next(iter(pair.ours.series.metrics))
    notes = [_UNPAIRED[pair.undefined].format(headline=headline)] if pair.undefined else []
    for score in (pair.ours, pair.theirs):
        if score.whole:  # then what limits its standing in a report does not matter here
            caveats = wording.doubts(score.series, score.arm)
            caveats += [wording.GRID_POINT] if score.method.is_grid_point else []
        else:
            caveats = wording.score_notes(score)
        notes += [f"{score.method.title}: {', '.join(caveats)}"] if caveats else []
    if 0 < pair.test.n_pairs < MIN_PAIRS:
        notes.append(f"a verdict needs at least {MIN_PAIRS} pairs")
    notes += wording.weaknesses(pair)
    notes += [_DISAGREEMENTS[code]] if (code := disagreement(pair)) else []
    return "; ".join(notes)


def _tables(found: list[PairedComparison]) -> list[Table]:
    by_setting: dict[str, list[PairedComparison]] = defaultdict(list)
    for pair in found:
        by_setting[pair.ours.setting.key].append(pair)
    labels = _labels([group[0] for group in by_setting.values()])
    blocks = zip(labels, by_setting.values(), strict=True)
    tables, legend = [], _legend(found) if found else ""
    for number, page in enumerate(paged(blocks, lambda block: len(block[1]), PAGE_ROWS)):
        ours = page[0][1][0].ours
        title = f"{ours.method.title} against the others, on {ours.metric}"
        title += " (continued)" if number else ""
        tables.append(table := Table(title, ["setting", *_HEADER], 3, legend=legend))
        table.blocks = [
            [[Item("" if i else label), *_row(table, pair)] for i, pair in enumerate(pairs)]
            for label, pairs in page
        ]
    return tables


def _labels(found: list[PairedComparison]) -> list[str]:
    """Each setting's title, with whatever else tells it from the others."""
    settings = [pair.ours.setting for pair in found]
    labels = [setting.title for setting in settings]
    for name in ("seed", "holdout", "n_clusters", "view_names"):
        values = defaultdict(set)
        for label, setting in zip(labels, settings, strict=True):
            values[label].add(getattr(setting, name))
        labels = [
            f"{label}, {name} {getattr(setting, name)}" if len(values[label]) > 1 else label
            for label, setting in zip(labels, settings, strict=True)
        ]
    return labels


def _row(table: Table, pair: PairedComparison) -> list[Item]:
    test, unit = pair.test, pair.ours.unit
    interval = f"{unit.change(test.ci_low)} to {unit.change(test.ci_high)}"
    return [
        Item(pair.theirs.method.title),
        Item(outcome(pair), mark=table.footnote(_note(pair))),
        Item(" : ".join(map(unit.figure, pair.means)) if pair.repeats else BLANK),
        Item(unit.change(test.mean_diff)),
        Item(BLANK if test.ci_low is None else interval),
        Item(f"{test.wins}/{test.ties}/{test.losses}"),
        Item(wording.p_value(pair.p)),
        Item(wording.p_value(pair.p_holm)),
    ]


def _legend(found: list[PairedComparison]) -> str:
    n_tests = sum(pair.p is not None for pair in found)
    oracle = any(pair.ours.method.oracle or pair.theirs.method.oracle for pair in found)
    unit = "in points" if found[0].ours.unit.share else "in the metric's own units"
    series = [pair.ours.series for pair in found]
    parts = [
        f"d: the lead on the same mask, {unit}; positive is better. W/T/L: repeats won, tied and "
        f"lost. p: two-sided paired t-test. The verdict follows Holm's p over all {n_tests} tests, "
        "at 0.05; the intervals are not corrected.",
        "An oracle chooses with the true labels." if oracle else "",
        *(wording.incomplete_in_words(series), wording.labelled_in_words(series)),
    ]
    return in_legend(" ".join(filter(None, parts)))


def _statements(found: list[PairedComparison]) -> Iterator[Statement]:
    tallies: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for pair in found:
        tallies[pair.ours.method.title, pair.theirs.method.title][outcome(pair)] += 1
    for (ours, theirs), tally in tallies.items():
        counts = wording.listed(
            f"{words} {tally[word]}" for word, words in _OUTCOMES.items() if tally[word]
        )
        settings = wording.counted(tally.total(), "setting")
        metric = found[0].ours.metric
        yield Statement("", f"Against {theirs} on {metric}, {ours} is {counts} of {settings}.")


def _rank_rows(ranking: Ranking) -> list[dict[str, Any]]:
    return [
        {
            "metric": ranking.metric,
            "label": each.method.title,
            "oracle": each.method.oracle,
            "mean_rank": each.mean_rank,
            "n_datasets": ranking.test.n_datasets,
            "friedman_statistic": ranking.test.statistic,
            "friedman_p": ranking.test.p,
            "critical_difference": ranking.test.critical_difference,
            "left_out": list(ranking.left_out),
        }
        for each in ranking.ranked
    ]


def rank_table(ranking: Ranking) -> Table:
    rows = [
        [
            Item(each.method.title),
            Item(f"{each.mean_rank:.2f}", "aside" if each.method.oracle else ""),
        ]
        for each in ranking.ranked
    ]
    legend = "Ranked by the mean over each dataset's settings, on the masks that all of these "
    legend += "methods met; 1 is best. "
    legend += in_legend(wording.ranking_in_words(ranking))
    title = f"Mean rank by {ranking.metric} across datasets"
    return Table(title, ["method", "mean rank"], 1, blocks=[rows], legend=legend)


def _drawings(stem: str, rankings: list[Ranking]) -> Iterator[Drawing]:
    from mvbench.reporting.figures import critical_difference

    return (critical_difference(ranked, f"{stem}-ranks") for ranked in rankings)
