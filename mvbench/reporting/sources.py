"""Other people's work: the sources of what an experiment used, and papers' own figures."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from mvbench.errors import InputError
from mvbench.plugins.catalog import VERSION, catalog
from mvbench.plugins.entries import (
    DatasetEntry,
    Entry,
    ExperimentEntry,
    MethodEntry,
    MetricEntry,
    ProtocolEntry,
)
from mvbench.records import Results, Setting

_Views = int | frozenset[str]  # their number, or their names
_Key = tuple[str, _Views, int, str, float | None]  # dataset, views, clusters, protocol, rate

_TITLE = "mvbench: a fair benchmark for multi-view clustering with missing views"
_AUTHORS = "The mvbench developers"
_OWN_ENTRY = "@misc{mvbench,"  # also that of the built-in entries which have no paper


def citations(
    results: Results, published: Iterable[str] = ()
) -> tuple[dict[str, list[str]], dict[str, str]]:
    """Each citation once, with the names that it stands for; and any registered BibTeX."""
    series, (own_citation, own_entry) = results.series, _own_reference()
    protocols = {name for each in series for name in each.setting.protocol.split("+")}
    metrics = {name for each in series for name in each.metrics}
    entries: list[Entry] = [e for e in catalog().entries(ProtocolEntry) if e.name in protocols]
    entries += [e for e in catalog().entries(MetricEntry) if e.name in metrics]
    methods, settings = [each.method for each in series], [each.setting for each in series]
    used = [
        ("mvbench", own_citation, own_entry),
        *((m.name, m.citation, _bibtex(MethodEntry, m.origin or m.name)) for m in methods),
        *((s.dataset, s.citation, _bibtex(DatasetEntry, s.dataset, s.citation)) for s in settings),
        *((entry.name, entry.citation, entry.bibtex) for entry in entries),
        *(("published figures", source, "") for source in published),
    ]
    names, bibtex, first_with = defaultdict(list), {}, dict[str, str]()
    for name, citation, entry in dict.fromkeys(used):
        if entry:  # which two citations may share
            entry = own_entry if entry.startswith(_OWN_ENTRY) else entry
            citation = first_with.setdefault(entry, citation.strip() or _title(entry) or name)
            bibtex[citation] = entry
        if citation.strip():
            names[citation].append(name)
    return dict(names), bibtex


def _own_reference() -> tuple[str, str]:
    """As in CITATION.cff: in words, and in BibTeX."""
    return f"{_AUTHORS}, {_TITLE}, version {VERSION}", (
        f"{_OWN_ENTRY}\n  author = {{{{{_AUTHORS}}}}},\n  title = {{{{{_TITLE}}}}},\n"
        f"  howpublished = {{Software, version {VERSION}}},\n}}"
    )


def _bibtex(kind: type[Entry], name: str, citation: str | None = None) -> str:
    """A user's own data may have the name of a registered dataset, but not its citation."""
    entry = catalog().find(kind, name)
    return entry.bibtex if entry and (citation is None or entry.citation in ("", citation)) else ""


def _title(bibtex: str) -> str:
    """To stand in for a citation that was left out."""
    found = re.search(r"\btitle\s*=(.*)", bibtex)
    return re.sub("[{}]", "", found[1]).strip(' ",') if found else ""


@dataclass(frozen=True)
class PublishedRow:
    """One method in one setting. The figures are fractions, named as `acc_mean` and `acc_std`."""

    method: str
    oracle: bool
    figures: dict[str, float]
    source: str
    caveat: str  # about our copy of the dataset
    doubt: str  # about how the figure was made
    shown_as: str = ""

    @property
    def title(self) -> str:
        return f"{self.shown_as or self.method} ({'oracle, ' * self.oracle}published)"

    @property
    def note(self) -> str:
        parts = {"from": self.source, "doubt:": self.doubt, "our dataset:": self.caveat}
        return "; ".join(f"{lead} {text}" for lead, text in parts.items() if text)


class PublishedFigures:
    """From the files that registered experiments name."""

    def __init__(self) -> None:
        self._rows: dict[_Key, list[PublishedRow]] = defaultdict(list)
        entries = catalog().entries(ExperimentEntry)
        for path in dict.fromkeys(Path(entry.published) for entry in entries if entry.published):
            for key, row in read_published(path):
                self._rows[key].append(row)

    @property
    def methods(self) -> set[str]:
        return {row.method for rows in self._rows.values() for row in rows}

    def keep(self, methods: Mapping[str, str]) -> None:
        """Only the rows of these methods, each under the text that it is given."""
        for rows in self._rows.values():
            rows[:] = [replace(r, shown_as=methods[r.method]) for r in rows if r.method in methods]

    def matching(self, setting: Setting) -> list[PublishedRow]:
        """Nothing, unless the setting is the paper's in every respect but the seed."""
        entry = catalog().find(DatasetEntry, setting.dataset)
        # Users may give their own data any name, so the name alone does not identify it.
        if entry is None or setting.citation != (entry.citation or setting.citation):
            return []
        if setting.dataset_params or setting.protocol_params or setting.holdout:
            return []
        rest = setting.n_clusters, setting.protocol, setting.rate
        ways: tuple[_Views, ...] = len(setting.view_names), frozenset(setting.view_names)
        return [
            row for views in ways for row in self._rows.get((setting.dataset, views, *rest), [])
        ]


def read_published(path: Path) -> list[tuple[_Key, PublishedRow]]:
    try:
        return list(_parse(path.read_text("utf-8-sig").splitlines()))
    except KeyError as error:
        cause = f"the column {error} is missing"
    except (OSError, ValueError, csv.Error) as error:
        cause = str(error)
    raise InputError(
        f"Cannot read the published figures in {path}: {cause}. "
        "Mend the file, or leave out --published."
    )


def _parse(lines: list[str]) -> Iterator[tuple[_Key, PublishedRow]]:
    if not lines or not lines[0].startswith("#"):
        raise ValueError("the first line must be '# ' and the citation of their source")
    source = lines[0].lstrip("# ")
    for row in csv.DictReader((line for line in lines if not line.startswith("#")), restval=""):
        if None in row or row["oracle"] not in ("true", "false"):
            raise ValueError("each row must fit the header, with true or false under oracle")
        rate = float(row["rate"]) if row["rate"] else None
        key = (row["dataset"], _views(row["views"]), int(row["clusters"]), row["protocol"], rate)
        figures = {
            name: round(float(text) / 100, 12)
            for name, text in row.items()
            if name.endswith(("_mean", "_std")) and text
        }
        entry = catalog().find(DatasetEntry, row["dataset"])
        caveat = entry.caveat if entry else ""
        cited, doubt = row.get("source") or source, row.get("doubt", "")
        oracle = row["oracle"] == "true"
        yield key, PublishedRow(row["method"], oracle, figures, cited, caveat, doubt)


def _views(text: str) -> _Views:
    return frozenset(name.strip() for name in text.split("+")) if "+" in text else int(text)
