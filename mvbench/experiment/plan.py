"""From an experiment to its cells, and the series that say which cell stands where in a table."""

from dataclasses import dataclass, field, replace

from mvbench.data.dataset import Dataset
from mvbench.data.digests import digest
from mvbench.data.draws import method_seed
from mvbench.errors import InputError, unknown
from mvbench.experiment.grids import MethodTable, line_up, n_settings
from mvbench.experiment.methods import Resolved
from mvbench.experiment.protocols import protocol_names, resolve_chains
from mvbench.experiment.settings import DrawnSetting, draw_settings, load_sources
from mvbench.experiment.spec import Experiment
from mvbench.fitting.cell import Cell
from mvbench.fitting.diagnosis import N_SNAPSHOTS, OPT_IN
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
    Results,
    Series,
)
from mvbench.storage.importing import marked, require_same_draws
from mvbench.storage.shipped import shipped_for

MAX_CELLS = 100_000


@dataclass
class Plan:
    """`cells` holds each cell once, in the order in which to run them."""

    experiment: Experiment
    series: list[Series] = field(default_factory=list)
    cells: dict[str, Cell] = field(default_factory=dict)
    places: dict[str, CellPosition] = field(default_factory=dict)
    datasets: dict[str, Dataset] = field(default_factory=dict)
    unavailable: dict[str, str] = field(default_factory=dict)  # datasets that are left out: why
    notes: list[str] = field(default_factory=list)
    shipped: Results = field(default_factory=lambda: Results("shipped"))


def make_plan(experiment: Experiment, max_mb: float | None = None) -> Plan:
    """Everything that can be wrong with the input shows here, the cheapest checks first."""
    if experiment.claims:
        experiment = experiment.model_copy(update={"safeness": True})
    picked_by = [spec.pick for spec in experiment.methods if spec.pick is not None]
    experiment = experiment.model_copy(update={"metrics": [*experiment.metrics, *picked_by]})
    chains = resolve_chains(experiment)
    _check_size(experiment, len(chains))
    settable = experiment.names_in_use() | set(protocol_names(experiment))
    for name in experiment.set.keys() - settable:
        raise unknown("name in --set:", name, settable)
    for name in experiment.metrics:
        catalog().get(MetricEntry, name)
    lineup = line_up(experiment)
    sources, unavailable = load_sources(experiment, max_mb)
    settings = [s for source in sources for s in draw_settings(source, chains, experiment)]

    plan = Plan(experiment, datasets={source.id: source.dataset for source in sources})
    plan.notes = [f"{source.name}: {note}" for source in sources for note in source.dataset.notes]
    plan.unavailable = unavailable
    plan.notes += [f"{name} is left out. {why}" for name, why in unavailable.items()]
    claims = _claims(experiment, settings)
    for setting in settings:
        _add_setting(plan, setting, lineup, claims)
    if experiment.diagnostics and not any(series.diagnostics for series in plan.series):
        plan.notes.append(
            f"No training is recorded: that takes a method with the parameter {OPT_IN}, "
            "listed without a grid."
        )
    if experiment.shipped:
        _add_shipped(plan)
    return plan


def _add_shipped(plan: Plan) -> None:
    settings = {series.setting.key: series.setting for series in plan.series}
    plan.shipped = marked(shipped_for(settings))
    require_same_draws(plan.shipped, plan.places.values(), "Leave out --shipped.")
    covered = {series.setting.key for series in plan.shipped.series}
    plan.notes += [
        f"No results are shipped for {setting.title}, seed {setting.seed}."
        for key, setting in settings.items()
        if key not in covered
    ]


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
    adds_view = any(len(s.record.view_names) > len(s.recipes[0].views) for s in settings)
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
    return {arm: views for arm, views in arms.items() if views in setting.glimpses}


def _add_setting(
    plan: Plan,
    setting: DrawnSetting,
    lineup: MethodTable,
    claims: list[Claim],
) -> None:
    arms, methods = _arms(setting, claims), list(lineup.methods.values())

    def new_series(method: MethodRecord) -> Series:
        return Series(
            setting=setting.record,
            # Complete data needs no fill, so its rows name none.
            method=method if setting.incomplete else method.model_copy(update={"fill": None}),
            arms={arm: Arm(view_names=views, cells=[]) for arm, views in arms.items()},
            metrics={metric.name: metric.higher_is_better for metric in setting.source.metrics},
            label_free=[m.name for m in setting.source.metrics if not m.needs_labels],
            claims=claims,
            margin=plan.experiment.margin,
            first_repeats=plan.experiment.repeats,
            data=setting.source.record,
        )

    if not setting.incomplete:
        methods = [replace(m, contender=replace(m.contender, fill=None)) for m in methods]
    all_series = [new_series(method.record) for method in methods]
    plan.series += all_series
    keys = {title: series.key for title, series in zip(lineup.methods, all_series, strict=True)}
    for pick in lineup.picks.values():
        candidates = [keys[title] for title in pick.candidates]
        plan.series.append(new_series(pick.record).model_copy(update={"candidates": candidates}))
    # Full arms first: a complete-only arm then finds the pre-training that it can share.
    for arm, views in arms.items():
        for repeat, glimpse in enumerate(setting.glimpses[views]):
            for method, series in zip(methods, all_series, strict=True):
                cell = _cell(setting, method, arm, views, repeat)
                series.arms[arm].cells.append(cell.id)
                known = plan.places.get(cell.id)
                if known is None or (arm == FULL and known.arm != FULL):
                    plan.cells[cell.id] = cell
                    plan.places[cell.id] = CellPosition(
                        series, arm, repeat, glimpse.mask_id, glimpse.data_id, cell.random_state
                    )
    for method, series in zip(methods, all_series, strict=True):
        # The settings of a grid have the sensitivity map instead.
        wanted = plan.experiment.diagnostics and method.record.title in lineup.on_their_own
        if wanted and OPT_IN in method.contender.params:
            _add_diagnostics(plan, setting, method, series)


def _add_diagnostics(plan: Plan, setting: DrawnSetting, method: Resolved, series: Series) -> None:
    """The first repeat once more, so that snapshots touch no table's scores or times."""
    views, params = setting.record.view_names, method.contender.params
    cell, glimpse = _cell(setting, method, FULL, views, 0), setting.glimpses[views][0]
    contender = replace(cell.contender, params={**params, OPT_IN: params[OPT_IN] or N_SNAPSHOTS})
    identity = digest(cell.id, DIAGNOSTICS, sorted(metric.name for metric in cell.metrics))
    series.diagnostics = identity
    plan.cells[identity] = replace(cell, id=identity, contender=contender, diagnosed=True)
    plan.places[identity] = CellPosition(
        series, DIAGNOSTICS, 0, glimpse.mask_id, glimpse.data_id, cell.random_state
    )


def _cell(
    setting: DrawnSetting, method: Resolved, arm: str, views: tuple[str, ...], repeat: int
) -> Cell:
    source, recipe, glimpse = (
        setting.source,
        setting.recipes[repeat],
        setting.glimpses[views][repeat],
    )
    random_state = method_seed(recipe.seed, repeat)
    complete_only = arm == COMPLETE_ONLY
    # By value, not by name: the first three views of four are the same cell as three views.
    identity = digest(
        glimpse.data_id,
        method.identity,
        method.contender.fill if glimpse.incomplete else None,
        complete_only,
        source.n_clusters,
        random_state,
    )
    return Cell(
        identity,
        source.id,
        recipe,
        views,
        complete_only,
        method.contender,
        source.n_clusters,
        random_state,
        source.metrics,
    )
