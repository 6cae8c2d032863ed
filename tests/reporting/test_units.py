"""Only a share is multiplied by 100."""

import pytest

import mvbench
from mvbench.reporting.report import report_document
from mvbench.steps import read_results

METRICS = """
def undefined(Xs, predicted):
    raise Unsuitable("It needs four views.")

@hookimpl
def mvbench_metrics():
    return [
        MetricEntry("count", "", lambda truth, predicted: 3.25),
        MetricEntry("part", "", lambda truth, predicted: 0.125),
        MetricEntry("small", "", lambda truth, predicted: 0.625, share=False),
        MetricEntry("picky", "", undefined, needs_labels=False),
    ]
"""


@pytest.fixture
def run(plugin, workdir):
    plugin(METRICS)
    keys = {"datasets": ["synthetic"], "methods": ["kmeans", "cca"], "rates": [0.5], "repeats": 2}
    return lambda *metrics, **more: mvbench.run(metrics=metrics, debug=True, **keys | more)


def test_in_every_table_and_figure(run, cli):
    index = run("davies-bouldin", "count", "part", "small", safeness=True).query(
        "variant == 'full'"
    )
    index = index.groupby("method")["davies-bouldin"].mean()["cca"]
    metrics = [flag for name in ("count", "part", "small") for flag in ("--metric", name)]
    for command in (
        ["results"],
        ["report"],
        ["safeness"],
        ["compare", "--method", "cca", *metrics],
    ):
        text = cli(*command, "default").stdout
        assert all(f" {figure}" in text for figure in ("3.250", "12.50", "0.625")), command
        assert "325.00" not in text
    text = cli("report", "default", "--metric", "davies-bouldin").stdout
    assert f" {index:.3f} ±" in text
    assert "percent" not in text
    document = report_document(read_results("default", None), ["count"])
    axes = document.drawings[0].figure.axes[0]
    assert (axes.get_ylabel(), axes.lines[0].get_ydata()[0]) == ("count, mean ± s.d.", 3.25)


@pytest.mark.parametrize("added_later", [False, True])
def test_a_metric_that_is_undefined_says_why_and_fails_no_cell(run, added_later):
    if added_later:
        run(repeats=1)
    assert set(run("picky", repeats=1).status) == {"finished"}
    assert all(
        "picky is undefined: It needs four views." in n for n in mvbench.report("default").note
    )
