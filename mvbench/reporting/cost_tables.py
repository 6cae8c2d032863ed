"""The time and memory of each method on each dataset."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean, mode

from mvbench.records import Run, Series
from mvbench.reporting.document import PAGE_ROWS, Item, Table, in_legend
from mvbench.reporting.wording import listed

_MOST_DATASETS = 4  # what a page holds


def cost_tables(all_series: Sequence[Series]) -> list[Table]:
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
    for start in range(0, len(datasets), _MOST_DATASETS):
        shown = datasets[start : start + _MOST_DATASETS]
        methods = list(dict.fromkeys(method for method, dataset in runs if dataset in shown))
        pages = (methods[at : at + PAGE_ROWS] for at in range(0, len(methods), PAGE_ROWS))
        tables += [_table(page, shown, runs) for page in pages]
    return tables


def _table(
    methods: list[str], datasets: list[str], runs: dict[tuple[str, str], list[Run]]
) -> Table:
    table = Table(
        "Time and memory",
        ["method", *["CPU s", "MB"] * len(datasets)],
        1,
        [(dataset, 2) for dataset in datasets],
        caption=f"CPU time and peak memory of one fit on {listed(datasets)}.",
    )
    places = [(method, dataset) for method in methods for dataset in datasets]
    usual = usual_machine(run for place in places for run in runs.get(place, ()))

    def items(found: list[Run]) -> list[Item]:
        seconds = [run.scores["cpu_seconds"] for run in found]
        peaks = [run.scores["peak_mb"] for run in found if "peak_mb" in run.scores]
        time = seconds_text(fmean(seconds)) if seconds else "-"
        mark = table.footnote(other_machines(found, usual))
        return [Item(time, mark=mark), Item(f"{max(peaks):,.0f}" if peaks else "-")]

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


def machine_of(run: Run) -> str:
    return run.environment.get("hardware") or "an unknown processor"


def usual_machine(runs: Iterable[Run]) -> str:
    return mode(map(machine_of, runs))


def other_machines(runs: Iterable[Run], usual: str) -> str:
    """For a footnote; empty if all ran on the usual one."""
    others = listed(machine for machine in map(machine_of, runs) if machine != usual)
    return others and f"on {others}"


def seconds_text(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 1 else f"{value:.2f}"
