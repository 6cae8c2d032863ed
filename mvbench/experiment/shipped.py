"""The shipped results that join a plan."""

from mvbench.analysis.rows import with_revision_marks
from mvbench.experiment.plan import Plan
from mvbench.storage.exports import require_same_draws, shipped_for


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
