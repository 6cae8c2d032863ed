"""From an experiment to its cells, and the series that say which cell stands where in a table."""

from dataclasses import dataclass, field, replace

from mvbench.data.dataset import Dataset
from mvbench.data.digests import digest
from mvbench.data.draws import DrawDigest, method_seed
from mvbench.errors import InputError, unknown
from mvbench.experiment.grids import MethodTable, method_table, n_settings
from mvbench.experiment.protocols import protocol_names, resolve_chains
from mvbench.experiment.settings import DrawnSetting, draw_settings, load_datasets
from mvbench.experiment.spec import Experiment
from mvbench.fitting.cell import Cell
from mvbench.fitting.diagnosis import N_SNAPSHOTS, OPT_IN
from mvbench.methods.resolving import ResolvedMethod
from mvbench.plugins.catalog import catalog
from mvbench.plugins.entries import MetricEntry
from mvbench.records import (
    COMPLETE_ONLY,
    DIAGNOSTICS,
    FULL,
    NEW_VIEW,
    PREVIOUS_VIEWS,
    Arm,
    CellPosition,
    Claim,
    MethodRecord,
    Series,
)

MAX_CELLS = 100_000


@dataclass
class Plan:
    """Its series name cells by their keys. `cells` holds each once, in the order to run them."""

    experiment: Experiment
    methods: list[ResolvedMethod]
    datasets: dict[str, Dataset]  # by id
    unavailable: dict[str, str]  # datasets that are left out: why
    series: list[Series] = field(default_factory=list)
    cells: dict[str, Cell] = field(default_factory=dict)
    positions: dict[str, CellPosition] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    shipped: list[Series] = field(default_factory=list)


def make_plan(experiment: Experiment, max_mb: float | None = None) -> Plan:
    """Everything that can be wrong with the input shows here, the cheapest checks first."""
    if experiment.claims:
        experiment = experiment.model_copy(update={"safeness": True})
    picked_by = [spec.pick for spec in experiment.methods if spec.pick is not None]
    experiment = experiment.model_copy(update={"metrics": [*experiment.metrics, *picked_by]})
    chains = resolve_chains(experiment)
    _check_size(experiment, len(chains))
    settable = experiment.names_in_use() | set(protocol_names(experiment))
    if unused := experiment.set.keys() - settable:
        raise unknown("name in --set:", min(unused), settable)
    for name in experiment.metrics:
        catalog().get(MetricEntry, name)
    table = method_table(experiment)
    datasets, unavailable = load_datasets(experiment, max_mb)
    settings = [s for loaded in datasets for s in draw_settings(loaded, chains, experiment)]

    by_id = {loaded.id: loaded.dataset for loaded in datasets}
    plan = Plan(experiment, list(table.methods.values()), by_id, unavailable)
    plan.notes = [f"{each.name}: {note}" for each in datasets for note in each.dataset.notes]
    plan.notes += [f"{name} is left out. {why}" for name, why in unavailable.items()]
    claims = _claims(experiment, settings)
    for setting in settings:
        _add_setting(plan, setting, table, claims)
    if experiment.diagnostics and not any(series.diagnostics for series in plan.series):
        plan.notes.append(
            f"No training is recorded: that takes a method with the parameter {OPT_IN}, "
            "listed without a grid."
        )
    return plan


def cell_key(
    method: MethodRecord, drawn: DrawDigest, arm: str, n_clusters: int, random_state: int
) -> str:
    """By value, not by name: the first three views of four are the same cell as three views."""
    fill = method.fill if drawn.incomplete else None
    return digest(
        drawn.data_id, method.identity, fill, arm == COMPLETE_ONLY, n_clusters, random_state
    )


def _check_size(experiment: Experiment, n_chains: int) -> None:
    n_draws = len(experiment.datasets) * max(len(experiment.views), 1) * n_chains
    n_methods = sum(n_settings(spec, experiment) for spec in experiment.methods)
    n_cells = n_draws * n_methods * experiment.repeats
    if n_cells > MAX_CELLS:
        raise InputError(
            f"The experiment has {n_cells:,} cells, and one command runs at most {MAX_CELLS:,}. "
            "Run it in parts, with --dataset or --method, lower --repeats, or thin a grid."
        )


def _claims(experiment: Experiment, settings: list[DrawnSetting]) -> list[Claim]:
    """Those named; otherwise those that the experiment's own design asks about."""
    if experiment.claims or not experiment.safeness:
        return list(dict.fromkeys(experiment.claims))
    incomplete = any(setting.incomplete for setting in settings)
    adds_view = any(len(s.record.view_names) > len(s.specs[0].views) for s in settings)
    views = len(experiment.views) > 1 or adds_view or not incomplete
    asked: dict[Claim, bool] = {"incomplete": incomplete, "views": views}
    return [claim for claim in asked if asked[claim]]


def _arms(setting: DrawnSetting, claims: list[Claim]) -> dict[str, tuple[str, ...]]:
    """The views that each arm is given."""
    names = setting.record.view_names
    arms = {FULL: names}
    if "incomplete" in claims and setting.incomplete:
        arms[COMPLETE_ONLY] = names
    if "views" in claims and len(names) > 1:
        arms |= {PREVIOUS_VIEWS: names[:-1], NEW_VIEW: names[-1:]}
    return {arm: views for arm, views in arms.items() if views in setting.digests}


def _add_setting(
    plan: Plan, setting: DrawnSetting, table: MethodTable, claims: list[Claim]
) -> None:
    arms, metrics = _arms(setting, claims), setting.loaded.metrics

    def new_series(method: MethodRecord) -> Series:
        return Series(
            setting=setting.record,
            # Complete data needs no fill, so its rows name none.
            method=method if setting.incomplete else method.model_copy(update={"fill": None}),
            arms={arm: Arm(view_names=views, cells=[]) for arm, views in arms.items()},
            metrics={metric.name: metric.higher_is_better for metric in metrics},
            label_free=[metric.name for metric in metrics if not metric.needs_labels],
            claims=claims,
            margin=plan.experiment.margin,
            first_repeats=plan.experiment.repeats,
            data=setting.loaded.record,
        )

    by_title = {title: new_series(method.record) for title, method in table.methods.items()}
    plan.series += by_title.values()
    for pick in table.picks.values():
        candidates = [by_title[title].key for title in pick.candidates]
        plan.series.append(new_series(pick.record).model_copy(update={"candidates": candidates}))
    # Full arms first: a complete-only arm then finds the pre-training that it can share.
    for arm, views in arms.items():
        for repeat in range(plan.experiment.repeats):
            for title, series in by_title.items():
                cell = _cell(setting, table.methods[title], arm, views, repeat)
                series.arms[arm].cells.append(cell.key)
                _add_cell(plan, cell, setting, series, arm)
    for title, method in table.methods.items():
        # The settings of a grid have the sensitivity map instead.
        wanted = plan.experiment.diagnostics and title in table.on_their_own
        if wanted and OPT_IN in method.record.params:
            cell = _diagnosed_cell(setting, method)
            by_title[title].diagnostics = cell.key
            _add_cell(plan, cell, setting, by_title[title], DIAGNOSTICS)


def _add_cell(plan: Plan, cell: Cell, setting: DrawnSetting, series: Series, arm: str) -> None:
    known = plan.positions.get(cell.key)
    if known is None or (arm == FULL and known.arm != FULL):
        drawn = setting.digests[cell.views][cell.draw.repeat]
        plan.cells[cell.key] = cell
        plan.positions[cell.key] = CellPosition(
            series, arm, cell.draw.repeat, drawn.mask_id, drawn.data_id, cell.random_state
        )


def _diagnosed_cell(setting: DrawnSetting, method: ResolvedMethod) -> Cell:
    """The first repeat once more, so that snapshots touch no table's scores or times."""
    snapshots = {OPT_IN: method.record.params[OPT_IN] or N_SNAPSHOTS}
    method = replace(method, arguments={**method.arguments, **snapshots})
    cell = _cell(setting, method, FULL, setting.record.view_names, 0)
    key = digest(cell.key, DIAGNOSTICS, sorted(metric.name for metric in cell.metrics))
    return replace(cell, key=key, diagnosed=True)


def _cell(
    setting: DrawnSetting, method: ResolvedMethod, arm: str, views: tuple[str, ...], repeat: int
) -> Cell:
    loaded, spec, drawn = setting.loaded, setting.specs[repeat], setting.digests[views][repeat]
    random_state = method_seed(spec.seed, repeat)
    return Cell(
        key=cell_key(method.record, drawn, arm, loaded.n_clusters, random_state),
        dataset_id=loaded.id,
        draw=spec,
        views=views,
        complete_only=arm == COMPLETE_ONLY,
        module=method.module,
        method_identity=method.record.identity,
        pickled_method=method.pickled,
        n_clusters=loaded.n_clusters,
        random_state=random_state,
        metrics=loaded.metrics,
    )
