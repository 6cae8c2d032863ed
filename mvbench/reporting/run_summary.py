"""What `mvbench run` prints when it is done: each arm of each setting, with its cost."""

from collections import defaultdict

from mvbench.analysis.partitions import incomplete_share, labelled_in_words
from mvbench.analysis.rows import distinct_arms
from mvbench.analysis.scores import caveats, moments, same_draws, unit_of, units_in_words
from mvbench.records import FULL, Results, Series, assignments
from mvbench.reporting.document import Document, Item, Statement, Table
from mvbench.reporting.wording import rounded


def run_summary(results: Results) -> Document:
    by_setting: dict[str, list[tuple[Series, str]]] = defaultdict(list)
    for series, variant in distinct_arms(results):
        by_setting[series.setting.key].append((series, variant))
    units = {name: unit_of(series, name) for series in results.series for name in series.metrics}
    labelled = labelled_in_words(results.series)
    where = "" if labelled else ", on all samples"
    lines = [f"Scores {units_in_words(units)}{where}: mean ± standard deviation over n repeats."]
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
    tables = [_table(arms) for arms in by_setting.values()]
    return Document(results.name, "run", [], [], tables, [Statement("", line) for line in lines])


def _table(arms: list[tuple[Series, str]]) -> Table:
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
            rounded(figures["cpu_seconds_mean"], 1),
        ]
        count = str(n_finished) if n_finished == len(arm.runs) else f"{n_finished}/{len(arm.runs)}"
        mark = table.footnote("; ".join(caveats(series, variant)))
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
