"""What the store holds, apart from how MLflow holds it. Change these only with FORMAT_VERSION.

A series is one method in one setting. It lists its cells by identity, so that tables show
exactly the runs of the latest plan, and one run can serve several series. A field that is added
needs a default, with which older stores still read.
"""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from pydantic import BaseModel, Field

from mvbench.data.digests import digest
from mvbench.fitting.cell import Status
from mvbench.plugins.parameters import as_text

FORMAT_VERSION = 1

Claim = Literal["incomplete", "views"]

FULL = "full"
COMPLETE_ONLY = "complete-only"
PREVIOUS_VIEWS = "previous-views"
NEW_VIEW = "new-view"
DIAGNOSTICS = "diagnostics"  # no arm: a fit of its own, which enters no table


def assignments(params: dict[str, Any]) -> str:
    """`a=1, b=text`."""
    return ", ".join(f"{name}={as_text(value)}" for name, value in sorted(params.items()))


class Setting(BaseModel, frozen=True):
    dataset: str
    dataset_params: dict[str, Any]
    citation: str
    view_names: tuple[str, ...]
    protocol: str
    protocol_params: dict[str, Any]
    rate: float | None
    holdout: float
    seed: int
    n_clusters: int

    @property
    def key(self) -> str:
        return digest(self.model_dump(exclude={"citation"}))

    @property
    def dataset_title(self) -> str:
        return self.dataset + (f" [{assignments(self.dataset_params)}]" * bool(self.dataset_params))

    @property
    def protocol_title(self) -> str:
        params = self.protocol_params
        return self.protocol + (f" [{assignments(params)}]" * bool(params))

    @property
    def title_without_rate(self) -> str:
        views = f"{len(self.view_names)} view{'s' * (len(self.view_names) > 1)}"
        return f"{self.dataset_title}, {views}, {self.protocol_title}"

    @property
    def title(self) -> str:
        return self.title_without_rate + ("" if self.rate is None else f" {self.rate:g}")


class DataRecord(BaseModel, frozen=True):
    """The dataset as loaded, before any protocol."""

    id: str
    n_samples: int
    n_classes: int | None
    view_shapes: dict[str, tuple[int, ...]]


class MethodRecord(BaseModel, frozen=True):
    name: str
    params: dict[str, Any]
    changed: list[str]  # the parameters that the user set to something else than their default
    labelled: bool  # whether `name` is the user's own label, which then says all
    fill: str | None
    oracle: bool
    citation: str
    risk_margin: float
    risk_across_views: bool
    grid: dict[str, Any] = {}  # its setting in a grid; for a pick, the setting that was picked
    pick: str | None = None  # the metric by which this row takes the best setting of a grid
    n_candidates: int = 0
    identity: str = ""  # of its code, libraries and parameters
    imported: bool = False  # its runs come from a results file

    @property
    def changes(self) -> dict[str, Any]:
        return {name: self.params[name] for name in self.changed}

    @property
    def title(self) -> str:
        """A pick's title is the same in every setting, whatever it picked there."""
        shown = ({} if self.labelled else self.changes) | ({} if self.pick else self.grid)
        picked = self.pick and f"best of {self.n_candidates} by {self.pick}"
        details = ", ".join(filter(None, [assignments(shown), picked]))
        marks = ", ".join(["oracle"] * self.oracle + ["imported"] * self.imported)
        return (
            self.name
            + f" [{details}]" * bool(details)
            + f" ({self.fill} fill)" * bool(self.fill)
            + f" ({marks})" * bool(marks)
        )


class Arm(BaseModel):
    view_names: tuple[str, ...]
    cells: list[str]  # by repeat


class Series(BaseModel):
    setting: Setting
    method: MethodRecord
    arms: dict[str, Arm]
    metrics: dict[str, bool]  # whether higher is better; the first one is the headline
    claims: list[Claim]
    margin: float
    first_repeats: int
    data: DataRecord | None = None
    candidates: list[str] = []  # for a pick, the keys of the series that it chooses among
    diagnostics: str | None = None  # the cell that was fitted with snapshots
    label_free: list[str] = []  # the metrics that are computed from the views
    first_margin: float | None = None  # if a later run changed it
    outdated: bool = Field(default=False, exclude=True)  # a later version of the method has run
    outdated_at_export: bool = False  # the same, in the store that an imported series comes from

    @property
    def title(self) -> str:
        return f"{self.method.title}: {self.setting.title}"

    @property
    def key(self) -> str:
        return digest(self.setting.key, self.method.title)

    @property
    def repeats(self) -> int:
        return len(self.arms[FULL].cells)

    @property
    def original_margin(self) -> float:
        return self.margin if self.first_margin is None else self.first_margin

    def succeeding(self, earlier: "Series") -> "Series":
        """This plan, without losing what an earlier one for the same method and data holds.

        A narrower command hides no finished repeat; an edited method or dataset starts afresh.
        """
        if not _same_start(self.arms[FULL], earlier.arms[FULL]):
            return self
        arms = earlier.arms | {
            name: arm
            for name, arm in self.arms.items()
            if name not in earlier.arms or len(arm.cells) >= len(earlier.arms[name].cells)
        }
        margin_moved = earlier.claims and self.claims and self.margin != earlier.margin
        update = {
            "method": self.method.model_copy(
                update={"grid": self.method.grid or earlier.method.grid}
            ),
            "arms": arms,
            "metrics": earlier.metrics | self.metrics,
            "claims": list(dict.fromkeys(earlier.claims + self.claims)),
            "margin": self.margin if self.claims else earlier.margin,
            "first_margin": earlier.original_margin if margin_moved else earlier.first_margin,
            "label_free": list(dict.fromkeys(earlier.label_free + self.label_free)),
            "first_repeats": earlier.first_repeats,
            "diagnostics": self.diagnostics or earlier.diagnostics,
        }
        return self.model_copy(update=update)


def _same_start(one: Arm, other: Arm) -> bool:
    return all(a == b for a, b in zip(one.cells, other.cells, strict=False))


@dataclass(frozen=True)
class CellPosition:
    """Where a cell stands in its experiment."""

    series: Series
    arm: str
    repeat: int
    mask_id: str
    data_id: str
    random_state: int

    @property
    def views_of(self) -> str:
        """The arm whose views the cell is given."""
        return FULL if self.arm == DIAGNOSTICS else self.arm

    @property
    def title(self) -> str:
        arm = "" if self.arm == FULL else f" {self.arm}"
        return f"{self.series.method.title}{arm}: {self.series.setting.title}, repeat {self.repeat}"


@dataclass(frozen=True)
class Run:
    """A recorded cell."""

    run_id: str
    status: Status
    reason: str
    mask_id: str
    data_id: str
    oracle_choice: str
    metrics: tuple[str, ...]  # those that were scored, also where one gave no value
    scores: dict[str, float]
    environment: dict[str, str] = field(default_factory=dict)  # hardware, platform and versions

    @property
    def settled(self) -> bool:
        """A cell that failed or timed out is tried again."""
        return self.status in ("finished", "skipped")


@dataclass
class Results:
    """An experiment as stored. A planned cell that has not run yet is absent from `runs`."""

    name: str
    series: list[Series] = field(default_factory=list)
    runs: dict[str, Run] = field(default_factory=dict)  # by cell
    unavailable: dict[str, str] = field(default_factory=dict)  # datasets that were left out: why

    @property
    def planned(self) -> set[str]:
        return {
            cell for series in self.series for arm in series.arms.values() for cell in arm.cells
        }

    @property
    def n_waiting(self) -> int:
        return len(self.planned - self.runs.keys())

    @property
    def n_failed(self) -> int:
        return sum(not self.runs[cell].settled for cell in self.planned & self.runs.keys())

    @property
    def own(self) -> "Results":
        """Without what was imported."""
        return replace(self, series=[each for each in self.series if not each.method.imported])

    def arm_runs(self, series: Series, arm: str) -> list[Run | None]:
        """By repeat."""
        return [self.runs.get(cell) for cell in series.arms[arm].cells]
