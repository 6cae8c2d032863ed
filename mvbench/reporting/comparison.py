"""What `mvbench compare` says: one method against its rivals, and the mean ranks."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from mvbench.analysis.comparison import (
    Outcome,
    PairedComparison,
    PooledComparison,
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
from mvbench.stats.paired import MIN_PAIRS, ROUNDING
from mvbench.storage.exports import with_shipped_marks

_RANKS = "Mean rank by {} across datasets"
_HEADER = ["against", "verdict", "means", "mean d", "95% interval", "W/T/L", "p", "Holm p"]
_FIGURES = ("n_pairs", "mean_diff", "ci_low", "ci_high", "wins", "ties", "losses")
_OUTCOMES: dict[Outcome, str] = {
    "better": "better",
    "worse": "worse",
    "inconclusive": "not shown to differ",
    "undefined": "not compared",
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


def comparison_document(
    results: Results, method: str, metrics: Sequence[str] = (), against: Sequence[str] = ()
) -> Document:
    title = f"{results.name}: {method} against {wording.listed(against) or 'the others'}"
    stem = slug(f"compare-{method}")
    document = Document(title, stem, [], wording.progress(results), label=f"{title} {stem}")
    document.more_rows = {"ranks": [], "pooled": []}
    if not results.series:
        return document
    results = replace(results, series=with_shipped_marks(results.series))
    titles = titles_of(results, method)
    rivals = _rivals(results, titles, against)
    chosen = chosen_metrics(results, metrics)
    by_metric = scores_by_setting(results, chosen if metrics else chosen[:1])
    if rivals:
        shown = {*titles, *rivals}
        results = replace(results, series=[s for s in results.series if s.method.title in shown])
        for settings in by_metric.values():
            kept = ([s for s in scores if s.method.title in shown] for scores in settings)
            settings[:] = filter(None, kept)
    found = {m: against_rivals(settings, titles, rivals) for m, settings in by_metric.items()}
    every_pair = [pair for pairs, _ in found.values() for pair in pairs]
    _require_pairs(every_pair, method, "None of those rivals" if rivals else "No other method")
    rankings = []
    for metric, settings in by_metric.items():
        pairs, pooled = found[metric]
        document.rows += _pair_rows(pairs, pooled)
        document.more_rows["pooled"] += map(_pooled_row, pooled)
        tables = [*_tables(pairs, bool(rivals))]
        tables += [_pooled_table(pooled)] if len(pooled) < len(pairs) else []
        whose = wording.disclosure(s.series for pair in pairs for s in (pair.ours, pair.theirs))
        document.tables += [replace(table, disclosure=whose) for table in tables]
        document.statements += map(_statement, pooled)
        if ranked := rank_experiment(settings, titles):
            rankings.append(ranked)
            document.tables.append(rank_table(ranked))
            document.more_rows["ranks"] += _rank_rows(ranked)
        elif len({scores[0].setting.dataset for scores in settings}) > 1:
            document.warnings.append(
                f"No ranks by {metric}: they need two fair methods finished on two datasets."
            )
    met = {pair.theirs.method.title for pair in every_pair}
    if unmet := sorted({series.method.title for series in results.series} - met - set(titles)):
        document.warnings.append(f"Not run in any setting of {method}: {', '.join(unmet)}.")
    document.citations, document.bibtex = citations(results)
    document.draw = lambda: _drawings(stem, rankings)
    return document


def _rivals(results: Results, titles: list[str], names: Sequence[str]) -> list[str]:
    """Their titles. The method's own name stands for another row of it, such as an imported one."""
    others = replace(results, series=[s for s in results.series if s.method.title not in titles])
    ours = {*titles, *(s.method.name for s in results.series if s.method.title in titles)}
    if itself := ours.intersection(names) - {series.method.name for series in others.series}:
        raise InputError(f"'{min(itself)}' is the method itself. Give --against one of its rivals.")
    return [title for name in names for title in titles_of(others, name, as_rival=True)]


def _require_pairs(found: list[PairedComparison], method: str, nobody: str) -> None:
    if not found:
        raise InputError(
            f"{nobody} ran in a setting of '{method}', with the same dataset, views, "
            "protocol, rate and seed, so there is nothing to pair. Run them together."
        )
    if all(pair.undefined == "other-draws" for pair in found):
        raise InputError(
            f"'{method}' and the other methods ran on different data or masks, so their runs "
            "cannot be paired. Run them again together."
        )


def _test_fields(comparison: PairedComparison | PooledComparison) -> dict[str, Any]:
    return {
        "against": comparison.theirs.method.title,
        "against_oracle": comparison.theirs.method.oracle,
        "metric": comparison.ours.metric,
        **{name: getattr(comparison.test, name) for name in _FIGURES},
        "p": comparison.p,
        "p_holm": comparison.p_holm,
        "verdict": outcome(comparison),
    }


def _pair_rows(
    found: Sequence[PairedComparison], pooled: Sequence[PooledComparison]
) -> list[dict[str, Any]]:
    verdicts = {each.theirs.method.title: outcome(each) for each in pooled}
    return [
        {
            **identifying_fields(pair.ours.series),
            **_test_fields(pair),
            "note": _note(pair),
            **dict(zip(("mean", "mean_against"), pair.means, strict=True)),
            "n_distinct": pair.n_distinct,
            "missing_samples": incomplete_share(pair.ours.series),
            "pooled_verdict": verdicts[pair.theirs.method.title],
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


def _tables(found: list[PairedComparison], chosen: bool) -> list[Table]:
    by_setting: dict[str, list[PairedComparison]] = defaultdict(list)
    for pair in found:
        by_setting[pair.ours.setting.key].append(pair)
    labels = _labels([group[0] for group in by_setting.values()])
    blocks = zip(labels, by_setting.values(), strict=True)
    tables, legend = [], _legend(found, chosen) if found else ""
    for number, page in enumerate(paged(blocks, lambda block: len(block[1]), PAGE_ROWS)):
        ours = page[0][1][0].ours
        title = f"{ours.method.title} against {'its rivals' if chosen else 'the others'}"
        title += f", on {ours.metric}"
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
    return [
        Item(pair.theirs.method.title),
        Item(outcome(pair), mark=table.footnote(_note(pair))),
        Item(" : ".join(map(pair.ours.unit.figure, pair.means)) if pair.repeats else BLANK),
        *_test_items(pair, f"{pair.test.wins}/{pair.test.ties}/{pair.test.losses}"),
    ]


def _test_items(comparison: PairedComparison | PooledComparison, tally: str) -> list[Item]:
    test, unit = comparison.test, comparison.ours.unit
    interval = f"{unit.change(test.ci_low)} to {unit.change(test.ci_high)}"
    texts = unit.change(test.mean_diff), BLANK if test.ci_low is None else interval, tally
    return [
        *map(Item, texts),
        *(Item(wording.p_value(p)) for p in (comparison.p, comparison.p_holm)),
    ]


def _legend(found: list[PairedComparison], chosen: bool) -> str:
    sizes = Counter(chosen or pair.theirs.fair for pair in found if pair.p_holm is not None)
    family = f"the {wording.counted(sizes[True], 'test')} with {MIN_PAIRS} pairs or more"
    if sizes[False]:
        family += f" (and apart, the {sizes[False]} against oracles or points of a grid)"
    oracle = any(pair.ours.method.oracle or pair.theirs.method.oracle for pair in found)
    unit = "in points" if found[0].ours.unit.share else "in the metric's own units"
    series = [pair.ours.series for pair in found]
    parts = [
        f"d: the lead on the same mask, {unit}; positive is better. W/T/L: repeats won, tied and "
        f"lost. p: two-sided paired t-test. The verdict follows Holm's p over {family}, at 0.05; "
        "the intervals are not corrected.",
        "An oracle chooses with the true labels." if oracle else "",
        *(wording.incomplete_in_words(series), wording.labelled_in_words(series)),
    ]
    return in_legend(" ".join(filter(None, parts)))


def _pooled_row(pooled: PooledComparison) -> dict[str, Any]:
    return {
        "method": pooled.ours.method.name,
        "label": pooled.ours.method.title,
        **_test_fields(pooled),
        "note": _pooled_note(pooled),
        "datasets": list(pooled.by_dataset),
        "n_datasets_ahead": _n_ahead(pooled),
        "n_settings": len(pooled.pairs),
    }


def _n_ahead(pooled: PooledComparison) -> int:
    return sum(bool(leads.sum() > ROUNDING) for leads in pooled.leads)


def _pooled_note(pooled: PooledComparison) -> str:
    notes = []
    if left_out := len(pooled.every_pair) - len(pooled.pairs):
        notes.append(f"without {wording.counted(left_out, 'setting')} of too few pairs")
    if pooled.repeats and pooled.n_distinct < MIN_PAIRS:
        notes.append(f"a verdict needs at least {MIN_PAIRS} distinct repeats")
    elif pooled.negligible and any(pooled.differences):
        notes.append("the two differ by a sample or two")
    sides = [(pair.ours, pair.theirs) for pair in pooled.every_pair]
    for one, other in sides + [both[::-1] for both in sides]:
        doubts = ["it has no score in some repeats"] if one.n_lost_beside(other) else []
        notes += [f"{one.method.title}: {text}" for text in doubts + one.series.warnings]
    return "; ".join(dict.fromkeys(notes))


def _pooled_table(pooled: list[PooledComparison]) -> Table:
    ours = pooled[0].ours
    table = Table(
        f"{ours.method.title} over all settings, on {ours.metric}",
        ["against", "verdict", "repeats", "mean d", "95% interval", "ahead on", "p", "Holm p"],
        2,
        legend="In each repeat, d is averaged over a dataset's settings and then over the "
        "datasets, so a dataset counts once. p: two-sided t-test over the repeats; Holm's p is "
        "over the rivals. The verdict speaks of the mean over these datasets under new masks, not "
        "of each dataset, nor of others.",
        name=f"pooled-{ours.metric}",
    )
    rows = [
        [
            Item(each.theirs.method.title),
            Item(outcome(each), mark=table.footnote(_pooled_note(each))),
            Item(str(len(each.repeats))),
            *_test_items(each, f"{_n_ahead(each)} of {_datasets(each)}"),
        ]
        for each in pooled
    ]
    return replace(table, blocks=[rows])


def _datasets(pooled: PooledComparison) -> str:
    return wording.counted(len(pooled.by_dataset), "dataset")


def _statement(pooled: PooledComparison) -> Statement:
    tally = Counter(map(outcome, pooled.every_pair))
    counts = wording.listed(
        f"{words} in {tally[word]}" for word, words in _OUTCOMES.items() if tally[word]
    )
    sentence = (
        f"Against {pooled.theirs.method.title} on {pooled.ours.metric}, {pooled.ours.method.title} "
        f"is {counts} of {wording.counted(tally.total(), 'setting')}."
    )
    if tally.total() > 1 and pooled.repeats:
        sentence += f" Pooled over {_datasets(pooled)}, it is {_OUTCOMES[outcome(pooled)]}."
    return Statement("", sentence)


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


def rank_table(ranking: Ranking, metric: str = "") -> Table:
    """`metric` is the text to show for it."""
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
    table = Table(_RANKS.format(metric or ranking.metric), ["method", "mean rank"], 1, [], [rows])
    table.legend, table.name = legend, _RANKS.format(ranking.metric)
    table.disclosure = wording.disclosure(s.series for each in ranking.ranked for s in each.scores)
    return table


def _drawings(stem: str, rankings: list[Ranking]) -> Iterator[Drawing]:
    from mvbench.reporting.figures import critical_difference

    return (critical_difference(ranked, f"{stem}-ranks") for ranked in rankings)
