"""A series with its runs as one line of JSON: the format of an export, and of an import's tags."""

import json
import math
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, FiniteFloat, model_validator

from mvbench.data.digests import digest
from mvbench.records import (
    COMPLETE_ONLY,
    FULL,
    Arm,
    Claim,
    DataRecord,
    MethodRecord,
    Run,
    Scale,
    Series,
    Setting,
    Status,
)

_Name = Annotated[str, Field(pattern=r"^\w[\w\-]*(\.[\w\-]+)*$", max_length=200)]
_Digest = Annotated[str, Field(pattern="^[0-9a-f]{16}$")]
_ArmName = Literal["full", "complete-only", "previous-views", "new-view"]
_ALWAYS_SCORED = {"cpu_seconds", "labelled_share"}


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
    same_draw_as: list[int] = []
    max_repeats: int | None = None
    after_fixed_test: bool = False
    from_version_1: bool = False
    claims: list[Claim]
    margin: float = Field(ge=0, lt=1)
    first_margin: FiniteFloat | None = None
    first_repeats: int
    outdated: list[str] = []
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
    line = _Line.model_validate(fields)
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
