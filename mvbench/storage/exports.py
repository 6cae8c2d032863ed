"""A results file: JSON Lines, with a header and then one series a line."""

import json
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from mvbench.data.writing import write_whole
from mvbench.errors import InputError
from mvbench.records import Results
from mvbench.storage.entries import FORMAT_VERSION, Entry


class _Header(BaseModel):
    format: Literal["mvbench results"]
    version: int
    name: str = Field(min_length=1, max_length=250)
    n_series: int  # so that a file which was cut short between two lines is noticed


def write_results(contents: Results, path: Path) -> int:
    """The number of series written. A method's own runs take the place of imported ones."""
    entries = {}
    for series in sorted(contents.series, key=lambda series: not series.method.imported):
        if any(run for arm in series.arms for run in contents.arm_runs(series, arm)):
            entry = Entry.of(series, contents)
            entries[entry.setting.key, entry.method.title] = entry
    if not entries:
        raise InputError(f"The experiment '{contents.name}' has no runs to export.")
    header = _Header(
        format="mvbench results", version=FORMAT_VERSION, name=contents.name, n_series=len(entries)
    )
    lines = [each.model_dump_json(exclude_defaults=True) for each in (header, *entries.values())]
    write_whole(path, "\n".join(lines) + "\n")
    return len(entries)


def check_destination(path: Path) -> None:
    """Only an earlier export is overwritten."""
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")
    if path.exists():
        try:
            with path.open("rb") as file:
                _header(file.readline(10_000), path)
        except (OSError, InputError):
            raise InputError(f"{path} exists and is no export. Choose another name.") from None


def read_results(path: Path) -> Results:
    try:
        with path.open("rb") as file:
            header = _header(file.readline(10_000), path)
            contents = Results(header.name)
            for number, line in enumerate(file, 2):
                if line.strip():
                    _entry(line, f"{path}, line {number}").add_to(contents)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if len(contents.series) != header.n_series:
        raise InputError(
            f"{path} announces {header.n_series} rows of results and holds {len(contents.series)}. "
            "Copy or export it again."
        )
    return contents


def _header(line: bytes, path: Path) -> _Header:
    try:
        fields = json.loads(line)
        # Before the rest is judged, as a later format may have another header.
        newer = fields["format"] == "mvbench results" and fields["version"] > FORMAT_VERSION
        header = None if newer else _Header.model_validate(fields)
    except (ValueError, TypeError, KeyError, RecursionError):
        raise InputError(f"{path} is not a file that `mvbench export` wrote.") from None
    if header is None:
        raise InputError(
            f"{path} has format version {fields['version']}, and this mvbench reads up to "
            f"{FORMAT_VERSION}. Upgrade mvbench."
        )
    return header


def _entry(line: bytes, where: str) -> Entry:
    try:
        return Entry.model_validate_json(line)
    except ValidationError as failure:
        error = failure.errors()[0]
    field = ".".join(map(str, error["loc"]))
    cause = f"{field}: " * bool(field) + error["msg"].removeprefix("Value error, ")
    raise InputError(f"{where} is damaged ({cause}). Copy or export it again.")
