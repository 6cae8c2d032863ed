"""From an experiment to its cells, and the series that say which cell stands where in a table."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import product

from mvbench.cache.freshness import with_revision_marks
from mvbench.data.dataset import Dataset
from mvbench.data.digests import digest
from mvbench.data.draws import DrawDigest, method_seed
from mvbench.errors import InputError, in_words, unknown
from mvbench.experiment.methods import MethodTable, method_tables, n_settings
from mvbench.experiment.settings import (
    DrawnSetting,
    draw_settings,
    load_datasets,
    protocol_names,
    resolve_chains,
)
from mvbench.experiment.spec import Experiment
from mvbench.fitting.diagnosis import N_SNAPSHOTS, OPT_IN
from mvbench.fitting.fit import Cell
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
    Scale,
    Series,
)
from mvbench.storage.exports import require_same_draws, shipped_for
from mvbench.workers.local import Pool

MAX_CELLS = 100_000


@dataclass
class Plan:
    """Its series name cells by their keys. `cells` holds each once, in the order to run them."""

    experiment: Experiment
    tables: dict[str, MethodTable]  # by the dataset's name
    settings: list[DrawnSetting]
    claims: list[Claim]
    datasets: dict[str, Dataset]  # by id
    unavailable: dict[str, str]  # datasets that are left out: why
    series: list[Series] = field(default_factory=list)
    cells: dict[str, Cell] = field(default_factory=dict)
    positions: dict[str, CellPosition] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    shipped: list[Series] = field(default_factory=list)
    pool: Pool = field(default_factory=Pool)  # planning may have started its first worker

    @property
    def methods(self) -> list[ResolvedMethod]:
        return [method for table in self.tables.values() for method in table.methods.values()]


def make_plan(
    experiment: Experiment, max_mb: float | None = None, pool: Pool | None = None
) -> Plan:
    """Everything that can be wrong with the input shows here, the cheapest checks first.

    With a `pool`, methods are loaded there rather than here, where that saves time.
    """
    if experiment.claims:
        experiment = experiment.model_copy(update={"safeness": True})
    picked_by = [spec.pick for spec in experiment.methods if spec.pick is not None]
    experiment = experiment.model_copy(update={"metrics": [*experiment.metrics, *picked_by]})
    _check_max_repeats(experiment)
    chains = resolve_chains(experiment)
    _check_size(experiment, len(chains))
    settable = experiment.names_in_use() | set(protocol_names(experiment))
    if unused := experiment.set.keys() - settable:
        raise unknown("name in --set:", min(unused), settable)
    for name in experiment.metrics:
        catalog().get(MetricEntry, name)
    tables = method_tables(experiment, pool)
    datasets, unavailable = load_datasets(experiment, max_mb)
    settings = [s for loaded in datasets for s in draw_settings(loaded, chains, experiment)]

    by_id = {loaded.id: loaded.dataset for loaded in datasets}
    plan = Plan(experiment, tables, settings, _claims(experiment, settings), by_id, unavailable)
    plan.pool = pool or plan.pool
    plan.notes = [f"{each.name}: {note}" for each in datasets for note in each.dataset.notes]
    plan.notes += [f"{name} is left out. {why}" for name, why in unavailable.items()]
    plan.notes += _tuning_notes(experiment, plan.methods)
    for setting in settings:
        by_title = _series_by_title(plan, setting)
        _add_repeats(plan, setting, by_title, dict.fromkeys(by_title, experiment.repeats))
        _add_picks(plan, setting, by_title)
        _add_diagnostics(plan, setting, by_title)
    if experiment.max_repeats and all(len(series.arms) == 1 for series in plan.series):
        raise InputError(
            "--max-repeats needs a claim to test, and no setting here has a comparison: that "
            "takes incomplete samples, as from --rate, or a second view."
        )
    if experiment.diagnostics and not any(series.diagnostics for series in plan.series):
        plan.notes.append(
            f"No training is recorded: that takes a method with transform or {OPT_IN}, "
            "listed without a grid, and not tuned."
        )
    return plan


def with_repeats(plan: Plan, repeats: Mapping[str, int]) -> Plan:
    """A plan of those series whose keys are in `repeats`, each with so many."""
    more = Plan(plan.experiment, plan.tables, [], plan.claims, plan.datasets, plan.unavailable)
    for setting in plan.settings:
        keys = {title: series.key for title, series in _series_by_title(more, setting).items()}
        counts = {title: repeats.get(key, 0) for title, key in keys.items()}
        longer = setting.with_repeats(max(counts.values()))
        more.settings.append(longer)
        _add_repeats(more, longer, _series_by_title(more, longer), counts)
    return more


def cell_key(
    method: MethodRecord, drawn: DrawDigest, arm: str, n_clusters: int, random_state: int
) -> str:
    """By value, not by name: the first three views of four are the same cell as three views."""
    fill = method.fill if drawn.incomplete else None
    return digest(
        drawn.data_id, method.identity, fill, arm == COMPLETE_ONLY, n_clusters, random_state
    )


def _check_max_repeats(experiment: Experiment) -> None:
    if experiment.max_repeats is None:
        return
    if experiment.max_repeats < experiment.repeats:
        raise InputError(
            f"--max-repeats is {experiment.max_repeats}, below the {experiment.repeats} of "
            "--repeats, with which the run starts. Raise the one or lower the other."
        )
    if not experiment.safeness:
        raise InputError("--max-repeats needs a claim to test. Add --safeness, or --claim.")


def _tuning_notes(experiment: Experiment, methods: list[ResolvedMethod]) -> list[str]:
    if not experiment.tune:
        given = [spec.title for spec in experiment.methods if spec.search_space is not None]
        return [f"The search_space of {title} is not used without --tune." for title in given]
    untuned = {m.record.name: m.record.untuned for m in methods if m.record.untuned}
    return [f"{name} is not tuned: {in_words(why)}." for name, why in untuned.items()]


def _check_size(experiment: Experiment, n_chains: int) -> None:
    n_draws = sum(len(experiment.views_of(name)) or 1 for name in experiment.datasets) * n_chains
    n_methods = sum(n_settings(spec, experiment) for spec in experiment.methods)
    n_cells = n_draws * n_methods * (experiment.max_repeats or experiment.repeats)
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
    views = experiment.varies_views or adds_view or not incomplete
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


def _series(plan: Plan, setting: DrawnSetting, method: MethodRecord) -> Series:
    """Without cells as yet."""
    arms, metrics = _arms(setting, plan.claims), setting.loaded.metrics
    return Series(
        setting=setting.record,
        # Complete data needs no fill, so its rows name none.
        method=method if setting.incomplete else method.model_copy(update={"fill": None}),
        arms={arm: Arm(view_names=views, cells=[]) for arm, views in arms.items()},
        metrics={metric.name: metric.higher_is_better for metric in metrics},
        label_free=[metric.name for metric in metrics if not metric.needs_labels],
        scales={metric.name: Scale(share=metric.share, chance=metric.chance) for metric in metrics},
        claims=plan.claims,
        margin=plan.experiment.margin,
        first_repeats=plan.experiment.repeats,
        max_repeats=plan.experiment.max_repeats,
        same_draw_as=setting.same_draw_as,
        data=setting.loaded.record,
    )


def _series_by_title(plan: Plan, setting: DrawnSetting) -> dict[str, Series]:
    methods = plan.tables[setting.loaded.name].methods
    return {title: _series(plan, setting, method.record) for title, method in methods.items()}


def _add_repeats(
    plan: Plan, setting: DrawnSetting, by_title: Mapping[str, Series], counts: Mapping[str, int]
) -> None:
    table = plan.tables[setting.loaded.name]
    plan.series += [series for title, series in by_title.items() if counts[title]]
    # Work that others can share comes first: full arms, and the trials that an oracle reads.
    oracles = {t for t, m in table.methods.items() if m.record.tuning and m.record.oracle}
    arms = _arms(setting, plan.claims)
    for is_oracle, arm, repeat in product((False, True), arms, range(max(counts.values()))):
        for title, count in counts.items():
            if repeat < count and (title in oracles) == is_oracle:
                cell = _cell(setting, table.methods[title], arm, arms[arm], repeat)
                by_title[title].arms[arm].cells.append(cell.key)
                _add_cell(plan, cell, setting, by_title[title], arm)


def _add_picks(plan: Plan, setting: DrawnSetting, by_title: Mapping[str, Series]) -> None:
    for pick in plan.tables[setting.loaded.name].picks.values():
        update = {"candidates": [by_title[title].key for title in pick.candidates]}
        plan.series.append(_series(plan, setting, pick.record).model_copy(update=update))


def _add_diagnostics(plan: Plan, setting: DrawnSetting, by_title: Mapping[str, Series]) -> None:
    table = plan.tables[setting.loaded.name]
    for title, method in table.methods.items():
        # The settings of a grid have the sensitivity map instead.
        wanted = plan.experiment.diagnostics and title in table.on_their_own
        if wanted and (OPT_IN in method.record.params or method.has_transform):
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
    if OPT_IN in method.record.params:
        method = method.with_arguments({OPT_IN: method.record.params[OPT_IN] or N_SNAPSHOTS})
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
        data_id=drawn.data_id,
        draw=spec,
        views=views,
        complete_only=arm == COMPLETE_ONLY,
        module=method.module,
        method_identity=method.record.identity,
        pickled_method=method.pickled,
        n_clusters=loaded.n_clusters,
        random_state=random_state,
        metrics=loaded.metrics,
        names_gpu=method.names_gpu,
        tuned=method.search is not None,
    )


def add_shipped(plan: Plan) -> None:
    settings = {series.setting.key: series.setting for series in plan.series}
    plan.shipped = with_revision_marks(shipped_for(settings))
    require_same_draws(plan.shipped, plan.positions.values(), "Leave out --shipped.")
    covered = {series.setting.key for series in plan.shipped}
    plan.notes += [
        f"No results are shipped for {setting.title}, seed {setting.seed}."
        for key, setting in settings.items()
        if key not in covered
    ]
