"""The hooks, and the entries that they return: a name, a summary and a lazy reference."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import pluggy


@dataclass(frozen=True)
class Entry:
    """`target` is a callable, or "package.module:name" to put off importing it.

    `bibtex` is one whole entry, which reports give in place of one made from `citation`.
    """

    name: str
    summary: str
    target: str | Callable[..., Any]
    _: KW_ONLY
    citation: str = ""
    bibtex: str = ""
    params: Mapping[str, Any] = field(default_factory=dict)

    def resolve(self) -> Callable[..., Any]:
        return resolve_name(self.target) if isinstance(self.target, str) else self.target


@dataclass(frozen=True, kw_only=True)
class DatasetEntry(Entry):
    """Registers a dataset.

    `target(**params)` returns a Dataset. `mvbench list` shows the `caveat` beside the name.
    """

    terms: str = ""
    caveat: str = ""


@dataclass(frozen=True, kw_only=True)
class ProtocolEntry(Entry):
    """Registers a protocol, which is a rule that changes a dataset before a method sees it.

    `target(dataset, rate, rng, **params)` returns a Dataset with the same samples in order.
    `rng` is a `numpy.random.RandomState`, whose stream NumPy keeps fixed across versions.
    A target with a parameter called `repeat` is also given the repeat's number. One with
    `visible` is given a (samples, views) mask of the rows that no later step hides and that are not
    held out. Any statistic that it puts into the values must come from those alone.
    `rate` is used when the experiment gives none; None means that the protocol takes no rate.
    The `default` protocol serves experiments that give rates and name no protocol.
    `rate_name` is what figures and tables call its rate.
    """

    rate: float | None = 0.5
    default: bool = False
    rate_name: str = "rate"


@dataclass(frozen=True, kw_only=True)
class MethodEntry(Entry):
    """Registers a clustering method.

    `target(n_clusters=..., random_state=..., **params)` returns an estimator.
    With `oracle`, the harness scores the best of its `alternatives_` and marks the figure.
    `mvbench cluster` uses the `default` method unless the user names another.
    A `wrapper` runs other people's code, so reports do not call it the package's implementation.
    """

    oracle: bool = False
    wrapper: bool = False
    default: bool = False


@dataclass(frozen=True, kw_only=True)
class MetricEntry(Entry):
    """Registers a metric.

    `target(truth, predicted)` returns a score. If `needs_labels` is false, the call is
    `target(Xs, predicted)`.

    `default` metrics are always scored: those that need labels where there are labels, and the
    others where there are none. The first one is the headline of a verdict, and the one by which
    an oracle picks.

    A `share` is shown in percent, and any other score as it is. If it is not declared, the metric
    is taken for a share while all its values in an experiment lie between -1 and 1.
    `chance` is what a random partition scores whatever the classes, for a metric whose best is 1.
    The first label-free metric that `tunes` is the criterion of `--tune`, unless another is named.

    An export is refused if a score lies outside `bounds`, which for a share are -1 and 1 unless
    they are given, or above the same run's score by the metric that `at_most` names.
    """

    higher_is_better: bool = True
    needs_labels: bool = True
    default: bool = False
    share: bool | None = None
    chance: float | None = None
    tunes: bool = False
    bounds: tuple[float, float] | None = None
    at_most: str = ""


@dataclass(frozen=True)
class ExperimentEntry:
    """An experiment file that `mvbench run NAME` finds by name.

    `published` is a CSV file of a paper's figures, which `mvbench report --published` reads.
    `results` is a file from `mvbench export`, which `mvbench run --shipped` draws on. Its rows in
    the leaderboard's settings join the leaderboard, marked as submitted.
    `suite` names the leaderboard's suite that it is part of. The first entry with that name and
    with results defines the suite.
    """

    name: str
    summary: str
    path: Path
    published: Path | None = None
    results: Path | None = None
    suite: str = ""


hookspec = pluggy.HookspecMarker("mvbench")
hookimpl = pluggy.HookimplMarker("mvbench")


@hookspec
def mvbench_datasets() -> Iterable[DatasetEntry] | None:
    """The datasets that this plugin adds."""


@hookspec
def mvbench_protocols() -> Iterable[ProtocolEntry] | None:
    """The protocols that this plugin adds."""


@hookspec
def mvbench_methods() -> Iterable[MethodEntry] | None:
    """The methods that this plugin adds."""


@hookspec
def mvbench_metrics() -> Iterable[MetricEntry] | None:
    """The metrics that this plugin adds."""


@hookspec
def mvbench_experiments() -> Iterable[ExperimentEntry] | None:
    """The experiment files that this plugin adds."""
