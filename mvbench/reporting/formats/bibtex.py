"""BibTeX: a registered entry, or else what a free-text citation says."""

import re

from mvbench.reporting.document import Document, slug
from mvbench.reporting.formats.tex_text import tex

_SURNAME = r"[^\W\da-z_][^\W\d_]*(?:[-'][^\W\d_]+)*"
# "Surname, Surname and Surname, Title, Venue 86(11), 1998, doi:10.1/x", or a part of that.
_CITATION = re.compile(
    rf"(?P<author>{_SURNAME}(?:, {_SURNAME})*(?: and {_SURNAME}| et al\.)?), "
    r"(?P<title>[^,;]+), (?P<venue>[^,;]+?)(?: (?P<volume>\d+)\((?P<number>\d+)\))?"
    r",? (?P<year>(?:19|20)\d\d)(?:, doi:(?P<doi>[\w./()-]+))?\.?"
)
# "Smith, Van Gool and Lee" would pass for an author and a title.
_LAST_AUTHORS = re.compile(rf"(?:\w+ )?{_SURNAME}(?: and (?:\w+ )?{_SURNAME}| et al\.)")
_KEY = re.compile(r"(@\w+\s*[{(])[^,]*,")
_LONGEST = 1000


def bibtex(document: Document) -> str:
    entries: dict[str, str] = {}
    for citation, names in document.citations.items():
        key = slug(names[0], entries)
        used_for = tex(", ".join(names)).replace("@", " at ")  # even here, @ would start an entry
        registered = _KEY.sub(rf"\g<1>{key},", document.bibtex.get(citation, "").strip(), count=1)
        entries[key] = f"% {used_for}\n{registered or entry(key, citation)}\n"
    return "\n".join(entries.values())


def entry(key: str, citation: str) -> str:
    text = " ".join(citation.split())
    match = _CITATION.fullmatch(text) if len(text) < _LONGEST else None
    if match is None or _LAST_AUTHORS.fullmatch(match["title"]):
        return _written("misc", key, {"key": key, "note": tex(text)})
    surnames = re.split(", | and ", match["author"].replace(" et al.", " and others"))
    fields = {"author": tex(" and ".join(surnames)), "title": f"{{{tex(match['title'])}}}"}
    # Only a volume tells what kind of venue it is.
    fields["journal" if match["volume"] else "howpublished"] = tex(match["venue"])
    fields |= {name: match[name] for name in ("volume", "number", "year", "doi") if match[name]}
    return _written("article" if match["volume"] else "misc", key, fields)


def _written(kind: str, key: str, fields: dict[str, str]) -> str:
    lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items())
    return f"@{kind}{{{key},\n{lines}}}"
