"""The errors that users are meant to read, and the words for the codes that records hold."""

from collections.abc import Iterable
from difflib import get_close_matches
from string import ascii_lowercase


class InputError(ValueError):
    """Bad input. The message names the cause and the remedy; the command line exits with 2."""


class Unsuitable(InputError):
    """The data does not meet a method's needs. In an experiment, the cell is `skipped`."""


class OverLimit(Unsuitable):
    """The data is too large for the memory allowed. Its cell is skipped, and tried again later."""


class Unavailable(InputError):
    """A dataset cannot be downloaded. An experiment file's other datasets still run."""


class RunStopped(RuntimeError):
    """The disk, store or cluster failed during a run. The command line exits with 1."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that does not exist, with the nearest one that does."""
    choices = sorted(known)
    nearest = get_close_matches(name.lower(), choices, n=1)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    listing = f" Choose from: {', '.join(choices)}." if choices else " There are none."
    return InputError(f"Unknown {kind} '{name}'.{hint}{listing}")


def abbreviate(names: Iterable[object], most: int = 6) -> str:
    """The first few names, for a message."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


# No decision reads these, and they are not stored, so they can be reworded freely.
_WORDS = {
    # Series.outdated
    "earlier-method": "from an earlier version of the method; run it again",
    "earlier-data": "from an earlier version of the data; run it again",
    "earlier-params": "from other parameters than this name last had on this dataset; run it again",
    "earlier-metric": "scored by an earlier version of a metric; run it again",
    # Remark.kind
    "revision": "from revision {then} of the method, which here is {now}",
    "parameters": "from other parameters: {then}, where the default is {now}",
    "unknown-parameters": "from other parameters: {then}, where the method has no such parameter",
    "other-data": "from other data than other rows with this dataset's name",
    "other-metric": "scored by another version of {then} than the one installed here",
    "leaked-fill": "from a mean fill that was computed before masking; run it again",
    # MethodRecord.untuned
    "grid": "it has a grid",
    "oracle": "it is an oracle",
    "fixed-space": "its whole search space is fixed",
    "no-space": "it has no search space",
}


def in_words(code: str, **details: str) -> str:
    return _WORDS[code].format(**details)


def letter(number: int) -> str:
    """Counting from 0: a to z, then a2 to z2, and so on."""
    cycle, place = divmod(number, len(ascii_lowercase))
    return ascii_lowercase[place] + (str(cycle + 1) if cycle else "")
