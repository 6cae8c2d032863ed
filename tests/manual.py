"""The code blocks of the manual."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page, start="", end=None):
    """The language and the text of each, between two headings."""
    text = (DOCS / page).read_text("utf-8")
    text = text[text.index(start) : text.index(end) if end else None]
    return re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
