"""The dataset file: a few lines of TOML that override the readers' guesses."""

import tomllib
from pathlib import Path
from typing import Literal

from pydantic import ConfigDict, Field, ValidationError

from mvbench.data.files import user_path
from mvbench.data.validation import UserTable
from mvbench.data.views import Fill
from mvbench.errors import InputError

TEXT_KEYS = (
    *("header", "skip_rows", "units", "encoding", "delimiter", "decimal", "missing", "drop"),
    *("annotations", "categories", "long", "table"),
)
TABLE_KEYS = (*TEXT_KEYS, "samples", "ids")
MASK_KEYS = ("mask", "mask_marks")


class TableOptions(UserTable):
    """How to read one table. None means that it is guessed."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)

    samples: Literal["rows", "columns"] | None = None
    ids: str | bool | None = None
    header: bool | None = None
    skip_rows: int | None = Field(default=None, ge=0)
    units: bool | None = None
    encoding: str | None = None
    delimiter: str | None = Field(default=None, min_length=1, max_length=1)
    decimal: Literal[".", ","] | None = None
    missing: list[str] = []
    drop: list[str] = []
    annotations: list[str] | None = None
    categories: list[str] = []
    long: list[str] | Literal[False] | None = None


class Description(TableOptions):
    """A whole dataset. The table options at this level hold for every table."""

    version: Literal[1]
    path: str | None = None
    credit: str = ""
    views: list[str] | dict[str, str] | None = Field(default=None, min_length=1)
    labels: str | Literal[False] | None = None
    label_column: str | Literal[False] | None = None
    mask: str | Literal[False] | None = None
    mask_marks: Literal["present", "absent"] | None = None
    zero_rows: Literal["data", "absent"] | None = None
    match_ids: Literal["exact", "loose"] | None = None
    match_labels: Literal["exact", "loose"] | None = None
    fill: Fill | None = None
    table: dict[str, TableOptions] = {}

    def options(self, name: str) -> TableOptions:
        """The options of one table: its own, over the shared ones."""
        own = self.table[name].model_dump(exclude_unset=True) if name in self.table else {}
        return TableOptions(**self.model_dump(include=set(TableOptions.model_fields)) | own)

    def named_views(self) -> list[tuple[str | None, str]]:
        """(the user's name, if any; the variable or table) for each listed view."""
        if isinstance(self.views, dict):
            return list(self.views.items())
        return [(None, source) for source in self.views or ()]

    def data_path(self, file: Path) -> Path:
        """Where the data lies, if this was read from `file`."""
        return file.parent / user_path(self.path or ".")


def load_description(path: Path) -> Description:
    try:
        raw = path.read_bytes()
        encoding = "utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
        keys = tomllib.loads(raw.decode(encoding))
    except (OSError, UnicodeError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"{path.name} cannot be read as TOML in UTF-8: {error}.") from None
    if "version" not in keys:
        raise InputError(f"{path.name} has no version. Begin it with `version = 1`.")
    if keys["version"] != 1:
        raise InputError(
            f"{path.name} has version {keys['version']!r}; this mvbench reads `version = 1`."
        )
    try:
        return Description.model_validate(keys)
    except ValidationError as error:
        raise InputError(f"{path.name}: {_first_problem(error)}") from None


def _first_problem(error: ValidationError) -> str:
    problems = error.errors()
    place = problems[0]["loc"]
    place = place[:3] if place[:1] == ("table",) else place[:1]  # the rest names union members
    where = ".".join(map(str, place))
    if problems[0]["type"] == "value_error":
        return (f"in {where}: " if where else "") + str(problems[0]["ctx"]["error"])
    wanted = (p["msg"].removeprefix("Input ") for p in problems if p["loc"][: len(place)] == place)
    return f"`{where}` {', or '.join(dict.fromkeys(wanted))}."
