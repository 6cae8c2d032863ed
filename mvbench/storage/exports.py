"""A results file: JSON Lines, with a header and then one series a line."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from mvbench.data.files import write_whole
from mvbench.errors import InputError
from mvbench.records import Results, Series, Setting
from mvbench.storage import version1
from mvbench.storage.export_lines import line_of, series_of

FORMAT_VERSION = 2


class _Header(BaseModel):
    format: Literal["mvbench results"]
    version: int
    name: str = Field(min_length=1, max_length=250)
    n_series: int  # so that a file which was cut short between two lines is noticed


def write_export(results: Results, path: Path) -> int:
    """The number of series written. A method's own runs take the place of imported ones."""
    lines = {
        series.with_method(imported=False).key: line_of(series)
        for series in sorted(results.series, key=lambda series: not series.method.imported)
        if series.runs
    }
    if not lines:
        raise InputError(f"The experiment '{results.name}' has no runs to export.")
    header = _Header(
        format="mvbench results", version=FORMAT_VERSION, name=results.name, n_series=len(lines)
    )
    write_whole(path, "\n".join([header.model_dump_json(), *lines.values()]) + "\n")
    return len(lines)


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


def read_export(path: Path, setting_keys: Collection[str] | None = None) -> Results:
    """Its series, or those of the given settings, each marked as imported."""
    try:
        with path.open("rb") as file:
            header = _header(file.readline(10_000), path)
            found = [
                _series(line, header.version, setting_keys, f"{path}, line {number}")
                for number, line in enumerate(file, 2)
                if line.strip()
            ]
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if len(found) != header.n_series:
        raise InputError(
            f"{path} announces {header.n_series} rows of results and holds {len(found)}. "
            "Copy or export it again."
        )
    return Results(header.name, [series for series in found if series])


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


def _series(
    line: bytes, version: int, setting_keys: Collection[str] | None, where: str
) -> Series | None:
    try:
        fields = json.loads(line)
        if setting_keys is not None and Setting(**fields["setting"]).key not in setting_keys:
            return None
        return series_of(version1.upgraded_fields(fields) if version == 1 else fields)
    except ValidationError as failure:
        error = failure.errors()[0]
        field, cause = ".".join(map(str, error["loc"])), error["msg"].removeprefix("Value error, ")
        cause = f"{field}: {cause}" if field else cause
    except KeyError as error:
        cause = f"{error} is missing"
    except (ValueError, TypeError, RecursionError) as error:
        cause = str(error)
    raise InputError(f"{where} is damaged ({cause}). Copy or export it again.")
