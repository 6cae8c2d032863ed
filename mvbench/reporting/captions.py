"""What a table shows, and how the experiment was run, in sentences that a paper can use."""

from collections.abc import Iterable, Mapping, Sequence

from mvbench.analysis.partitions import incomplete_in_words, labelled_in_words
from mvbench.analysis.scores import SAMPLE_SETS, split_score
from mvbench.plugins.catalog import catalog
from mvbench.plugins.entries import Entry, MetricEntry, ProtocolEntry
from mvbench.records import Series, Setting, assignments
from mvbench.reporting.sweeps import conditions
from mvbench.reporting.wording import counted, listed


def caption(what: str, all_series: Sequence[Series]) -> str:
    """`what` was measured on these rows, which share their protocol and seed."""
    settings = [series.setting for series in all_series]
    datasets = listed(setting.dataset_title for setting in settings)
    return f"{what} on {datasets}{_at_rates(settings)} ({conditions(settings[0], 'rate')})."


def measured(metrics: Mapping[str, str], series: Series) -> str:
    """`metrics` gives the text that stands for each."""
    return "Clustering " + listed(_metric(name, text, series) for name, text in metrics.items())


def repeats_in_words(counts: Iterable[int]) -> str:
    least, most = min(counts := list(counts)), max(counts)
    return counted(most, "repeat") if least == most else f"{least} to {most} repeats"


def protocol_paragraph(
    all_series: Sequence[Series], metrics: Mapping[str, str], spread: str = "standard deviation"
) -> str:
    if not all_series:
        return ""
    settings = [series.setting for series in all_series]
    seeds = sorted({setting.seed for setting in settings})
    repeats = repeats_in_words(series.repeats for series in all_series)
    sentences = [
        f"We evaluate with mvbench on {listed(map(_dataset, _by_dataset(all_series)))}.",
        *_protocols(settings),
        incomplete_in_words(all_series),
        *_holdouts(settings),
        f"Each setting has {repeats} ({'seed' if len(seeds) == 1 else 'seeds'} "
        f"{listed(map(str, seeds))}). A repeat shuffles the samples and draws its own mask, and "
        "every method meets the same ones.",
        "The methods are given the number of clusters, but neither labels nor hidden values.",
        *_exceptions(all_series),
        f"We report the mean and {spread} over the repeats of "
        f"{listed(_defined(name, text, all_series[0]) for name, text in metrics.items())}.",
        labelled_in_words(all_series),
    ]
    return " ".join(filter(None, sentences))


def _at_rates(settings: Sequence[Setting]) -> str:
    rates = sorted({setting.rate for setting in settings if setting.rate is not None})
    word = "rate" if len(rates) == 1 else "rates"
    return f", at {word} {listed(f'{rate:g}' for rate in rates)}" if rates else ""


def _metric(name: str, text: str, series: Series) -> str:
    metric, suffix = split_score(series, name)
    if suffix not in SAMPLE_SETS:
        return text
    return f"{metric if text == name else text} of the {SAMPLE_SETS[suffix]} samples"


def _defined(name: str, text: str, series: Series) -> str:
    summary = _summary(MetricEntry, split_score(series, name)[0])
    return _metric(name, text, series) + (f" ({summary})" if summary else "")


def _summary(kind: type[Entry], name: str) -> str:
    text = entry.summary if (entry := catalog().find(kind, name)) else ""
    return text[:1].lower() + text[1:]


def _by_dataset(all_series: Sequence[Series]) -> list[list[Series]]:
    titles = dict.fromkeys(series.setting.dataset_title for series in all_series)
    return [[s for s in all_series if s.setting.dataset_title == title] for title in titles]


def _dataset(rows: Sequence[Series]) -> str:
    views = sorted({len(series.setting.view_names) for series in rows})
    clusters = sorted({series.setting.n_clusters for series in rows})
    facts = [f"{rows[0].data.n_samples:,} samples"] if rows[0].data else []
    facts.append("1 view" if views == [1] else f"{listed(map(str, views))} views")
    facts.append(f"{listed(map(str, clusters))} clusters")
    return f"{rows[0].setting.dataset_title} ({', '.join(facts)})"


def _protocols(settings: Sequence[Setting]) -> Iterable[str]:
    for title in dict.fromkeys(setting.protocol_title for setting in settings):
        alike = [setting for setting in settings if setting.protocol_title == title]
        steps = [_summary(ProtocolEntry, name) for name in alike[0].protocol.split("+")]
        meaning = f": {'; then '.join(steps)}" if all(steps) else ""
        yield f"The protocol is {title}{_at_rates(alike)}{meaning}."


def _holdouts(settings: Sequence[Setting]) -> Iterable[str]:
    if shares := sorted({setting.holdout for setting in settings} - {0}):
        held = listed(f"{100 * share:g}%" for share in shares)
        yield f"Of the complete samples, {held} are held out from training."


def _exceptions(all_series: Sequence[Series]) -> Iterable[str]:
    """All that sets a row apart from its method's defaults, whatever name it is shown by."""
    facts: dict[str, list[str]] = {}
    for series in all_series:
        method = series.method
        other = "Other parameters" + f" on {series.setting.dataset_title}" * method.per_dataset
        found = [f"{other} ({assignments(method.changes)})"] if method.changes else []
        if tuning := method.tuning:
            found.append(f"Tuned in each repeat, with {tuning.budget} by {tuning.criterion}")
        if method.pick:
            found.append(f"The best of {method.n_candidates} settings by {method.pick}")
        if method.oracle:
            found.append("Chosen with the true labels, and so not ranked")
        if method.fill:
            found.append(f"Given complete data, by a {method.fill} fill")
        if method.imported:
            found.append("Run elsewhere, on the same data and masks")
        for fact in found:
            facts.setdefault(fact, []).append(method.title)
    yield "They run at their default parameters" + (", except as follows." if facts else ".")
    yield from (f"{fact}: {listed(titles)}." for fact, titles in facts.items())
