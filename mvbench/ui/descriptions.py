"""Text for the descriptions that MLflow renders as Markdown."""

import re


def markdown_text(text: str) -> str:
    """Text that a description shows as it is, whatever names or messages it quotes."""
    return re.sub(
        r"[&<>*_`\[\]\\~|#!]", lambda found: f"&#{ord(found[0])};", " ".join(text.split())
    )
