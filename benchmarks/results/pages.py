"""Which generated block goes where. A block stands between `<!-- NAME -->` and `<!-- end -->`."""

import re
from functools import partial
from pathlib import Path

from benchmarks.results import (
    coverage,
    dsimvc,
    dsmvc,
    leaderboard,
    recent,
    reference,
    verdicts,
    weighting,
)

ROOT = Path(__file__).parents[2]
PAGES = (
    ROOT / "README.md",
    *(ROOT / "docs" / f"{n}.md" for n in ("results", "methods", "reference")),
)
LEADERBOARD_PAGE = ROOT / "docs" / "leaderboard.html"

BLOCKS = {
    "top of the leaderboard": leaderboard.top,
    "leaderboard": leaderboard.tables,
    "methods": reference.methods,
    "commands": reference.commands,
    "functions": reference.functions,
    "toolkit": reference.toolkit_names,
    "environment": coverage.environment,
    "agreement": dsimvc.agreement,
    "accuracy": dsimvc.accuracy,
    "nmi and purity": dsimvc.nmi_and_purity,
    "incomplete verdicts": verdicts.incomplete,
    "weighting": weighting.accuracy,
    "weighting verdicts": verdicts.weighting,
    "releases": partial(recent.accuracy, "releases"),
    "since 2022": partial(recent.accuracy, "since-2022"),
    "digit": dsmvc.digit,
    "release": dsmvc.release,
    "multi-mnist": dsmvc.multi_mnist,
    "views verdicts": verdicts.views,
    "not run": coverage.not_run,
}
BLOCK = re.compile(r"<!-- (?!end )(.+?) -->\n.*?<!-- end -->", re.DOTALL)


def regenerated(text: str) -> str:
    return BLOCK.sub(lambda old: f"<!-- {old[1]} -->\n\n{BLOCKS[old[1]]()}\n\n<!-- end -->", text)
