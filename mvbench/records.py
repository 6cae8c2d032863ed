"""Settings, methods, runs and results, as plain data.

A series is one method in one setting. Each of its arms lists a cell for each repeat, and a cell
that has been fitted has a run. The store, an exported file and the shipped files all yield these.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from mvbench.data.digests import digest
from mvbench.errors import in_words
from mvbench.plugins.parameters import as_text

Claim = Literal["incomplete", "views"]
Status = Literal["finished", "failed", "timeout", "skipped"]
Axis = list[Any] | dict[str, Any]  # of a search space: its values, or a range's low, high and log

FULL = "full"
COMPLETE_ONLY = "complete-only"
PREVIOUS_VIEWS = "previous-views"
NEW_VIEW = "new-view"
DIAGNOSTICS = "diagnostics"  # no arm: a fit of its own, which enters no table
COMPARISONS = {"incomplete": (COMPLETE_ONLY,), "views": (PREVIOUS_VIEWS, NEW_VIEW)}  # by claim

# Scores that the harness adds to those of the metrics, with the same suffixes for sets of samples.
N_LABELLED, LARGEST_CLUSTER, MEAN_CLUSTER = (
    "n_labelled",
    "largest_cluster_share",
    "mean_cluster_size",
)
LUMPED = 0.95  # a partition with this share of the samples in one cluster is degenerate
EXTENDED = "_extended"  # the suffix for all samples, once the harness has labelled the incomplete

# Why a row no longer belongs to its name: its method, data, parameters or a metric has changed.
Outdated = Literal["earlier-method", "earlier-data", "earlier-params", "earlier-metric"]
# Why a method was not tuned in an experiment that tunes.
Untuned = Literal["", "grid", "oracle", "fixed-space", "no-space"]

MAX_TRIALS = 1000


def assignments(params: Mapping[str, Any]) -> str:
    """`a=1, b=text`."""
    return ", ".join(f"{name}={as_text(value)}" for name, value in sorted(params.items()))


def _with_params(name: str, params: Mapping[str, Any]) -> str:
    return f"{name} [{assignments(params)}]" if params else name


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
    shown_as: str = Field(default="", exclude=True)  # a report's own name for the dataset

    @property
    def key(self) -> str:
        return digest(self.model_dump(exclude={"citation"}))

    @property
    def dataset_title(self) -> str:
        return self.shown_as or _with_params(self.dataset, self.dataset_params)

    @property
    def protocol_title(self) -> str:
        return _with_params(self.protocol, self.protocol_params)

    @property
    def title_without_rate(self) -> str:
        views = "1 view" if len(self.view_names) == 1 else f"{len(self.view_names)} views"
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
    n_labelled: int | None = None  # version 1 did not record it


class Scale(BaseModel, frozen=True):
    """How to read a metric's values. See `MetricEntry`."""

    share: bool | None = None
    chance: float | None = None

    def is_share(self, values: Iterable[float]) -> bool:
        """As declared, or else as the metric's values allow."""
        return all(abs(value) <= 1 for value in values) if self.share is None else self.share


class Tuning(BaseModel, frozen=True):
    trials: int
    criterion: str
    space: dict[str, Axis]
    declared: bool  # whether the space is the method's own, less the parameters that were changed

    @property
    def key(self) -> str:
        return digest(self.trials, self.criterion, self.space)

    @property
    def budget(self) -> str:
        return "1 trial" if self.trials == 1 else f"{self.trials} trials"


class MethodRecord(BaseModel, frozen=True):
    name: str
    origin: str = ""  # the registered name, file.py:Class or class, whatever its label
    revision: int
    params: dict[str, Any]
    changed: list[str]  # the parameters that the user set to something else than their default
    labelled: bool  # whether `name` is a label of the user's
    fill: str | None
    oracle: bool
    citation: str
    risk_margin: float
    risk_across_views: bool
    grid: dict[str, Any] = {}  # its setting in a grid; for a pick, the setting that was picked
    pick: str | None = None  # the metric by which this row takes the best setting of a grid
    choices: dict[str, list[Any]] = {}  # the values among which a pick chooses
    n_candidates: int = 0
    tuning: Tuning | None = None  # with `oracle`, the labels choose among its trials
    untuned: Untuned = ""
    per_dataset: bool = False  # its row has other parameters on other datasets
    shared: dict[str, Any] = {}  # of such a row, the changes on all datasets that its title shows
    code: str = ""  # a digest of its code and libraries, as far as they are known before a fit
    identity: str = ""  # of that and its parameters
    source: str = ""  # for file.py:Class, a digest of that file alone
    imported: bool = False  # its runs come from a results file
    # These depend on what else is installed and stored, and are set whenever results are read.
    differs_in: str = Field(default="", exclude=True)  # "revision" or "parameters"
    shows_choices: bool = Field(default=False, exclude=True)  # as another row has the same title
    submitted: bool = Field(default=False, exclude=True)  # to the leaderboard
    shipped: bool = Field(default=False, exclude=True)  # imported, and among mvbench's own results
    label_varies: bool = Field(default=False, exclude=True)  # between datasets, in what it names
    number: int = Field(default=0, exclude=True)  # among the experiment's rows; it gives the colour
    # A report sets this. Under its own name, a row still says its fill and if it is an oracle.
    shown_as: str = Field(default="", exclude=True)

    @property
    def changes(self) -> dict[str, Any]:
        return {name: self.params[name] for name in self.changed}

    @property
    def shown_params(self) -> dict[str, Any]:
        """A parameter that was searched has no one value, and holds its space."""
        return self.params | (self.tuning.space if self.tuning else {})

    @property
    def name_covers_changes(self) -> bool:
        """Whether the row stays the same row when its parameters change."""
        return self.labelled or self.per_dataset

    @property
    def differs_by_dataset(self) -> bool:
        """Whether it has settings for each dataset, declared or under a label."""
        return self.per_dataset or self.label_varies

    @property
    def is_grid_point(self) -> bool:
        """One of several settings that were tried, and not the default. It is never ranked."""
        return not self.pick and any(name in self.changed for name in self.grid)

    @property
    def key(self) -> str:
        """Equal for the rows that a later run replaces."""
        kind = (self.pick, self.choices, self.fill, self.oracle, self.imported)
        tuning = [self.tuning.key] if self.tuning else []
        per_dataset = ["per dataset"] if self.per_dataset else []
        return digest(self.name, self._distinctive_params, kind, *tuning, *per_dataset)

    @property
    def detailed_name(self) -> str:
        """A pick's is the same in every setting, whatever it picked there."""
        details = [assignments(self._distinctive_params)] if self._distinctive_params else []
        if self.pick:
            among = f" over {assignments(self.choices)}" if self.shows_choices else ""
            details.append(f"best of {self.n_candidates} by {self.pick}{among}")
        if self.tuning:
            over = f" over {assignments(self.tuning.space)}" if self.shows_choices else ""
            details.append(f"tuned: {self.tuning.budget} by {self.tuning.criterion}{over}")
        return f"{self.name} [{', '.join(details)}]" if details else self.name

    @property
    def title(self) -> str:
        marks = ["settings per dataset"] if self.differs_by_dataset else []
        marks += ["oracle"] if self.oracle else []
        marks += ["submitted"] if self.submitted else []
        if self.imported and not self.shown_as:
            marks += ["imported", f"other {self.differs_in}"] if self.differs_in else ["imported"]
        title = self.shown_as or self.detailed_name
        if self.fill:
            title += f" ({self.fill} fill)"
        return f"{title} ({', '.join(marks)})" if marks else title

    @property
    def _distinctive_params(self) -> dict[str, Any]:
        changes = self.shared if self.name_covers_changes else self.changes
        return changes | ({} if self.pick else self.grid)


class Dependencies(BaseModel, frozen=True):
    """What a fit loaded, each with a digest or a version. See `cache/dependencies.py`."""

    root: str  # the folder of the method's code, and
    cwd: str  # the working folder, from which the files of a moved project are found again
    names_its_folder: bool = False  # the code or a parameter spells one of those two out
    states: dict[str, str]  # by "kind:name"


class Scoring(BaseModel, frozen=True):
    """The identity of the metrics that scored a run."""

    definitions: dict[str, str]  # by name, a digest of its entry
    loaded: Dependencies  # by all of them together


@dataclass
class Run:
    """What came of one cell."""

    status: Status
    reason: str = ""  # for people to read; nothing is decided by it
    met_limit: bool = False  # of memory, or within a search also of time
    scores: dict[str, float] = field(default_factory=dict)
    metrics: tuple[str, ...] = ()  # those that were scored, also where one gave no value
    oracle_choice: str = ""
    chosen: dict[str, Any] = field(default_factory=dict)  # the parameters that a search chose
    mask_id: str = ""
    data_id: str = ""
    partition_id: str = ""
    environment: dict[str, str] = field(default_factory=dict)  # hardware, platform and versions
    cell: str = ""
    cache_key: str = ""  # with `dependencies`, it says whether the run can serve again
    dependencies: Dependencies | None = None
    scoring: Scoring | None = None  # earlier releases did not record it
    run_id: str = ""  # in MLflow
    # The store keeps these, and reading results leaves them there.
    curves: dict[str, list[float]] = field(default_factory=dict)
    traces: dict[str, dict[int, float]] = field(default_factory=dict)  # curves with their steps
    files: dict[str, str] = field(default_factory=dict)  # name to text

    @property
    def settled(self) -> bool:
        """A cell that failed or timed out is tried again."""
        return self.status in ("finished", "skipped")

    @property
    def reusable(self) -> bool:
        """One that met a limit of size, or lost a trial to a limit, is tried again too."""
        return self.settled and not self.met_limit


class Arm(BaseModel):
    """The run itself, or one of its comparisons. Both lists go by repeat."""

    view_names: tuple[str, ...]
    cells: list[str]
    runs: list[Run | None] = Field(default=[], exclude=True)  # None for a cell that has not run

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


class Remark(BaseModel, frozen=True):
    """A doubt about a row, found when it is read. See `cache/freshness.py`."""

    kind: Literal[
        "revision", "parameters", "unknown-parameters", "other-data", "other-metric", "leaked-fill"
    ]
    then: str = ""  # the row's revision, or those of its parameters or metrics that differ
    now: str = ""  # the installed method's

    def __str__(self) -> str:
        return in_words(self.kind, then=self.then, now=self.now)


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
    scales: dict[str, Scale] = {}  # by metric
    same_draw_as: list[int] = []  # by repeat, the first with the same data and mask but for order
    max_repeats: int | None = None  # set once repeats were added until a verdict was reached
    after_fixed_test: bool = False  # a verdict was given before `max_repeats` was set
    from_version_1: bool = False  # its verdicts were first given by that release's rule
    first_margin: float | None = None  # if a later run changed it
    outdated: list[Outdated] = []
    # In an export, a digest of each plugin's metric. A store's runs have their `scoring` instead.
    metric_sources: dict[str, str] = Field(default={}, exclude=True)
    remarks: list[Remark] = Field(default=[], exclude=True)
    code_checked: bool = Field(default=False, exclude=True)  # against the files at hand

    @property
    def title(self) -> str:
        return f"{self.method.title}: {self.setting.title}"

    @property
    def key(self) -> str:
        return digest(self.setting.key, self.method.key)

    @property
    def full(self) -> Arm:
        return self.arms[FULL]

    @property
    def repeats(self) -> int:
        return len(self.full.cells)

    @property
    def runs(self) -> list[Run]:
        return [run for arm in self.arms.values() for run in arm.runs if run]

    @property
    def warnings(self) -> list[str]:
        """Why it may not belong to the code, data or parameters of its name, in words."""
        return [*map(in_words, self.outdated), *map(str, self.remarks)]

    @property
    def sequential(self) -> bool:
        """Whether the data had a say in the number of repeats, which its tests must allow for."""
        return self.max_repeats is not None

    @property
    def original_margin(self) -> float:
        return self.margin if self.first_margin is None else self.first_margin

    def with_runs(self, runs: Mapping[str, Run]) -> Self:
        """`runs` goes by cell."""
        arms = {
            name: arm.model_copy(update={"runs": [runs.get(cell) for cell in arm.cells]})
            for name, arm in self.arms.items()
        }
        return self.model_copy(update={"arms": arms})

    def with_method(self, **changes: Any) -> Self:
        return self.model_copy(update={"method": self.method.model_copy(update=changes)})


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


@dataclass
class Results:
    """An experiment."""

    name: str
    series: list[Series] = field(default_factory=list)
    runs: dict[str, Run] = field(default_factory=dict)  # a store's, by cell, in a table or not
    unavailable: dict[str, str] = field(default_factory=dict)  # datasets that were left out: why

    @property
    def planned(self) -> dict[str, Run | None]:
        """The cells that the tables list."""
        arms = (arm for series in self.series for arm in series.arms.values())
        return {cell: run for arm in arms for cell, run in zip(arm.cells, arm.runs, strict=True)}

    @property
    def n_waiting(self) -> int:
        return sum(run is None for run in self.planned.values())

    @property
    def n_failed(self) -> int:
        return sum(run is not None and not run.settled for run in self.planned.values())

    @property
    def own(self) -> Self:
        """Without what was imported."""
        return replace(self, series=[each for each in self.series if not each.method.imported])
