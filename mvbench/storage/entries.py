"""One line of a results file: a series with its runs. Change these only with FORMAT_VERSION."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, FiniteFloat, model_validator

from mvbench.data.digests import digest
from mvbench.fitting.cell import Status
from mvbench.records import (
    COMPLETE_ONLY,
    FULL,
    Arm,
    Claim,
    DataRecord,
    MethodRecord,
    Results,
    Run,
    Series,
    Setting,
)

FORMAT_VERSION = 1

_Name = Annotated[str, Field(pattern=r"^\w[\w\-]*(\.[\w\-]+)*$", max_length=200)]
_Digest = Annotated[str, Field(pattern="^[0-9a-f]{16}$")]
_ArmName = Literal["full", "complete-only", "previous-views", "new-view"]
_ALWAYS_SCORED = {"cpu_seconds", "labelled_share"}


class Repeat(BaseModel):
    """`scores` follows its entry's `score_names`, and `environment` points into `environments`."""

    mask_id: _Digest
    data_id: _Digest
    scores: list[FiniteFloat | None]
    status: Status = "finished"
    reason: str = ""
    oracle_choice: str = ""
    environment: int = Field(0, ge=0)


class ArmEntry(BaseModel):
    view_names: tuple[str, ...] = Field(min_length=1)
    repeats: list[Repeat | None] = Field(min_length=1)  # None for a cell that had not run


class Entry(BaseModel):
    setting: Setting
    method: MethodRecord
    data: DataRecord | None = None
    metrics: dict[_Name, bool] = Field(min_length=1)
    label_free: list[str] = []
    claims: list[Claim]
    margin: float = Field(ge=0, lt=1)
    first_margin: FiniteFloat | None = None
    first_repeats: int
    outdated: bool = False
    environments: list[dict[_Name, str]]
    score_names: list[_Name]
    arms: dict[_ArmName, ArmEntry]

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
            if repeat.status == "finished" and (lacks := _ALWAYS_SCORED - {*self._scores(repeat)}):
                raise ValueError(f"a finished repeat has no {min(lacks)}")
        return self

    @classmethod
    def of(cls, series: Series, contents: Results) -> Self:
        by_arm = {name: contents.arm_runs(series, name) for name in series.arms}
        runs = [run for each in by_arm.values() for run in each if run]
        names = sorted({name for run in runs for name in run.scores})
        environments = list({digest(run.environment): run.environment for run in runs}.values())

        def repeat(run: Run) -> dict[str, Any]:
            scores = (run.scores.get(name, math.nan) for name in names)
            return vars(run) | {
                "scores": [score if math.isfinite(score) else None for score in scores],
                "environment": environments.index(run.environment),
            }

        arms = {
            name: {"view_names": arm.view_names, "repeats": [r and repeat(r) for r in by_arm[name]]}
            for name, arm in series.arms.items()
        }
        own = {"environments": environments, "score_names": names, "arms": arms}
        method = series.method.model_copy(update={"imported": False})
        return cls.model_validate(vars(series) | own | {"method": method})

    def add_to(self, contents: Results) -> None:
        arms = {
            name: Arm(
                view_names=arm.view_names,
                cells=[
                    self._add_run(name, n, each, contents) for n, each in enumerate(arm.repeats)
                ],
            )
            for name, arm in self.arms.items()
        }
        contents.series.append(Series.model_validate(vars(self) | {"arms": arms}))

    def _add_run(self, arm: str, number: int, repeat: Repeat | None, contents: Results) -> str:
        """Its cell is named by content: a run that serves two series stays one, as in the store."""
        if repeat is None:
            return digest("not run", self.setting.key, self.method.title, arm, number)
        scores, environment = self._scores(repeat), self.environments[repeat.environment]
        facts = repeat.model_dump(exclude={"scores", "environment"})
        cell = digest("exported", self.method.identity, arm == COMPLETE_ONLY, facts, scores)
        contents.runs[cell] = Run(
            "", metrics=tuple(self.metrics), scores=scores, environment=environment, **facts
        )
        return cell

    def _scores(self, repeat: Repeat) -> dict[str, float]:
        named = zip(self.score_names, repeat.scores, strict=True)
        return {name: score for name, score in named if score is not None}
