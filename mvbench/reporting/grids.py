"""The rows that together are one grid."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from mvbench.data.digests import digest
from mvbench.plugins.parameters import as_text
from mvbench.records import Results, Series


@dataclass(frozen=True)
class ParameterGrid:
    """One method in one setting. `axes` gives the values of the parameters that vary, as text."""

    points: list[Series]
    axes: dict[str, list[str]]

    @property
    def title(self) -> str:
        first = self.points[0]
        update = {
            "changed": [name for name in first.method.changed if name not in self.axes],
            "grid": {k: v for k, v in first.method.grid.items() if k not in self.axes},
            "shown_as": "",
        }
        return f"{first.with_method(**update).method.title}: {first.setting.title}"


def grids_of(results: Results, n_varied: int) -> list[ParameterGrid]:
    """The grids in which so many parameters vary, and of which a cell has finished."""
    families: dict[str, list[Series]] = defaultdict(list)
    for series in results.series:
        method = series.method
        if method.grid and not method.pick:
            rest = {name: v for name, v in method.params.items() if name not in method.grid}
            family = digest(series.setting.key, method.name, method.fill, method.oracle, rest)
            families[family + digest(sorted(method.grid))].append(series)
    grids = []
    for members in families.values():
        points = [series.method.grid for series in members]
        axes = {name: _in_order([point[name] for point in points]) for name in points[0]}
        axes = {name: ticks for name, ticks in axes.items() if len(ticks) > 1}
        if len(axes) == n_varied and any(series.full.finished for series in members):
            grids.append(ParameterGrid(members, axes))
    return grids


def _in_order(values: list[Any]) -> list[str]:
    """Numbers in rising order, anything else in the order of the grid."""
    numbers = all(isinstance(value, int | float) for value in values)
    return list(dict.fromkeys(map(as_text, sorted(values) if numbers else values)))
