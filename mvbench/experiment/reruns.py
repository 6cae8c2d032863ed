"""Planning recorded rows once more, as far as a budget of CPU time goes."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from mvbench.data.dataset import Dataset
from mvbench.errors import InputError
from mvbench.experiment.plan import Plan, make_plan
from mvbench.experiment.spec import Experiment
from mvbench.plugins.catalog import catalog
from mvbench.plugins.entries import MethodEntry, MetricEntry
from mvbench.readers import load_dataset
from mvbench.records import Series, Setting

_OVERHEAD_SECONDS = 0.05  # of drawing and scoring a cell


class Replanner:
    """`named` are the methods that the user asked for by name."""

    def __init__(self, named: Collection[str]) -> None:
        self._named = named
        self._datasets: dict[str, Dataset | InputError] = {}

    def check(self, series: Series) -> None:
        """Raise InputError if the row cannot, or should not, be run here."""
        method = series.method
        is_registered = catalog().has(MethodEntry, method.origin)
        if not is_registered and ".py:" not in method.origin:
            raise InputError("the method is not installed")
        # A results file must not be able to run a program of its author's choosing.
        numbers = _is_numeric([_given_params(series), _given_space(series)])
        if not (is_registered and numbers) and not names_of(series) & set(self._named):
            raise InputError(
                "it names a file, or has text among its parameters; if you trust it, name it "
                "with --method"
            )
        self._dataset(series.setting)

    def plan(self, series: Series, repeats: int) -> Plan:
        setting, method, dataset = series.setting, series.method, self._dataset(series.setting)
        protocol_params: dict[str, dict[str, Any]] = {}
        for name, value in setting.protocol_params.items():
            protocol, _, parameter = name.rpartition(".")
            protocol_params.setdefault(protocol, {})[parameter] = value
        spec: dict[str, Any] = {
            "name": method.origin,
            "params": _given_params(series),
            "fill": method.fill,
        }
        if method.tuning:
            spec["search_space"] = _given_space(series)
        else:
            spec["oracle"] = method.oracle
        keys = {
            "datasets": {setting.dataset: dataset},
            "views": [[name for name in setting.view_names if name in dataset.views]],
            "protocols": [setting.protocol],
            "rates": [] if setting.rate is None else [setting.rate],
            "set": protocol_params,
            "methods": [spec],
            "metrics": [name for name in series.metrics if catalog().has(MetricEntry, name)],
            "clusters": setting.n_clusters,
            "holdout": setting.holdout,
            "seed": setting.seed,
            "claims": series.claims,
            "repeats": repeats,
        }
        if tuning := method.tuning:
            keys |= {"tune": tuning.trials, "tune_by": tuning.criterion}
            keys["tune_oracle"] = method.oracle
        plan = make_plan(Experiment.checked(keys))
        return replace(plan, series=plan.series[-1:])  # an oracle follows its tuned method

    def _dataset(self, setting: Setting) -> Dataset:
        title = setting.dataset_title
        if title not in self._datasets:
            params = dict(setting.dataset_params)
            fill = params.pop("fill") if params.keys() == {"fill"} else None
            try:
                self._datasets[title] = load_dataset(setting.dataset, params, fill=fill)
            except InputError as error:
                self._datasets[title] = error
        if isinstance(found := self._datasets[title], InputError):
            raise found
        return found


def names_of(series: Series) -> set[str]:
    """By which --method can ask for it."""
    method = series.method
    return {
        method.name,
        method.origin,
        method.title,
        series.with_method(imported=False).method.title,
    }


def repeats_within(rows: Sequence[Series], cpu_seconds: float, named: Collection[str]) -> list[int]:
    """How many repeats of each row to run: every row's first, the cheapest first, and so on.

    A method that was named gets one repeat whatever it costs, as does the cheapest row.
    """
    costs = sorted(
        (repeat, _cost(series, repeat), number)
        for number, series in enumerate(rows)
        for repeat in range(series.repeats)
    )
    counts: Counter[int] = Counter()
    unserved = set(named)
    for repeat, cost, number in costs:
        is_owed = not counts or unserved & names_of(rows[number])
        if counts[number] == repeat and (cost <= cpu_seconds or is_owed):
            counts[number] += 1
            cpu_seconds -= cost
            unserved -= names_of(rows[number])
    return [counts[number] for number in range(len(rows))]


def _cost(series: Series, repeat: int) -> float:
    runs = [run for arm in series.arms.values() for run in arm.runs[repeat : repeat + 1] if run]
    return sum(run.scores.get("cpu_seconds", 0) + _OVERHEAD_SECONDS for run in runs)


def _given_params(series: Series) -> dict[str, Any]:
    """The others are today's defaults, for which the row's name stands."""
    return series.method.changes | series.method.grid


def _given_space(series: Series) -> dict[str, Any] | None:
    """None where the row's name stands for the method's own."""
    tuning = series.method.tuning
    return tuning.space if tuning and not tuning.declared else None


def _is_numeric(value: Any) -> bool:
    if isinstance(value, list | dict):
        return all(map(_is_numeric, value.values() if isinstance(value, dict) else value))
    return value is None or isinstance(value, int | float)
