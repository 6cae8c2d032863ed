"""python -m benchmarks.results: rewrite the generated parts of the docs."""

from benchmarks.results.figure import accuracy_and_cost
from benchmarks.results.pages import PAGES, ROOT, regenerated

for page in PAGES:
    page.write_text(regenerated(page.read_text("utf-8")), "utf-8")
(ROOT / "docs" / "images" / "results.png").write_bytes(accuracy_and_cost())
