import pytest

from mvbench.records import Arm, MethodRecord, Results, Run, Series, Setting

SETTING = {
    "dataset": "d",
    "dataset_params": {},
    "citation": "",
    "view_names": ("u", "v"),
    "protocol": "samples",
    "protocol_params": {},
    "rate": 0.5,
    "holdout": 0.0,
    "seed": 0,
    "n_clusters": 5,
}
METHOD = {
    "revision": 1,
    "params": {},
    "changed": [],
    "labelled": False,
    "fill": None,
    "oracle": False,
    "citation": "",
    "risk_margin": 0.01,
    "risk_across_views": False,
}


class Made(Results):
    """An experiment's records with scores chosen by the test."""

    def add(
        self, name, scores, *, alone=None, data="data", share=1, higher=True, method=(), **setting
    ):
        """A score may be a status, or None for a cell that has not run. `alone`: complete-only."""
        setting = Setting(**SETTING | setting)
        arms = {}
        for arm, values in {"full": scores, "complete-only": alone}.items():
            if values is not None:
                cells = [f"{len(self.series)} {arm} {repeat}" for repeat in range(len(values))]
                runs = [_run(v, f"{data} {repeat}", share) for repeat, v in enumerate(values)]
                arms[arm] = Arm(view_names=setting.view_names, cells=cells, runs=runs)
        self.series.append(
            Series(
                setting=setting,
                method=MethodRecord(name=name, **METHOD | dict(method)),
                arms=arms,
                metrics={"acc": higher},
                claims=[] if alone is None else ["incomplete"],
                margin=0.01,
                first_repeats=len(scores),
            )
        )


def _run(value, draw, share):
    if value is None:
        return None
    if isinstance(value, str):
        return Run(value, "a reason", mask_id=draw, data_id=draw)
    scores = {"acc": value, "acc_complete": value, "labelled_share": share, "cpu_seconds": value}
    return Run("finished", scores=scores, mask_id=draw, data_id=draw)


@pytest.fixture
def made():
    return Made("made")
