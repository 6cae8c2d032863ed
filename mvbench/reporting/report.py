"""What `mvbench report` says of an experiment, and more briefly `run` and `results`."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from statistics import fmean
from typing import TYPE_CHECKING, Any

from mvbench.analysis.comparison import scores_by_setting
from mvbench.analysis.partitions import incomplete_share, mean_labelled
from mvbench.analysis.ranking import Ranking, rank_experiment
from mvbench.analysis.rows import (
    Names,
    Selection,
    distinct_arms,
    identifying_fields,
    named_metrics,
    result_rows,
    select,
)
from mvbench.analysis.safeness import SafenessTest, by_claim, safeness_tests
from mvbench.analysis.scores import (
    SettingScores,
    chosen_metrics,
    counts,
    moments,
    same_draws,
    unit_of,
)
from mvbench.records import FULL, Results, Run, Series, assignments
from mvbench.reporting import wording
from mvbench.reporting.comparison import rank_table
from mvbench.reporting.document import (
    BLANK,
    PAGE_ROWS,
    Document,
    Drawing,
    Item,
    Statement,
    Table,
    in_legend,
)
from mvbench.reporting.sources import PublishedFigures, citations
from mvbench.reporting.style import Naming
from mvbench.reporting.tables import score_tables, wide_rows
from mvbench.reporting.text import aligned
from mvbench.reporting.verdicts import statements
from mvbench.storage.exports import with_shipped_marks

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Diagnose = Callable[[Results, Naming], "dict[str, Figure]"]

_PAGE_DATASETS = 4  # that a table of costs holds


def report_document(
    results: Results,
    metrics: Names = (),
    published: bool = False,
    diagnose: Diagnose | None = None,
    selection: Selection | None = None,
) -> Document:
    """Figures and ranks are of the metrics asked for, or else of the headline alone."""
    selection = selection or Selection()
    papers, warnings = PublishedFigures() if published else None, wording.progress(results)
    results = replace(results, series=with_shipped_marks(results.series))
    selected = select(results, selection, papers.methods if papers else ())
    if papers and selected.methods is not None:
        papers.keep(selected.methods)
    results, names = selected.results, named_metrics(results, metrics)
    naming = Naming(selected.order, names, selected.formulas)
    by_metric = scores_by_setting(results, list(names) or chosen_metrics(results, ()))
    pictured = [settings for settings in by_metric.values() if settings][: len(names) or 1]
    theirs = _published_rows(results, papers, list(by_metric)) if papers else []
    rankings = [ranked for settings in pictured if (ranked := rank_experiment(settings))]
    settings_shown = {series.setting.key for series in results.series}
    tests = safeness_tests(selected.in_every_setting) if selection.wants("verdicts") else []
    found = [tested for tested in tests if tested.series.setting.key in settings_shown]
    tables = []
    if selection.wants("main"):
        tables += score_tables(by_metric, "main", selected.order, names, papers)
    if selection.wants("scores"):
        tables += score_tables(by_metric, selection.across, selected.order, names, papers)
    if selection.wants("ranks"):
        tables += [rank_table(ranked, naming.metric(ranked.metric)) for ranked in rankings]
    for table in tables if selected.n_hidden else ():
        table.legend += (
            f" Not shown or compared: {wording.counted(selected.n_hidden, 'other row')}."
        )
    sources, bibtex = citations(results, [row["source"] for row in theirs])
    document = Document(
        title=results.name,
        stem="report",
        rows=_mean_rows(results, by_metric) + theirs,
        warnings=warnings,
        tables=tables + (_cost_tables(results.series, naming) if selection.wants("costs") else []),
        statements=list(statements(found)),
        citations=sources,
        bibtex=bibtex,
        protocol=wording.protocol_paragraph(
            results.series, {m: naming.metric(m) for m in by_metric}, published=bool(theirs)
        ),
        formulas=selected.formulas,
        more_rows={"wide": wide_rows(by_metric)},
    )
    if papers and results.series and not theirs:
        document.warnings.append(
            "No published figure has the dataset, views, protocol and rate of a setting here."
        )
    document.draw = lambda: _drawings(
        document, results, pictured, rankings, found, naming, diagnose
    )
    return document


def _mean_rows(results: Results, by_metric: dict[str, list[SettingScores]]) -> list[dict[str, Any]]:
    scores = {
        (id(score.series), metric): score
        for metric, settings in by_metric.items()
        for in_setting in settings
        for score in in_setting
    }
    rows = []
    for series, variant in distinct_arms(results):
        arm, notes = series.arms[variant], wording.caveats(series, variant)
        row = identifying_fields(series, variant) | {"variant": variant} | counts(arm)
        row |= moments(arm, by_metric)
        places = {}
        for metric in by_metric:
            score = scores.get((id(series), metric)) if variant == FULL else None
            row[f"{metric}_standing"] = score.standing if score else "unranked"
            notes += wording.score_notes(score) if score else []
            places[f"{metric}_place"] = score.place if score else None
        samples = {
            "missing_samples": incomplete_share(series, variant),
            "n_labelled": mean_labelled(series, ""),
        }
        rows.append(row | {"note": "; ".join(dict.fromkeys(notes))} | places | samples)
    return rows


def _published_rows(
    results: Results, papers: PublishedFigures, metrics: list[str]
) -> list[dict[str, Any]]:
    names = [f"{metric}_{moment}" for metric in metrics for moment in ("mean", "std")]
    one_of_each = {s.setting.model_copy(update={"seed": 0}).key: s for s in results.series}
    return [
        identifying_fields(series)
        | {"method": row.method, "label": row.title, "oracle": row.oracle, "variant": "published"}
        | dict.fromkeys(("params", "revision", "fill", "seed", "outdated"))
        | {"n_clusters": series.setting.n_clusters, "imported": False}
        | {name: row.figures.get(name) for name in names}
        | {"note": row.note, "source": row.source}
        for series in one_of_each.values()
        for row in papers.matching(series.setting)
        if row.figures.keys() & names
    ]


def _cost_tables(all_series: Sequence[Series], naming: Naming) -> list[Table]:
    runs: dict[tuple[str, str], list[Run]] = defaultdict(list)
    view_counts: dict[str, set[int]] = defaultdict(set)
    for setting in (series.setting for series in all_series):
        view_counts[setting.dataset_title].add(len(setting.view_names))
    for series in (series for series in all_series if series.full.finished):
        name, n_views = series.setting.dataset_title, len(series.setting.view_names)
        name += f", {n_views}V" if len(view_counts[name]) > 1 else ""  # cost follows the views
        runs[series.method.title, name] += series.full.finished
    datasets = list(dict.fromkeys(dataset for _, dataset in runs))
    tables = []
    for start in range(0, len(datasets), _PAGE_DATASETS):
        shown = datasets[start : start + _PAGE_DATASETS]
        methods = sorted({method for method, dataset in runs if dataset in shown}, key=naming.place)
        pages = (methods[at : at + PAGE_ROWS] for at in range(0, len(methods), PAGE_ROWS))
        for page in pages:
            whose = wording.disclosure(s for s in all_series if s.method.title in page)
            tables.append(replace(_cost_table(page, shown, runs), disclosure=whose))
    return tables


def _cost_table(
    methods: list[str], datasets: list[str], runs: dict[tuple[str, str], list[Run]]
) -> Table:
    table = Table(
        "Time and memory",
        ["method", *["CPU s", "MB"] * len(datasets)],
        1,
        [(dataset, 2) for dataset in datasets],
        caption=f"CPU time and peak memory of one fit on {wording.listed(datasets)}.",
    )
    places = [(method, dataset) for method in methods for dataset in datasets]
    usual = wording.usual_machine(run for place in places for run in runs.get(place, ()))

    def items(found: list[Run]) -> list[Item]:
        seconds = [run.scores["cpu_seconds"] for run in found]
        peaks = [run.scores["peak_mb"] for run in found if "peak_mb" in run.scores]
        time = wording.seconds_text(fmean(seconds)) if seconds else BLANK
        mark = table.footnote(wording.other_machines(found, usual))
        return [Item(time, mark=mark), Item(f"{max(peaks):,.0f}" if peaks else BLANK)]

    table.blocks = [
        [
            [Item(m), *(item for d in datasets for item in items(runs.get((m, d), [])))]
            for m in methods
        ]
    ]
    table.legend = in_legend(
        f"The mean CPU seconds over the finished runs of all settings shown, on one thread of "
        f"{usual}. Memory is the highest that a worker held during a "
        "fit, with its libraries and data."
    )
    return table


def _drawings(
    document: Document,
    results: Results,
    pictured: list[list[SettingScores]],
    rankings: list[Ranking],
    found: list[SafenessTest],
    naming: Naming,
    diagnose: Diagnose | None,
) -> Iterator[Drawing]:
    from mvbench.reporting.diagnostics import grids_of, parameter_curve
    from mvbench.reporting.figures import critical_difference, forests, score_figures

    for settings in pictured:
        yield from score_figures(settings, naming)
        for grid in grids_of(results, 1):
            yield parameter_curve(grid, settings[0][0].metric, naming)
    yield from (critical_difference(ranked, "ranks", naming) for ranked in rankings)
    yield from forests(by_claim(found), naming)
    if diagnose is not None:
        diagnostics = diagnose(results, naming)
        if not diagnostics:
            document.warnings.append("No run of this experiment recorded diagnostics.")
        elif lacking := [
            title
            for title in naming.order
            if not any(
                s.diagnostics or s.method.grid for s in results.series if s.method.title == title
            )
        ]:
            document.warnings.append(
                f"No diagnostics for {wording.listed(lacking)}. They take a run of your own with "
                "--diagnostics, of a method with transform or snapshots."
            )
        for name, figure in diagnostics.items():
            yield Drawing(f"diagnostic-{name}", name.replace("-", " "), figure)


def run_summary(results: Results) -> Document:
    """Each arm of each setting, with its cost."""
    by_setting: dict[str, list[tuple[Series, str]]] = defaultdict(list)
    for series, variant in distinct_arms(results):
        by_setting[series.setting.key].append((series, variant))
    units = {name: unit_of(series, name) for series in results.series for name in series.metrics}
    labelled = wording.labelled_in_words(results.series)
    where = "" if labelled else ", on all samples"
    lines = [
        f"Scores {wording.units_in_words(units)}{where}: mean ± standard deviation over n repeats."
    ]
    lines += [labelled] if labelled else []
    if any(series.method.tuning for series in results.series):
        lines.append(
            "A tuned method's CPU time covers all its trials. `mvbench results` shows each choice."
        )
    if any(series.method.oracle for series in results.series):
        lines.append("An oracle's figure is the best of several, chosen with the true labels.")
    lines += [f"Not run: {name}, which could not be downloaded." for name in results.unavailable]
    lines += [
        f"{series.title} picked {assignments(series.method.grid)}."
        for series in results.series
        if series.method.pick and series.method.grid
    ]
    tables = [_setting_table(arms) for arms in by_setting.values()]
    return Document(results.name, "run", [], [], tables, [Statement("", line) for line in lines])


def _setting_table(arms: list[tuple[Series, str]]) -> Table:
    metrics = list(dict.fromkeys(name for series, _ in arms for name in series.metrics))
    table = Table(_heading(arms[0][0]), ["method", *metrics, "CPU s", "n"], 1, blocks=[[]])
    for series, variant in arms:
        arm, title = series.arms[variant], series.method.title
        figures, n_finished = moments(arm, metrics), len(arm.finished)
        row = [
            title if variant == FULL else f"{title}, {variant}",
            *(
                unit_of(series, name).mean_and_std(figures[f"{name}_mean"], figures[f"{name}_std"])
                for name in metrics
            ),
            wording.rounded(figures["cpu_seconds_mean"], 1),
        ]
        count = str(n_finished) if n_finished == len(arm.runs) else f"{n_finished}/{len(arm.runs)}"
        mark = table.footnote("; ".join(wording.caveats(series, variant)))
        table.blocks[0].append([*map(Item, row), Item(count, mark=mark)])
    if not same_draws(series for series, _ in arms):
        table.legend = "The data changed between these methods' runs. Run them all again."
    return table


def _heading(series: Series) -> str:
    setting, share = series.setting, incomplete_share(series)
    holdout = f", hold-out {setting.holdout:g}" if setting.holdout else ""
    facts = [f"{setting.n_clusters} clusters", ", ".join(setting.view_names)]
    facts += [f"{share:.0%} of samples incomplete"] if share else []
    return f"{setting.title}{holdout}, seed {setting.seed} ({'; '.join(facts)})"


def results_text(results: Results) -> str:
    """A line for each run."""
    units = {name: unit_of(series, name) for series in results.series for name in series.metrics}
    names = ["dataset", "protocol", "label", "variant", "status", "views", "rate", "seed", "repeat"]
    header = [*("method" if name == "label" else name for name in names), *units, "CPU s", "MB", ""]
    lines = []
    for row in result_rows(results):
        choice = f"chose {assignments(row['chosen'])}" if row["chosen"] else ""
        lines.append(
            [
                *(BLANK if row[name] is None else str(row[name]) for name in names),
                *(unit.figure(row[name]) for name, unit in units.items()),
                *(wording.rounded(row["cpu_seconds"], 2), wording.rounded(row["peak_mb"], 0)),
                "; ".join(filter(None, [choice, row["reason"], row["outdated"]])),
            ]
        )
    return aligned(header, lines, left=(*range(5), len(header) - 1))
