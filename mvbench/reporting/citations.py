"""The sources of what an experiment used."""

from collections import defaultdict
from collections.abc import Iterable

from mvbench.plugins.catalog import catalog
from mvbench.plugins.entries import MetricEntry, ProtocolEntry
from mvbench.records import Results


def citations(results: Results, published: Iterable[str] = ()) -> dict[str, list[str]]:
    """Each citation once, with the names that it stands for."""
    series = results.series
    protocols = {name for each in series for name in each.setting.protocol.split("+")}
    metrics = {name for each in series for name in each.metrics}
    used = [
        *((each.method.name, each.method.citation) for each in series),
        *((each.setting.dataset, each.setting.citation) for each in series),
        *((e.name, e.citation) for e in catalog().entries(ProtocolEntry) if e.name in protocols),
        *((e.name, e.citation) for e in catalog().entries(MetricEntry) if e.name in metrics),
        *(("published figures", source) for source in published),
    ]
    names = defaultdict(list)
    for name, citation in dict.fromkeys(used):
        if citation.strip():
            names[citation].append(name)
    return dict(names)
