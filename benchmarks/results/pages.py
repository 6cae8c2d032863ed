"""Which generated block goes where. A block stands between `<!-- NAME -->` and `<!-- end -->`."""

import re
from functools import partial
from pathlib import Path

from benchmarks.results import coverage, dsimvc, dsmvc, leaderboard, recent, reference

ROOT = Path(__file__).parents[2]
PAGES = (
    ROOT / "README.md",
    *(ROOT / "docs" / f"{n}.md" for n in ("results", "methods", "reference")),
)
LEADERBOARD_PAGE = ROOT / "docs" / "leaderboard.html"

BLOCKS = {
    "top of the leaderboard": leaderboard.top,
    "every method": leaderboard.every_method,
    "most masks": leaderboard.most_masks,
    "rates": leaderboard.rates,
    "both suites": leaderboard.both_suites,
    "methods": reference.methods,
    "commands": reference.commands,
    "functions": reference.functions,
    "toolkit": reference.toolkit_names,
    "environment": coverage.environment,
    "table 1": dsimvc.own_row,
    "baselines": dsimvc.baselines,
    "verdicts": dsimvc.verdicts,
    "weighting": dsimvc.weighting,
    "releases": partial(recent.beside_published, "releases"),
    "since 2022": partial(recent.beside_published, "since-2022"),
    "digit": dsmvc.digit,
    "not run": coverage.not_run,
}
BLOCK = re.compile(r"<!-- (?!end )(.+?) -->\n.*?<!-- end -->", re.DOTALL)


def regenerated(text: str) -> str:
    return BLOCK.sub(lambda old: f"<!-- {old[1]} -->\n\n{BLOCKS[old[1]]()}\n\n<!-- end -->", text)
