"""Results in words: what a reader of a mean must know, and how the experiment was run.

`analysis` gives codes and numbers, and these functions word them. Nothing reads the words back.
The wording of the safeness verdicts is in `verdicts.py`.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from statistics import fmean, mode

from mvbench.analysis.comparison import PairedComparison
from mvbench.analysis.partitions import Flaw, degeneracy, incomplete_share
from mvbench.analysis.ranking import Ranking
from mvbench.analysis.scores import SAMPLE_SETS, Score, Unit, split_score
from mvbench.errors import in_words
from mvbench.methods.spec import n_points
from mvbench.plugins.catalog import BUILT_IN, VERSION, catalog
from mvbench.plugins.entries import Entry, MethodEntry, MetricEntry, ProtocolEntry
from mvbench.records import FULL, Arm, Results, Run, Series, Setting, assignments
from mvbench.reporting.document import BLANK
from mvbench.stats.paired import ALPHA, MIN_PAIRS

FEW = 50  # labelled samples, below which one of them moves a share by over 2 points
_FEW_DATASETS = 10
_MOST_NAMED = 8  # of the rows that one sentence is about
SHORTFALLS = {"failed": "failed", "timeout": "timed out", "skipped": "skipped"}
PARTIAL = "scored on the complete samples alone"
GRID_POINT = "one point of a grid, so not ranked"

_FLAWS = {
    "one-cluster": "is degenerate (all samples in one cluster)",
    "lumped": "is degenerate (nearly all samples in one cluster)",
    "singletons": "is degenerate (singletons: each sample in a cluster of its own)",
    "tiny-clusters": "is degenerate (far more clusters than asked for, of a sample or two each)",
    "chance": "is no better than chance by {metric}",
}
_LIMITS = {
    "other-draws": "not ranked: the methods in this setting ran on different data or masks; "
    "run them again together",
    "fewer-repeats": "{basis}",
    "leads-on-few": "{basis}, too few to test the others against it",
}
_LEFT_OUT = {
    "oracle": "as chosen with the labels",
    "grid-point": "as points of a grid",
    "not-run": "as not run in every setting",
    "unfinished": "as short of repeats or samples",
    "degenerate": "as degenerate",
}

# Figures and lists


def rounded(value: float | None, digits: int) -> str:
    return BLANK if value is None else f"{value:.{digits}f}"


def counted(number: float, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:g} {noun}s"


def listed(names: Iterable[str]) -> str:
    *first, last = list(dict.fromkeys(names)) or [""]
    return f"{', '.join(first)} and {last}" if first else last


def p_value(p: float | None) -> str:
    return BLANK if p is None else "< 0.001" if p < 0.001 else f"{p:.3f}"


def seconds_text(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 1 else f"{value:.2f}"


def repeats_in_words(counts: Iterable[int]) -> str:
    least, most = min(counts := list(counts)), max(counts)
    return counted(most, "repeat") if least == most else f"{least} to {most} repeats"


def units_in_words(units: dict[str, Unit]) -> str:
    """`in percent`, with the exceptions."""
    plain = [name for name, unit in units.items() if not unit.share]
    if len(plain) == len(units):
        return "in their own units"
    return f"in percent, but {', '.join(plain)} unscaled" if plain else "in percent"


# Notes on means and ranks


def progress(results: Results) -> list[str]:
    """What a reader must know about an experiment that is not finished."""
    if not results.series:
        return [f"The experiment '{results.name}' holds no runs of mvbench."]
    warnings, n_cells = [], len(results.planned)
    if n_waiting := results.n_waiting:
        warnings.append(
            f"The experiment is not finished: {n_waiting} of {n_cells} cells have not run yet."
        )
    if n_failed := results.n_failed:
        warnings.append(f"{n_failed} of {n_cells} cells failed or timed out.")
    return warnings + [f"{name} was not run. {why}" for name, why in results.unavailable.items()]


def caveats(series: Series, variant: str = FULL) -> list[str]:
    """All that a reader of the mean should know."""
    arm = series.arms[variant]
    notes = shortfalls(arm) + doubts(series, arm)
    if not series.method.tuning:
        notes += [run.reason for run in arm.finished if run.reason][:1]
    return [*notes, PARTIAL] if arm.partial else notes


def score_notes(score: Score) -> list[str]:
    """The same for one metric, and what limits its standing among the other methods."""
    arm, n = score.arm, len(score.by_repeat)
    notes = shortfalls(arm) + doubts(score.series, arm)
    notes += [GRID_POINT] if score.method.is_grid_point else []
    notes += [PARTIAL] if score.partial else []
    if n_unscored := len(arm.finished) - n:
        why = "".join([f" ({run.reason})" for run in arm.finished if run.reason][:1])
        notes.append(f"{n_unscored} of {len(arm.runs)} repeats have no {score.metric}{why}")
    if score.limit:
        basis = "one repeat" if n == 1 else f"mean of {n} repeats"
        notes.append(_LIMITS[score.limit].format(basis=basis))
    notes += [why_not_best(score)] if score.displaced_by else []
    if score.untested_pairs:
        notes.append(f"not tested against the best: {_identical(*score.untested_pairs)}")
    return notes


def why_not_best(score: Score) -> str:
    """Empty unless it has the highest ranked mean, and is denied the mark."""
    if (other := score.displaced_by) is None:
        return ""
    if not other.rankable:
        return f"not marked as best: {other.method.title} is not ranked, but has a better mean"
    ours, theirs = map(score.unit.figure, score.means_beside(other))
    masks = counted(min(len(score.by_repeat), len(other.by_repeat)), "mask")
    return (
        f"not marked as best: on the {masks} that both met, it has {ours} and "
        f"{other.method.title} has {theirs}"
    )


def shortfalls(arm: Arm) -> list[str]:
    notes = []
    if 0 < len(arm.finished) < len(arm.runs):
        notes.append(f"mean of {len(arm.finished)} of {len(arm.runs)} repeats")
    for status, words in SHORTFALLS.items():
        if reasons := [run.reason for run in arm.runs if run and run.status == status]:
            first_line = reasons[0].partition("\n")[0][:300]
            notes.append(f"{len(reasons)} {words}: {first_line}")
    if None in arm.runs:
        notes.append(f"{arm.runs.count(None)} not run yet")
    return notes


def doubts(series: Series, arm: Arm) -> list[str]:
    """About the runs that finished."""
    degenerate = flaws_in_words("the", [degeneracy(series, run) for run in arm.finished])
    return degenerate + series.warnings + _tuning_notes(series, arm)


def flaws_in_words(whose: str, flaws: Collection[Flaw | None]) -> list[str]:
    """`flaws` has an entry for each finished run."""
    return [
        f"{whose} partition {_FLAWS[flaw.kind].format(metric=flaw.metric)} "
        f"in {count} of {len(flaws)} repeats"
        for flaw, count in Counter(filter(None, flaws)).items()
    ]


def _tuning_notes(series: Series, arm: Arm) -> list[str]:
    if series.method.untuned:
        return [f"not tuned: {in_words(series.method.untuned)}"]
    if not (tuning := series.method.tuning):
        return []
    size = n_points(tuning.space)
    notes = [f"its search space has only {size:g} settings"] if size + 1 < tuning.trials else []
    if reasons := [run.reason for run in arm.finished if run.reason]:
        notes.append(f"in {len(reasons)} of {len(arm.runs)} repeats: {reasons[0]}")
    return notes


def weaknesses(pair: PairedComparison) -> list[str]:
    """Why the pairs are less evidence than they seem."""
    n = len(pair.repeats)
    notes = [_identical(n, pair.n_distinct)] if pair.n_distinct < n else []
    if pair.negligible and any(pair.differences) and pair.n_distinct >= min(n, MIN_PAIRS):
        notes.append("the two differ by a sample or two, which shows neither harm nor gain")
    return notes


def _identical(n: int, n_distinct: int) -> str:
    if n_distinct == 1:
        return f"the {n} repeats are identical, so they are one observation"
    return f"some repeats are identical: the {n} are {n_distinct} observations"


def _machine_of(run: Run) -> str:
    return run.environment.get("hardware") or "an unknown processor"


def usual_machine(runs: Iterable[Run]) -> str:
    return mode(map(_machine_of, runs))


def other_machines(runs: Iterable[Run], usual: str) -> str:
    """For a footnote; empty if all ran on the usual one."""
    others = listed(machine for machine in map(_machine_of, runs) if machine != usual)
    return others and f"on {others}"


def ranking_in_words(ranking: Ranking) -> str:
    test = ranking.test
    relation = "= " if test.p >= 0.001 else ""  # a smaller one is shown with <
    parts = [
        f"Friedman's test over {test.n_datasets} datasets "
        f"{'shows a' if test.p < ALPHA else 'shows no'} difference between the methods "
        f"(chi-squared {test.statistic:.2f}, p {relation}{p_value(test.p)}); "
        f"Nemenyi's critical difference is {test.critical_difference:.2f} ranks."
    ]
    if test.n_datasets < _FEW_DATASETS:
        parts.append("With so few datasets, the test is weak and its p approximate.")
    for code, why in _LEFT_OUT.items():
        if titles := [title for title, cause in ranking.left_out.items() if cause == code]:
            parts.append(f"Left out, {why}: {', '.join(titles)}.")
    if ranking.n_settings_left_out:
        parts.append(
            f"Settings left out, as unfinished or unpaired: {ranking.n_settings_left_out}."
        )
    if ranking.outdated:
        parts.append(f"With outdated runs: {', '.join(ranking.outdated)}.")
    return " ".join(parts)


# The samples and the protocol, in sentences that a paper can use


def incomplete_in_words(all_series: Iterable[Series]) -> str:
    """Beside each rate. Settings with the same shares are named together."""
    shares: dict[str, dict[float | None, list[float]]] = defaultdict(lambda: defaultdict(list))
    datasets = {}
    for series in all_series:
        setting = series.setting
        if (share := incomplete_share(series)) is not None and (share or setting.rate):
            shares[setting.title_without_rate][setting.rate].append(share)
            datasets[setting.title_without_rate] = setting.dataset_title
    dataset_suffices = len(set(datasets.values())) == len(datasets)
    alike = defaultdict(list)
    for title, by_rate in shares.items():
        parts = (
            f"{fmean(by_rate[rate]):.0%}" + ("" if rate is None else f" at rate {rate:g}")
            for rate in sorted(by_rate, key=lambda rate: rate or 0)
        )
        alike[", ".join(parts)].append(datasets[title] if dataset_suffices else title)
    groups = [
        f"{text} ({' and '.join(names)})" if len(alike) > 1 else text
        for text, names in alike.items()
    ]
    return f"Incomplete samples: {'; '.join(groups)}." if groups else ""


def labelled_in_words(all_series: Iterable[Series]) -> str:
    """Empty if every dataset has many samples, each with a label, or has no labels."""
    sentences: dict[str, None] = {}
    for series in all_series:
        if (data := series.data) is None or not data.n_labelled:
            continue
        name, parts = series.setting.dataset_title, []
        if data.n_labelled < data.n_samples:
            parts.append(
                f"In {name}, {data.n_labelled} of {data.n_samples} samples have a label, and the "
                "metrics that need labels are scored on those alone."
            )
        if data.n_labelled < FEW:
            parts.append(
                f"The {data.n_labelled} labelled samples of {name} are few: one is "
                f"{100 / data.n_labelled:.1f}% of them."
            )
        sentences |= dict.fromkeys(parts)
    return " ".join(sentences)


def protocol_paragraph(
    all_series: Sequence[Series],
    metrics: Mapping[str, str],
    spread: str = "standard deviation",
    published: bool = False,
) -> str:
    if not all_series:
        return ""
    settings = [series.setting for series in all_series]
    seeds = sorted({setting.seed for setting in settings})
    repeats = repeats_in_words(series.repeats for series in all_series)
    datasets = listed(map(_dataset, _by_dataset(all_series)))
    sentences = [
        f"We evaluate with mvbench {VERSION} on {datasets}.",
        *_protocols(settings),
        incomplete_in_words(all_series),
        *_holdouts(settings),
        f"Each setting has {repeats} ({'seed' if len(seeds) == 1 else 'seeds'} "
        f"{listed(map(str, seeds))}). A repeat shuffles the samples and draws its own mask, and "
        "every method meets the same ones.",
        "The methods are given the number of clusters, but neither labels nor hidden values.",
        *_exceptions(all_series),
        disclosure(all_series, name_all=published),
        "Published rows are quoted from papers, with their code, settings and masks." * published,
        f"We report the mean and {spread} over the repeats of "
        f"{listed(_defined(name, text, all_series[0]) for name, text in metrics.items())}.",
        labelled_in_words(all_series),
    ]
    return " ".join(filter(None, sentences))


def disclosure(all_series: Iterable[Series], name_all: bool = False) -> str:
    """Whose code each row is, and how it came by its parameters.

    Unless `name_all`, the largest group is not spelt out if it is long.
    """
    rows: dict[str, list[Series]] = defaultdict(list)
    for series in all_series:
        rows[series.method.title].append(series)
    groups: dict[tuple[tuple[str, str], str], list[str]] = defaultdict(list)
    for title, row in rows.items():
        versions = listed(sorted({version for series in row for version in _versions(series)}))
        sources = {_source(series, versions) for series in row}
        mixed = "has other code on each dataset", "have other code on each dataset"
        groups[sources.pop() if len(sources) == 1 else mixed, _parameters(row)].append(title)
    sentences: list[str] = []
    for ((one, several), parameters), titles in sorted(groups.items(), key=lambda g: len(g[1])):
        who = listed(titles)
        if len(sentences) == len(groups) - 1 and len(titles) > _MOST_NAMED and not name_all:
            who = "All other methods" if sentences else "All methods"
        source = f"{several}, and each" if len(titles) > 1 else f"{one}, and"
        sentences.append(f"{who} {source} {parameters}.")
    return " ".join(sentences)


def _versions(series: Series) -> set[str]:
    """Of mvbench. A shipped row that is current stands for the version that ships it."""
    recorded = {run.environment.get("version.mvbench", "") for run in series.full.finished} - {""}
    is_current = series.method.shipped and not series.method.differs_in
    return {VERSION} if is_current or not recorded else recorded


def _source(series: Series, versions: str) -> tuple[str, str]:
    """For one row, and for several. Nothing vouches for the code behind another person's file."""
    method = series.method
    if method.imported and not method.shipped:
        return "is imported from a file of results", "are imported from files of results"
    if not method.origin:  # the first release did not record it for a label
        return "has code of unrecorded origin", "have code of unrecorded origin"
    if not catalog().has(MethodEntry, method.origin):
        return "is not part of mvbench", "are not part of mvbench"
    if catalog().get(MethodEntry, method.origin).wrapper:
        code = f"other code, run through the wrapper {method.origin}"
    elif (plugin := catalog().owner(MethodEntry, method.origin)).package != BUILT_IN:
        code = f"from the package {plugin.package}"
    else:
        version = (
            f"(version {versions}{', in another revision' * (method.differs_in == 'revision')})"
        )
        as_ours = "submitted as " * method.submitted + "mvbench's implementation"
        return f"is {as_ours} {version}", f"are {as_ours}s {version}"
    return f"is {code}", f"are {code}"


def _parameters(row: Sequence[Series]) -> str:
    method = row[0].method
    ways = {
        "has settings for each dataset": method.differs_by_dataset,
        "is tuned in each repeat": method.tuning,
        "is picked from a grid in each setting": method.pick,
        "chooses with the true labels": method.oracle,
    }
    if chosen := listed(text for text, holds in ways.items() if holds):
        return chosen
    if len({assignments(series.method.changes) for series in row}) > 1:
        return "has parameters that vary between the settings"
    return "has one setting for all datasets"


def rate_in_words(setting: Setting) -> str:
    """What the protocols that take the rate call it."""
    entries = (catalog().find(ProtocolEntry, name) for name in setting.protocol.split("+"))
    names = {e.rate_name if e else "rate" for e in entries if not e or e.rate is not None}
    return names.pop() if len(names) == 1 else "rate"


def at_rate(setting: Setting) -> str:
    return "" if setting.rate is None else f", {rate_in_words(setting)} {setting.rate:g}"


def at_rates(settings: Sequence[Setting]) -> str:
    rates = sorted({setting.rate for setting in settings if setting.rate is not None})
    word = "rate" if len(rates) == 1 else "rates"
    return f", at {word} {listed(f'{rate:g}' for rate in rates)}" if rates else ""


def metric_in_words(name: str, text: str, series: Series) -> str:
    metric, suffix = split_score(series, name)
    if suffix not in SAMPLE_SETS:
        return text
    return f"{metric if text == name else text} of the {SAMPLE_SETS[suffix]} samples"


def _defined(name: str, text: str, series: Series) -> str:
    summary = _summary(MetricEntry, split_score(series, name)[0])
    return metric_in_words(name, text, series) + (f" ({summary})" if summary else "")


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
        yield f"The protocol is {title}{at_rates(alike)}{meaning}."


def _holdouts(settings: Sequence[Setting]) -> Iterable[str]:
    if shares := sorted({setting.holdout for setting in settings} - {0}):
        held = listed(f"{100 * share:g}%" for share in shares)
        yield f"Of the complete samples, {held} are held out from training."


def _exceptions(all_series: Sequence[Series]) -> Iterable[str]:
    """All that sets a row apart from its method's defaults, whatever name it is shown by."""
    facts: dict[str, list[str]] = {}
    for series in all_series:
        method = series.method
        other = (
            "Other parameters" + f" on {series.setting.dataset_title}" * method.differs_by_dataset
        )
        found = [f"{other} ({assignments(method.changes)})"] if method.changes else []
        if tuning := method.tuning:
            found.append(f"Tuned in each repeat, with {tuning.budget} by {tuning.criterion}")
        if method.pick:
            found.append(f"The best of {method.n_candidates} settings by {method.pick}")
        if method.oracle:
            found.append("Chosen with the true labels, and so not ranked")
        if method.fill:
            found.append(f"Given complete data, by a {method.fill} fill")
        for fact in found:
            facts.setdefault(fact, []).append(method.title)
    yield "They run at their default parameters" + (", except as follows." if facts else ".")
    yield from (f"{fact}: {listed(titles)}." for fact, titles in facts.items())
    imported = [series.method for series in all_series if series.method.imported]
    if shipped := listed(method.title for method in imported if method.shipped):
        yield f"The results of {shipped} are those that ship with mvbench."
    if others := listed(method.title for method in imported if not method.shipped):
        yield f"Run elsewhere, on the same data and masks: {others}."
