"""The results that installed packages ship with their experiments."""

import os
from collections.abc import Collection
from pathlib import Path

from mvbench.data.files import user_path
from mvbench.errors import unknown
from mvbench.plugins.catalog import catalog
from mvbench.plugins.entries import ExperimentEntry
from mvbench.readers.loading import names_file
from mvbench.records import Series
from mvbench.storage.exports import read_export


def shipped_files() -> dict[str, Path]:
    entries = catalog().entries(ExperimentEntry)
    return {entry.name: Path(entry.results) for entry in entries if entry.results}


def locate(source: str | os.PathLike[str]) -> Path:
    """A registered experiment's results, or the file at a path."""
    files = shipped_files()
    if isinstance(source, str) and source in files:
        return files[source]
    if isinstance(source, str) and not names_file(source):
        raise unknown("experiment with shipped results:", source, files)
    return user_path(source)


def shipped_for(setting_keys: Collection[str]) -> list[Series]:
    """From every file. Where two hold the same method in a setting, the fuller one counts."""
    found: dict[str, Series] = {}
    for path in shipped_files().values():
        for series in read_export(path, setting_keys).series:
            known = found.get(series.key, series)
            found[series.key] = max(known, series, key=lambda s: (s.method.revision, len(s.runs)))
    return list(found.values())
