"""Settings that differ in one thing, the rate or the views: a table's block, a figure's lines."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from mvbench.analysis.scores import Score, SettingScores
from mvbench.records import Setting
from mvbench.reporting.wording import counted

Axis = Literal["rate", "views"]


@dataclass(frozen=True)
class Sweep:
    axis: Axis
    dataset: str  # with as much as tells it from the others
    conditions: str
    fields: dict[float | None, SettingScores]  # by rate or count of views, rising

    @property
    def title(self) -> str:
        return f"{self.dataset}; {self.conditions}"

    def heading(self, x: float | None) -> str:
        return "-" if x is None else f"{x:g}V" if self.axis == "views" else f"{x:g}"

    def by_method(self) -> dict[str, dict[float | None, Score]]:
        rows: dict[str, dict[float | None, Score]] = defaultdict(dict)
        for x, scores in self.fields.items():
            for score in scores:
                rows[score.method.title][x] = score
        return rows


Block = dict[str, Sweep]  # one dataset, by metric


def sweeps(fields: Sequence[SettingScores], axis: Axis) -> list[Sweep]:
    of_dataset: dict[str, list[Setting]] = defaultdict(list)
    groups: dict[Hashable, list[SettingScores]] = defaultdict(list)
    for scores in fields:
        setting = scores[0].setting
        of_dataset[setting.dataset_title].append(setting)
        fixed = setting.view_names if axis == "rate" else None
        key = (setting.dataset_title, setting.n_clusters, conditions(setting, axis), fixed)
        groups[key].append(scores)
    found = []
    for group in groups.values():
        chains = [_by_rate(group)] if axis == "rate" else _nested(group)
        for chain in chains:
            last = list(chain.values())[-1][0].setting
            name = _dataset(last, of_dataset[last.dataset_title], axis, len(chains) > 1)
            found.append(Sweep(axis, name, conditions(last, axis), chain))
    return found


def blocks_by_conditions(fields: dict[str, list[SettingScores]]) -> Iterator[list[Block]]:
    """The blocks that can share a table, as they were run under the same conditions."""
    alike: dict[str, dict[str, list[SettingScores]]] = defaultdict(lambda: defaultdict(list))
    for metric, settings in fields.items():
        for scores in settings:
            alike[conditions(scores[0].setting, "rate")][metric].append(scores)
    for by_metric in alike.values():
        axis = natural_axis(next(iter(by_metric.values())))
        tables: dict[str, dict[str, Block]] = defaultdict(lambda: defaultdict(dict))
        for metric, settings in by_metric.items():
            for sweep in sweeps(settings, axis):
                tables[sweep.conditions][sweep.dataset][metric] = sweep
        yield from (list(blocks.values()) for blocks in tables.values())


def natural_axis(fields: Sequence[SettingScores]) -> Axis:
    """The rate, unless only the views vary."""
    for axis in ("rate", "views"):
        if any(len(sweep.fields) > 1 for sweep in sweeps(fields, axis)):
            return axis
    return "rate"


def conditions(setting: Setting, axis: Axis) -> str:
    rate = "" if axis == "rate" or setting.rate is None else f" {setting.rate:g}"
    holdout = f", hold-out {setting.holdout:g}" if setting.holdout else ""
    return f"protocol {setting.protocol_title}{rate}{holdout}, seed {setting.seed}"


def _by_rate(group: list[SettingScores]) -> dict[float | None, SettingScores]:
    ordered = sorted(group, key=lambda scores: scores[0].setting.rate or 0)
    return {scores[0].setting.rate: scores for scores in ordered}


def _nested(group: list[SettingScores]) -> list[dict[float | None, SettingScores]]:
    """Chains of selections, in each of which a selection holds the views of the one before."""
    chains: list[list[SettingScores]] = []
    for scores in sorted(group, key=lambda scores: -len(scores[0].setting.view_names)):
        views = set(scores[0].setting.view_names)
        holders = [chain for chain in chains if views < set(chain[0][0].setting.view_names)]
        if holders:
            holders[0].insert(0, scores)
        else:
            chains.append([scores])
    return [{len(scores[0].setting.view_names): scores for scores in chain} for chain in chains]


def _dataset(setting: Setting, siblings: list[Setting], axis: Axis, several: bool) -> str:
    selections = {sibling.view_names for sibling in siblings}
    count = len(setting.view_names)
    name = setting.dataset_title
    if several or (axis == "rate" and sum(len(views) == count for views in selections) > 1):
        name += f" ({', '.join(setting.view_names)})"
    elif axis == "rate" and len(selections) > 1:
        name += f", {counted(count, 'view')}"
    if len({sibling.n_clusters for sibling in siblings}) > 1:
        name += f", {setting.n_clusters} clusters"
    return name
