"""The sources of what an experiment used."""

import re
from collections import defaultdict
from collections.abc import Iterable

from mvbench.plugins.catalog import catalog
from mvbench.plugins.entries import DatasetEntry, Entry, MethodEntry, MetricEntry, ProtocolEntry
from mvbench.records import Results


def citations(
    results: Results, published: Iterable[str] = ()
) -> tuple[dict[str, list[str]], dict[str, str]]:
    """Each citation once, with the names that it stands for; and any registered BibTeX."""
    series = results.series
    protocols = {name for each in series for name in each.setting.protocol.split("+")}
    metrics = {name for each in series for name in each.metrics}
    entries: list[Entry] = [e for e in catalog().entries(ProtocolEntry) if e.name in protocols]
    entries += [e for e in catalog().entries(MetricEntry) if e.name in metrics]
    methods, settings = [each.method for each in series], [each.setting for each in series]
    used = [
        *((m.name, m.citation, _bibtex(MethodEntry, m.origin or m.name)) for m in methods),
        *((s.dataset, s.citation, _bibtex(DatasetEntry, s.dataset, s.citation)) for s in settings),
        *((entry.name, entry.citation, entry.bibtex) for entry in entries),
        *(("published figures", source, "") for source in published),
    ]
    names, bibtex, first_with = defaultdict(list), {}, dict[str, str]()
    for name, citation, entry in dict.fromkeys(used):
        if entry:  # which two citations may share
            citation = first_with.setdefault(entry, citation.strip() or _title(entry) or name)
            bibtex[citation] = entry
        if citation.strip():
            names[citation].append(name)
    return dict(names), bibtex


def _bibtex(kind: type[Entry], name: str, citation: str | None = None) -> str:
    """A user's own data may have the name of a registered dataset, but not its citation."""
    entry = catalog().find(kind, name)
    return entry.bibtex if entry and (citation is None or entry.citation in ("", citation)) else ""


def _title(bibtex: str) -> str:
    """To stand in for a citation that was left out."""
    found = re.search(r"\btitle\s*=(.*)", bibtex)
    return re.sub("[{}]", "", found[1]).strip(' ",') if found else ""
