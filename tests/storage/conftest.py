from dataclasses import replace

import pytest

from mvbench.analysis.rows import as_shown
from mvbench.experiment.plan import make_plan
from mvbench.experiment.spec import define
from mvbench.records import FULL, Run
from mvbench.storage.store import Store
from mvbench.ui.summaries import log_summaries


@pytest.fixture
def fill(workdir):
    """Records an experiment with known accuracies, without the seconds that workers take.

    Every run scores 0.9 + repeat / 1000, but the full runs of "harmed" lose half their rate.
    Those of "flaky" score 0.85, and fail in every second repeat.
    """

    def record(name="study", **settings):
        methods = [
            {"name": "kmeans", "label": label, "params": {"n_init": n_init}}
            for n_init, label in enumerate(settings.pop("labels", ["steady", "harmed"]), 1)
        ]
        defaults = {"datasets": ["synthetic"], "rates": [0.2, 0.6], "repeats": 2, "seed": 1000}
        plan = make_plan(define(None, defaults | {"methods": methods} | settings))
        store = Store(name, create=True)
        contents = store.read()
        store.save(plan.series)
        for cell, place in plan.positions.items():
            harmed = place.series.method.name == "harmed" and place.arm == FULL
            acc = 0.9 + place.repeat / 1000 - harmed * place.series.setting.rate / 2
            scores = {"acc": acc, "acc_complete": acc, "labelled_share": 1, "cpu_seconds": 1}
            drawn = {"mask_id": place.mask_id, "data_id": place.data_id}
            run = Run("finished", scores=scores, metrics=("acc",), cell=cell, **drawn)
            if place.series.method.name == "flaky":
                failed = replace(run, status="failed", reason="<b>singular</b>", scores={})
                run = failed if place.repeat % 2 else replace(run, scores=scores | {"acc": 0.85})
            if cell not in contents.runs:
                store.record(place, run)
        log_summaries(store, as_shown(store.read()), description=plan.experiment.description)
        store.tidy()
        return store

    return record
