"""Results that travel: export files, those that packages ship, and whether they may be imported.

A file is JSON Lines: a header, and then a line for each series with its runs. It may be
gzipped. In a store, an imported series keeps its line in the tags of its summary.
"""

import gzip
import io
import json
import math
import os
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Annotated, Any, BinaryIO, Literal, Self

from pydantic import BaseModel, Field, FiniteFloat, ValidationError, model_validator

from mvbench.data.digests import digest
from mvbench.data.draws import method_seed
from mvbench.data.files import names_file, user_path
from mvbench.errors import InputError, unknown
from mvbench.plugins.catalog import BUILT_IN, catalog
from mvbench.plugins.entries import ExperimentEntry, MetricEntry
from mvbench.records import (
    COMPLETE_ONLY,
    EXTENDED,
    FULL,
    LARGEST_CLUSTER,
    MEAN_CLUSTER,
    N_LABELLED,
    Arm,
    CellPosition,
    Claim,
    DataRecord,
    MethodRecord,
    Outdated,
    Results,
    Run,
    Scale,
    Series,
    Setting,
    Status,
)
from mvbench.storage import version1

_Name = Annotated[str, Field(pattern=r"^\w[\w\-]*(\.[\w\-]+)*$", max_length=200)]
_Digest = Annotated[str, Field(pattern="^[0-9a-f]{16}$")]
_ArmName = Literal["full", "complete-only", "previous-views", "new-view"]
_ALWAYS_SCORED = {"cpu_seconds", "labelled_share"}
_SUFFIXES = ("", "_complete", "_incomplete", "_held_out", EXTENDED)
_SHARES = ("labelled_share", "missing_samples", "missing_cells", LARGEST_CLUSTER)
_AMOUNTS = ("cpu_seconds", "peak_mb", N_LABELLED, MEAN_CLUSTER)
_BOUNDS = {  # of the scores that the harness adds
    name + suffix: (0.0, 1.0 if name in _SHARES else math.inf)
    for name, suffix in product(_SHARES + _AMOUNTS, _SUFFIXES)
}
_ROUNDING = 1e-6
_MOST_UNPACKED_MB = 200  # a small file from a stranger could expand a thousandfold


class _RepeatFields(BaseModel):
    """`scores` follows its line's `score_names`, and `environment` points into `environments`."""

    mask_id: _Digest
    data_id: _Digest
    scores: list[FiniteFloat | None]
    status: Status = "finished"
    reason: str = ""
    oracle_choice: str = ""
    chosen: dict[str, Any] = {}
    partition_id: str = ""
    environment: int = Field(0, ge=0)


class _ArmFields(BaseModel):
    view_names: tuple[str, ...] = Field(min_length=1)
    repeats: list[_RepeatFields | None] = Field(min_length=1)  # None for a cell that had not run


class _Line(BaseModel):
    setting: Setting
    method: MethodRecord
    data: DataRecord | None = None
    metrics: dict[_Name, bool] = Field(min_length=1)
    label_free: list[str] = []
    scales: dict[_Name, Scale] = {}
    metric_sources: dict[_Name, _Digest] = {}
    same_draw_as: list[int] = []
    max_repeats: int | None = None
    after_fixed_test: bool = False
    from_version_1: bool = False
    claims: list[Claim]
    margin: float = Field(ge=0, lt=1)
    first_margin: FiniteFloat | None = None
    first_repeats: int
    outdated: list[Outdated] = []
    environments: list[dict[_Name, str]]
    score_names: list[_Name]
    arms: dict[_ArmName, _ArmFields]

    @model_validator(mode="after")
    def _hangs_together(self) -> Self:
        if FULL not in self.arms:
            raise ValueError(f"there is no arm '{FULL}'")
        if not self.method.params.keys() >= set(self.method.changed):
            raise ValueError("the method has a changed parameter without a value")
        for repeat in (r for arm in self.arms.values() for r in arm.repeats if r):
            if len(repeat.scores) != len(self.score_names):
                raise ValueError("a repeat's scores do not fit score_names")
            if repeat.environment >= len(self.environments):
                raise ValueError("a repeat's environment is not among environments")
            if repeat.status == "finished" and (lacks := _ALWAYS_SCORED - {*self.scores(repeat)}):
                raise ValueError(f"a finished repeat has no {min(lacks)}")
        return self

    def scores(self, repeat: _RepeatFields) -> dict[str, float]:
        named = zip(self.score_names, repeat.scores, strict=True)
        return {name: score for name, score in named if score is not None}


def line_of(series: Series) -> str:
    names = sorted({name for run in series.runs for name in run.scores})
    environments = list({digest(run.environment): run.environment for run in series.runs}.values())

    def repeat(run: Run) -> dict[str, Any]:
        scores = (run.scores.get(name, math.nan) for name in names)
        return vars(run) | {
            "scores": [score if math.isfinite(score) else None for score in scores],
            "environment": environments.index(run.environment),
        }

    arms = {
        name: {"view_names": arm.view_names, "repeats": [run and repeat(run) for run in arm.runs]}
        for name, arm in series.arms.items()
    }
    own = {"environments": environments, "score_names": names, "arms": arms}
    line = _Line.model_validate(vars(series.with_method(imported=False)) | own)
    return json.dumps(line.model_dump(exclude_defaults=True), separators=(",", ":"))


def series_of(fields: Any, run_id: str = "") -> Series:
    """From a line's JSON, marked as imported. `run_id` is the MLflow run that holds it."""
    line = _Line.model_validate(version1.with_codes(fields))
    arms = {}
    for name, arm in line.arms.items():
        runs = [_run(line, name, each, run_id) if each else None for each in arm.repeats]
        cells = [
            run.cell if run else digest("not run", line.setting.key, line.method.key, name, number)
            for number, run in enumerate(runs)
        ]
        arms[name] = Arm(view_names=arm.view_names, cells=cells, runs=runs)
    series = Series.model_validate(vars(line) | {"arms": arms})
    return series.with_method(imported=True, differs_in="", shows_choices=False)


def _run(line: _Line, arm: str, repeat: _RepeatFields, run_id: str) -> Run:
    """Its cell is named by content: a run that serves two series stays one, as in the store."""
    scores, facts = line.scores(repeat), repeat.model_dump(exclude={"scores", "environment"})
    return Run(
        scores=scores,
        metrics=tuple(line.metrics),
        environment=line.environments[repeat.environment],
        cell=digest("exported", line.method.identity, arm == COMPLETE_ONLY, facts, scores),
        run_id=run_id,
        **facts,
    )


FORMAT_VERSION = 2


class _Header(BaseModel):
    format: Literal["mvbench results"]
    version: int
    name: str = Field(min_length=1, max_length=250)
    n_series: int  # so that a file which was cut short between two lines is noticed


def export_lines(results: Results) -> list[str]:
    """The header, and the series. A method's own runs take the place of imported ones."""
    lines = {
        series.with_method(imported=False).key: line_of(series)
        for series in sorted(results.series, key=lambda series: not series.method.imported)
        if series.runs
    }
    if not lines:
        raise InputError(f"The experiment '{results.name}' has no runs to export.")
    header = _Header(
        format="mvbench results", version=FORMAT_VERSION, name=results.name, n_series=len(lines)
    )
    return [header.model_dump_json(), *lines.values()]


def file_content(lines: Sequence[str], path: Path) -> bytes:
    content = "\n".join([*lines, ""]).encode()
    return gzip.compress(content, mtime=0) if path.suffix == ".gz" else content


def read_export(path: Path, setting_keys: Collection[str] | None = None) -> Results:
    """Its series, or those of the given settings, each marked as imported."""
    try:
        with path.open("rb") as stored:
            file = _unpacked(stored, path)
            header = _header(file.readline(10_000), path)
            found = [
                _series(line, header.version, setting_keys, f"{path}, line {number}")
                for number, line in enumerate(file, 2)
                if line.strip()
            ]
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is damaged ({error}). Copy or export it again.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if len(found) != header.n_series:
        raise InputError(
            f"{path} announces {header.n_series} rows of results and holds {len(found)}. "
            "Copy or export it again."
        )
    return Results(header.name, [series for series in found if series])


def _unpacked(file: io.BufferedReader, path: Path) -> BinaryIO:
    """By content and not by name: earlier releases wrote plain text under any name."""
    if not file.peek(2).startswith(b"\x1f\x8b"):
        return file
    with gzip.open(file) as packed:
        content = packed.read(_MOST_UNPACKED_MB * 10**6)
        if packed.read(1):
            raise InputError(f"{path} expands to over {_MOST_UNPACKED_MB} MB. Unpack it first.")
    return io.BytesIO(content)


def _header(line: bytes, path: Path) -> _Header:
    try:
        fields = json.loads(line)
        # Before the rest is judged, as a later format may have another header.
        newer = fields["format"] == "mvbench results" and fields["version"] > FORMAT_VERSION
        header = None if newer else _Header.model_validate(fields)
    except (ValueError, TypeError, KeyError, RecursionError):
        raise InputError(f"{path} is not a file that `mvbench export` wrote.") from None
    if header is None:
        raise InputError(
            f"{path} has format version {fields['version']}, and this mvbench reads up to "
            f"{FORMAT_VERSION}. Upgrade mvbench."
        )
    return header


def _series(
    line: bytes, version: int, setting_keys: Collection[str] | None, where: str
) -> Series | None:
    try:
        fields = json.loads(line)
        if setting_keys is not None and Setting(**fields["setting"]).key not in setting_keys:
            return None
        series = series_of(version1.upgraded_fields(fields) if version == 1 else fields)
    except ValidationError as failure:
        error = failure.errors()[0]
        field, cause = ".".join(map(str, error["loc"])), error["msg"].removeprefix("Value error, ")
        cause = f"{field}: {cause}" if field else cause
    except KeyError as error:
        cause = f"{error} is missing"
    except (ValueError, TypeError, RecursionError) as error:
        cause = str(error)
    else:
        require_possible_scores(series, where)
        return series
    raise InputError(f"{where} is damaged ({cause}). Copy or export it again.")


def require_possible_scores(series: Series, where: str) -> None:
    """By the installed metrics' word, and for any other by the series' own."""
    bounds = {name: (-1.0, 1.0) for name, scale in series.scales.items() if scale.share}
    bounds |= _BOUNDS
    ceilings = {}
    for entry, suffix in product(catalog().entries(MetricEntry), _SUFFIXES):
        if known := entry.bounds or (entry.share and (-1, 1)):
            bounds[entry.name + suffix] = known
        if entry.at_most:
            ceilings[entry.name + suffix] = entry.at_most + suffix

    def faults(scores: dict[str, float]) -> Iterator[str]:
        for name in filter(bounds.__contains__, scores):
            low, high = bounds[name]
            if not low - _ROUNDING <= scores[name] <= high + _ROUNDING:
                yield f"{name} is {scores[name]:g}, outside its range of {low:g} to {high:g}"
        for name, ceiling in ceilings.items():
            if scores.get(name, -math.inf) > scores.get(ceiling, math.inf) + _ROUNDING:
                yield f"{name} is {scores[name]:g}, above the {ceiling} of {scores[ceiling]:g}"

    if fault := next((fault for run in series.runs for fault in faults(run.scores)), None):
        raise InputError(
            f"{where} has an impossible score for {series.with_method(imported=False).title}: "
            f"{fault}. Export the results again, and do not edit the file."
        )


def shipped_files(built_in: bool = False) -> dict[str, Path]:
    entries = catalog().entries(ExperimentEntry)
    if built_in:
        entries = [
            e for e in entries if catalog().owner(ExperimentEntry, e.name).package == BUILT_IN
        ]
    return {entry.name: Path(entry.results) for entry in entries if entry.results}


def locate(source: str | os.PathLike[str]) -> Path:
    """A registered experiment's results, or the file at a path."""
    files = shipped_files()
    if isinstance(source, str) and source in files:
        return files[source]
    if isinstance(source, str) and not names_file(source):
        raise unknown("experiment with shipped results:", source, files)
    return user_path(source)


def shipped_for(setting_keys: Collection[str] | None) -> list[Series]:
    """From every file. Where two hold the same method in a setting, the fuller one counts."""
    found: dict[str, Series] = {}
    for path in shipped_files().values():
        for series in read_export(path, setting_keys).series:
            known = found.get(series.key, series)
            found[series.key] = max(known, series, key=lambda s: (s.method.revision, len(s.runs)))
    return list(found.values())


def with_shipped_marks(all_series: Sequence[Series]) -> list[Series]:
    """An imported row is mvbench's own if all its runs are, whichever way they came."""
    keys = {series.setting.key for series in all_series if series.method.imported}
    files = shipped_files(built_in=True).values() if keys else ()
    own: dict[str, set[str]] = defaultdict(set)
    for series in (each for path in files for each in read_export(path, keys).series):
        own[series.key].update(series.full.cells)
    return [
        series.with_method(shipped=True) if own[series.key] >= set(series.full.cells) else series
        for series in all_series
    ]


def positions(chosen: Iterable[Series]) -> Iterator[CellPosition]:
    """Of the repeats of their full arms that have run."""
    for series in chosen:
        for repeat, run in enumerate(series.full.runs):
            if run is not None:
                seed = method_seed(series.setting.seed, repeat)
                yield CellPosition(series, FULL, repeat, run.mask_id, run.data_id, seed)


def require_same_draws(
    imported: Iterable[Series], others: Iterable[CellPosition], remedy: str
) -> None:
    """Refuse imported rows whose digests differ from those of others in the same setting."""
    theirs = list(positions(imported))
    by_draw = {_draw_of(each): each for each in others if each.arm == FULL} if theirs else {}
    for position in theirs:
        other = by_draw.get(_draw_of(position), position)
        for what, there, here in (
            ("mask", position.mask_id, other.mask_id),
            ("data", position.data_id, other.data_id),
        ):
            if there != here:
                raise InputError(
                    f"The imported results cannot be paired with this experiment's: for "
                    f"{position.title}, the {what} has the digest {there}, but here {here}. "
                    + remedy
                )


def kept_beside(imported: Iterable[Series], present: Iterable[Series]) -> list[Series]:
    """The store's series that an import leaves in place."""
    replaced = {series.key for series in imported}
    return [series for series in present if series.key not in replaced]


def _draw_of(position: CellPosition) -> tuple[str, int]:
    return position.series.setting.key, position.repeat
