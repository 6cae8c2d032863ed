"""What `mvbench report` says."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from mvbench.analysis.comparison import scores_by_setting
from mvbench.analysis.partitions import incomplete_share, mean_labelled
from mvbench.analysis.ranking import Ranking, rank_table, ranking
from mvbench.analysis.rows import (
    Names,
    Selection,
    distinct_arms,
    identifying_fields,
    named_metrics,
    select,
)
from mvbench.analysis.safeness import SafenessTest, by_claim, safeness_tests
from mvbench.analysis.scores import SettingScores, caveats, chosen_metrics, counts, moments
from mvbench.records import FULL, Results
from mvbench.reporting.captions import protocol_paragraph
from mvbench.reporting.citations import citations
from mvbench.reporting.cost_tables import cost_tables
from mvbench.reporting.crosswise import crosswise_tables
from mvbench.reporting.document import Document, Drawing, Statement
from mvbench.reporting.grids import grids_of
from mvbench.reporting.published import PublishedFigures
from mvbench.reporting.score_tables import score_tables, wide_rows
from mvbench.reporting.verdicts import beside, plain_verdict, sentence
from mvbench.reporting.wording import counted, progress

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Diagnose = Callable[[], "dict[str, Figure]"]


def report_document(
    results: Results,
    metrics: Names = (),
    published: bool = False,
    diagnose: Diagnose | None = None,
    selection: Selection | None = None,
) -> Document:
    """Figures and ranks are of the metrics asked for, or else of the headline alone."""
    selection = selection or Selection()
    selected, warnings = select(results, selection), progress(results)
    results, names = selected.results, named_metrics(results, metrics)
    by_metric = scores_by_setting(results, list(names) or chosen_metrics(results, ()))
    pictured = [settings for settings in by_metric.values() if settings][: len(names) or 1]
    papers = PublishedFigures() if published else None
    theirs = _published_rows(results, papers, list(by_metric)) if papers else []
    rankings = [ranked for settings in pictured if (ranked := ranking(settings))]
    settings_shown = {series.setting.key for series in results.series}
    tests = safeness_tests(selected.in_every_setting)
    found = [tested for tested in tests if tested.series.setting.key in settings_shown]
    lay_out = crosswise_tables if selection.across == "datasets" else score_tables
    tables = lay_out(by_metric, papers, names) if selection.wants("scores") else []
    tables += map(rank_table, rankings) if selection.wants("ranks") else []
    for table in tables if selected.n_hidden else ():
        table.legend += f" Not shown or compared: {counted(selected.n_hidden, 'other row')}."
    sources, bibtex = citations(results, [row["source"] for row in theirs])
    document = Document(
        title=results.name,
        stem="report",
        rows=_mean_rows(results, by_metric) + theirs,
        warnings=warnings,
        tables=tables + (cost_tables(results.series) if selection.wants("costs") else []),
        statements=list(_statements(found)),
        citations=sources,
        bibtex=bibtex,
        protocol=protocol_paragraph(results.series, {m: names.get(m, m) for m in by_metric}),
        formulas=selected.formulas,
        more_rows={"wide": wide_rows(by_metric)},
    )
    if papers and results.series and not theirs:
        document.warnings.append(
            "No published figure has the dataset, views, protocol and rate of a setting here."
        )
    document.draw = lambda: _drawings(document, results, pictured, rankings, found, diagnose)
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
        arm, notes = series.arms[variant], caveats(series, variant)
        row = identifying_fields(series, variant) | {"variant": variant} | counts(arm)
        row |= moments(arm, by_metric)
        places = {}
        for metric in by_metric:
            score = scores.get((id(series), metric)) if variant == FULL else None
            row[f"{metric}_standing"] = score.standing if score else "unranked"
            notes += score.notes if score else []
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


def _statements(found: list[SafenessTest]) -> Iterator[Statement]:
    several_seeds = len({tested.series.setting.seed for tested in found}) > 1
    for headline, others in by_claim(found):
        words = f"{plain_verdict(headline, several_seeds)} {beside(headline, others)}"
        yield Statement(headline.verdict, words.strip(), sentence(headline, with_objections=False))


def _drawings(
    document: Document,
    results: Results,
    pictured: list[list[SettingScores]],
    rankings: list[Ranking],
    found: list[SafenessTest],
    diagnose: Diagnose | None,
) -> Iterator[Drawing]:
    from mvbench.reporting.figures.forest import forests
    from mvbench.reporting.figures.parameter import parameter_curve
    from mvbench.reporting.figures.ranks import critical_difference
    from mvbench.reporting.figures.scores import score_figures

    for settings in pictured:
        yield from score_figures(settings)
        yield from (parameter_curve(grid, settings[0][0].metric) for grid in grids_of(results, 1))
    yield from (critical_difference(ranked, "ranks") for ranked in rankings)
    yield from forests(by_claim(found))
    if diagnose is not None:
        diagnostics = diagnose()
        if not diagnostics:
            document.warnings.append("No run of this experiment recorded diagnostics.")
        for name, figure in diagnostics.items():
            yield Drawing(f"diagnostic-{name}", name.replace("-", " "), figure)
