"""What all readers share while one dataset is read: the size limit, the overrides, the notes."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property

from mvbench.errors import InputError
from mvbench.readers.description import Description

DEFAULT_MAX_MB = 2000
OWN_FILE = "Give the new samples a dataset file of their own, in place of the data's."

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


@dataclass
class Reading:
    limit: Limit
    fill: str | None = None
    description: Description = field(default_factory=lambda: Description(version=1))
    notes: list[str] = field(default_factory=list)
    expected: frozenset[str] = frozenset()  # for new samples, the features of the earlier ones
    inherited: Description | None = None  # for new samples, how the earlier ones were read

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
        names = (name.partition("=")[0] for name in self.expected if "=" in name)
        return frozenset(names) - self.expected

    def refuse(self, keys: Iterable[str], kind: str) -> None:
        """A key that the format has no use for must not pass as if it had been obeyed."""
        if given := self.description.model_fields_set.intersection(keys):
            remedy = OWN_FILE if self.inherits else "Remove it from the dataset file."
            raise InputError(f"`{min(given)}` does not apply to {kind}. {remedy}")

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)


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
