"""What all readers share while one dataset is read: the size limit, the overrides, the notes."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from mvbench.errors import InputError
from mvbench.io.description import Description

DEFAULT_MAX_MB = 2000


class Limit:
    """The bytes that one dataset may expand to. Readers claim them before they allocate."""

    def __init__(self, max_mb: float | None) -> None:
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


@dataclass
class Reading:
    limit: Limit
    fill: str | None = None
    description: Description = field(default_factory=lambda: Description(version=1))
    notes: list[str] = field(default_factory=list)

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


def abbreviate(names: Iterable[object], most: int = 6) -> str:
    """The first few names, for a message."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest
