"""What all stages share while one dataset is read: the dataset file, the size limit, the notes."""

import codecs
import json
import os
import re
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, ConfigDict, Field, ValidationError

from mvbench.data.validation import UserTable
from mvbench.data.views import Fill
from mvbench.errors import InputError
from mvbench.readers.vocabulary import listed_table_name

# The dataset file: a few lines of TOML that override the guesses

TEXT_KEYS = (
    *("header", "skip_rows", "units", "encoding", "delimiter", "decimal", "missing", "drop"),
    *("annotations", "categories", "columns", "long", "table"),
)
TABLE_KEYS = (*TEXT_KEYS, "samples", "ids")
MASK_KEYS = ("mask", "mask_marks")


def _checked_pattern(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"'{pattern}' is no regular expression: {error}.") from None
    return pattern


Pattern = Annotated[str, AfterValidator(_checked_pattern)]


def matched_part(pattern: str, text: str) -> str | None:
    """What the pattern's first group finds in the text, or the whole pattern if it has none."""
    found = re.search(pattern, text)
    return found[min(found.re.groups, 1)] if found else None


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
    columns: Pattern | None = None
    long: list[str] | Literal[False] | None = None


class Description(TableOptions):
    """A whole dataset. The table options at this level hold for every table."""

    version: Literal[1]
    path: str | None = None
    credit: str = ""
    views: list[str] | dict[str, str] | None = Field(default=None, min_length=1)
    labels: str | Literal[False] | None = None
    label_column: str | Literal[False] | None = None
    unlabelled: list[int | str] | None = None
    covariates: list[str] | Literal[False] = []
    measurements: list[str] = []
    id_pattern: Pattern | None = None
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

    @property
    def listed(self) -> set[str]:
        """Whatever it names that may be a file."""
        names = (self.labels, self.mask, *(self.covariates or ()))
        return {source for _, source in self.named_views()} | {name for name in names if name}

    @property
    def given_keys(self) -> set[str]:
        return self.model_fields_set - {"version"}


def load_description(path: Path) -> Description:
    try:
        raw = path.read_bytes()
        keys = tomllib.loads(raw.decode(encoding_of(raw) or "utf-8"))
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


_INHERITED = {
    *("missing", "decimal", "drop", "categories"),
    *("id_pattern", "fill", "zero_rows", "match_labels"),
}


def passed_on(description: Description, views: Sequence[str]) -> Description:
    """For new samples: what a dataset file says of the meaning of values, not of where they lie.

    If any table has options of its own, each known table has an entry, under either name.
    """
    shared = _inherited(description)
    own = {name: keys for name, table in description.table.items() if (keys := _inherited(table))}
    sources = {view: view for view in views}
    for alias, source in description.named_views():
        if alias:
            is_table = source in description.table
            sources[alias] = source if is_table else listed_table_name(source)
    if len(views) == 1:  # a lone view is matched whatever its file is called
        shared |= own.pop(sources[views[0]], {})
    for view, source in sources.items() if own else ():
        own.setdefault(view, own.setdefault(source, {}))
    return Description.model_validate({"version": 1, **shared, **({"table": own} if own else {})})


def _inherited(options: TableOptions) -> dict[str, Any]:
    return options.model_dump(include=_INHERITED, exclude_unset=True)


# Bytes as text

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_ENCODINGS: tuple[str, ...] = (*_UNICODE, "cp1252", "gb18030", "cp932")
_BETWEEN_WORDS = bytes.maketrans(bytes(range(64)), b" " * 64)  # digits and delimiters


def encoding_of(raw: bytes, stated: str | None = None) -> str | None:
    """None if the bytes are no text."""
    if stated:
        return "utf-8-sig" if codecs.lookup(stated).name == "utf-8" else stated
    import chardet

    # chardet knows prose. Numbers, and one word repeated in every id, mislead it, so it is shown
    # each foreign word once. UTF-16 has zeros between its letters, and cannot be cut so.
    candidates = _ENCODINGS
    if not raw.isascii() and b"\0" not in raw:
        words = dict.fromkeys(raw.translate(_BETWEEN_WORDS).split())
        raw = b"".join(word + b" " for word in words if not word.isascii())
        if re.search(rb"[\xa8-\xff]{3}", raw):  # else it takes the accent of Zoé for Cyrillic
            candidates += ("cp1251",)
    return chardet.detect(raw, max_bytes=len(raw) + 1, include_encodings=candidates)["encoding"]


# The size limit

DEFAULT_MAX_MB = 2000


# What the user gave for a registered dataset, whose loader reads its files without being told.
given_max_mb: ContextVar[float | None] = ContextVar("given_max_mb", default=None)


class Limit:
    """The bytes that one dataset may expand to. Readers claim them before they allocate."""

    def __init__(self, max_mb: float | None) -> None:
        max_mb = given_max_mb.get() if max_mb is None else max_mb
        given = (os.environ.get("MVBENCH_MAX_MB") or DEFAULT_MAX_MB) if max_mb is None else max_mb
        try:
            self.max_mb = float(given)
        except (TypeError, ValueError):
            self.max_mb = 0.0
        if not self.max_mb > 0:
            source = "MVBENCH_MAX_MB" if max_mb is None else "--max-mb"
            raise InputError(f"{source} is '{given}'. Give a positive number of megabytes.")
        self.claimed = 0

    def check(self, size: int, what: str) -> None:
        """Refuse `size` more bytes if they would pass the limit."""
        needed = (self.claimed + int(size)) / 1e6
        if needed > self.max_mb:
            raise InputError(
                f"{what} would expand the data to at least {needed:,.1f} MB, past the limit of "
                f"{self.max_mb:g} MB. If you have the memory, raise --max-mb or MVBENCH_MAX_MB."
            )

    def claim(self, size: int, what: str) -> None:
        self.check(size, what)
        self.claimed += int(size)


def check_given_limit(size: int, what: str) -> None:
    """For a registered dataset. The default limit guards against files, and does not hold here."""
    if given_max_mb.get() is not None or os.environ.get("MVBENCH_MAX_MB"):
        Limit(None).check(size, what)


# One reading

# A registered dataset's loader vouches for its files, so their values are never doubted.
is_registered: ContextVar[bool] = ContextVar("is_registered", default=False)

OWN_FILE = "Give the new samples a dataset file of their own, in place of the data's."


@dataclass(frozen=True)
class Derived:
    """The features that a reader made from a file's own, by the names that it gave them."""

    categories: dict[str, str] = field(default_factory=dict)  # "sex=F": the column "sex"
    shifts: dict[str, tuple[str, float]] = field(default_factory=dict)  # "t - 900": ("t", 900)
    dropped: dict[str, dict[int, str]] = field(default_factory=dict)  # by view: places and names

    def among(self, names: frozenset[str]) -> "Derived":
        return Derived(
            {name: column for name, column in self.categories.items() if name in names},
            {name: shift for name, shift in self.shifts.items() if name in names},
        )


@dataclass(frozen=True)
class Gaps:
    """What is done unasked about scattered missing cells. For a benchmark, nothing is."""

    fills: bool = False  # with means, unless a fill is named
    drops: bool = False  # the features that most samples lack, before means are filled in


@dataclass
class Reading:
    """Every stage is handed this, and adds its guesses to `notes`."""

    limit: Limit
    fill: str | None = None
    description: Description = field(default_factory=lambda: Description(version=1))
    notes: list[str] = field(default_factory=list)
    derived: Derived = field(default_factory=Derived)
    gaps: Gaps = Gaps()
    location: Path | None = None  # of the data, to which a dataset file may have led
    found: set[str] = field(default_factory=set)  # of the stated covariates and measurements
    # For new samples: the features of the earlier ones, their covariates, the features that were
    # derived, and their options.
    expected: frozenset[str] = frozenset()
    described: frozenset[str] = frozenset()
    earlier: Derived = field(default_factory=Derived)
    inherited: Description | None = None

    @property
    def of_new_samples(self) -> bool:
        return self.inherited is not None

    @property
    def inherits(self) -> bool:
        """Whether these are new samples without a dataset file of their own."""
        return self.description is self.inherited

    @cached_property
    def coded(self) -> frozenset[str]:
        """For new samples, the columns that were categories among the earlier ones."""
        return frozenset(self.earlier.categories.values()) - self.expected

    def is_covariate(self, name: str) -> bool:
        """Whether the dataset file, or the earlier samples, make this a covariate."""
        if name in (self.description.covariates or ()):
            self.found.add(name)
            return True
        return name in self.described and name not in self.expected

    def is_measurement(self, name: str) -> bool:
        """Whether the dataset file, or the earlier samples, make this a feature."""
        if name in self.description.measurements:
            self.found.add(name)
            return True
        return name in self.expected or name in self.coded

    def cut(self, ids: Iterable[str]) -> list[str]:
        """The ids as `id_pattern` leaves them."""
        pattern = self.description.id_pattern
        return [matched_part(pattern, name) or name for name in ids] if pattern else list(ids)

    def refuse(self, keys: Iterable[str], kind: str) -> None:
        """A key that the format has no use for must not pass as if it had been obeyed."""
        if given := self.description.given_keys.intersection(keys):
            remedy = OWN_FILE if self.inherits else "Remove it from the dataset file."
            raise InputError(f"`{min(given)}` does not apply to {kind}. {remedy}")

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)


# Refusals


def damaged(name: str, cause: object) -> InputError:
    return InputError(f"{name} is truncated or damaged ({cause}). Fetch or save it again.")


@contextmanager
def parsing(name: str) -> Iterator[None]:
    """Turn whatever a format's library raises on a bad file into one message."""
    try:
        yield
    except InputError:
        raise
    except PermissionError:
        raise InputError(f"{name} cannot be read. Check its permissions.") from None
    except MemoryError:
        raise InputError(f"{name} does not fit in this machine's free memory.") from None
    except Exception as error:  # these libraries document no closed set of errors
        cause = " ".join(str(error).split())[:200]
        raise damaged(name, cause or type(error).__name__) from None


def setting(key: str, *choices: object, table: str | None = None) -> str:
    """The lines of a dataset file that would settle a doubt, such as `samples = "rows"`."""
    prefix = "" if table is None else f"table.{json.dumps(table, ensure_ascii=False)}."
    return " or ".join(f"`{prefix}{key} = {json.dumps(c, ensure_ascii=False)}`" for c in choices)


def ambiguous(problem: str, lines: str) -> InputError:
    return InputError(
        f"{problem} Settle it with {lines} in a dataset file: a TOML file that begins with "
        '`version = 1` and `path = "THE DATA"`, and that you give in place of the data.'
    )
