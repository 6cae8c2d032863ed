"""python -m benchmarks.results: rewrite the generated parts of the docs."""

from benchmarks.results import leaderboard
from benchmarks.results.pages import LEADERBOARD_PAGE, PAGES, regenerated

for page in PAGES:
    page.write_text(regenerated(page.read_text("utf-8")), "utf-8")
LEADERBOARD_PAGE.write_text(leaderboard.page(), "utf-8")
