"""One score as a table shows it, and the legend that explains its marks."""

from collections.abc import Sequence

from mvbench.analysis.partitions import incomplete_in_words, labelled_in_words
from mvbench.analysis.scores import PERCENT, SHORTFALLS, Score, units_in_words
from mvbench.reporting.captions import repeats_in_words
from mvbench.reporting.document import Emphasis, Item, Table, in_legend
from mvbench.reporting.published import PublishedRow
from mvbench.stats.paired import MIN_PAIRS

PUBLISHED = "Published rows have their paper's repeats, and are not ranked."
_EMPHASIS: dict[int | None, Emphasis] = {1: "best", 2: "second"}


def score_item(table: Table, score: Score) -> Item:
    mark = table.footnote("; ".join(score.notes))
    if score.mean is None:
        causes = [word for status, word in SHORTFALLS.items() if score.arm.count(status)]
        return Item(causes[0] if causes else "-" if score.arm.finished else "not run", mark=mark)
    emphasis = _EMPHASIS.get(score.place, "") if score.fair else "aside"
    text = score.unit.mean_and_std(score.mean, score.std)
    return Item(text, emphasis, mark, tied=score.standing == "tied")


def published_item(row: PublishedRow | None, metric: str, mark: str = "") -> Item:
    figures = row.figures if row else {}
    text = PERCENT.mean_and_std(figures.get(f"{metric}_mean"), figures.get(f"{metric}_std"))
    return Item(text, "aside", mark)


def legend(scores: Sequence[Score], has_published: bool) -> str:
    repeats = repeats_in_words(len(score.arm.runs) for score in scores)
    standings = {score.standing for score in scores}
    units = units_in_words({score.metric: score.unit for score in scores})
    parts = [in_legend(f"Scores {units}: mean ± standard deviation over {repeats}.")]
    if "best" in standings:
        lower = " (the lowest, where lower is better)" if any(s.sign < 0 for s in scores) else ""
        parts.append(f"{{best}}: the best mean{lower}.")
    if any(score.place == 2 for score in scores):
        parts.append("{second}: the second best.")
    if standings & {"tied", "worse"}:
        parts.append(
            "{tied}: not significantly worse than the best (paired t-test on the repeats that both "
            "have, 0.05, Holm-corrected within the setting)."
        )
    if any(s.standing == "untested" and len(s.by_repeat) < MIN_PAIRS for s in scores):
        parts.append(f"With fewer than {MIN_PAIRS} repeats, no difference is tested.")
    if any(score.method.is_grid_point for score in scores):
        parts.append("Of a grid, only the default and a label-free pick are ranked.")
    if any(score.method.tuning and score.fair for score in scores):
        parts.append("A tuned method chose its parameters in each repeat, without the labels.")
    if any(score.method.oracle for score in scores):
        parts.append("An oracle chooses with the true labels, and is not ranked.")
    if any(score.method.imported for score in scores):
        parts.append("Imported rows were run elsewhere, on the same data and masks.")
    if any(score.by_repeat and not score.whole for score in scores):
        parts.append("A mean that lacks repeats or samples is not ranked.")
    series = [score.series for score in scores]
    parts += [in_legend(incomplete_in_words(series)), in_legend(labelled_in_words(series))]
    if has_published:
        parts.append(PUBLISHED)
    return " ".join(filter(None, parts))
