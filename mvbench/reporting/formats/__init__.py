"""A document as terminal text, Markdown, LaTeX, HTML, BibTeX, JSON and CSV."""
