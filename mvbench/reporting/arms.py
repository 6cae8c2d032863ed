"""The arms of an experiment as tables show them: each one once, with its runs."""

from dataclasses import dataclass
from typing import Any, Self

from mvbench.records import FULL, Results, Run, Series


@dataclass(frozen=True)
class ArmRuns:
    series: Series
    arm: str
    runs: list[Run | None]  # by repeat; None for a cell that has not run

    @classmethod
    def of(cls, contents: Results, series: Series, arm: str = FULL) -> Self:
        return cls(series, arm, contents.arm_runs(series, arm))

    @property
    def finished(self) -> list[Run]:
        return [run for run in self.runs if run and run.status == "finished"]

    @property
    def partial(self) -> bool:
        """Whether the method left samples without a label."""
        return any(share < 1 for share in self.values("labelled_share"))

    def values(self, score: str) -> list[float]:
        return [run.scores[score] for run in self.finished if score in run.scores]

    def count(self, status: str) -> int:
        return sum(run is not None and run.status == status for run in self.runs)


def distinct_arms(contents: Results) -> list[ArmRuns]:
    """A comparison that is another setting's own run, as 2 views are for 3, is not repeated."""
    seen = {(s.method.name, cell) for s in contents.series for cell in s.arms[FULL].cells}
    arms = []
    for series in contents.series:
        for name, arm in series.arms.items():
            cells = {(series.method.name, cell) for cell in arm.cells}
            if name == FULL or not cells <= seen:
                arms.append(ArmRuns.of(contents, series, name))
            seen |= cells
    return arms


def identifying_fields(series: Series, arm: str = FULL) -> dict[str, Any]:
    """The fields that say, in every kind of row, what was run."""
    setting, method, views = series.setting, series.method, series.arms[arm].view_names
    return {
        "dataset": setting.dataset,
        "dataset_params": setting.dataset_params,
        "views": len(views),
        "view_names": list(views),
        "protocol": setting.protocol,
        "protocol_params": setting.protocol_params,
        "rate": setting.rate,
        "holdout": setting.holdout,
        "n_clusters": method.params.get("n_clusters", setting.n_clusters),
        "method": method.name,
        "label": method.title,
        "params": method.params,
        "fill": method.fill,
        "oracle": method.oracle,
        "imported": method.imported,
        "seed": setting.seed,
    }
