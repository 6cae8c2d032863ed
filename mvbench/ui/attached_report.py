"""The copy of report.html that an experiment holds. It says how old it is."""

from base64 import b64encode
from hashlib import sha256
from html import escape

from mvbench.data.digests import digest
from mvbench.records import Results

FILE = "report.html"
OUTDATED = "This report is outdated: the experiment has changed since. Run `mvbench report` again."

# MLflow's frame forbids a page to follow its own links, but lets it run a script.
_SCRIPT = (
    "for (const link of document.querySelectorAll('nav a')) link.onclick = event => "
    "{ event.preventDefault(); document.querySelector(link.hash).scrollIntoView() }"
)
_POLICY = "default-src 'none';"


def state_of(results: Results) -> str:
    """Another one as soon as a report would show anything else."""
    rows = [(s.key, s.warnings, s.margin, sorted(s.metrics)) for s in results.series]
    runs = {cell: run and (run.status, run.scores) for cell, run in results.planned.items()}
    return digest(rows, runs)


def dated(html: str, date: str) -> str:
    allowed = b64encode(sha256(_SCRIPT.encode()).digest()).decode()
    html = html.replace(_POLICY, f"{_POLICY} script-src 'sha256-{allowed}';", 1)
    html = html.replace("</body>", f"<script>{_SCRIPT}</script>\n</body>", 1)
    return html.replace("</h1>", f'</h1>\n<p class="note">Written on {escape(date)}.</p>', 1)


def marked_outdated(html: str) -> str:
    warning = f'<p class="warning">{escape(OUTDATED.replace("`", ""))}</p>'
    return html if warning in html else html.replace("</h1>", f"</h1>\n{warning}", 1)
