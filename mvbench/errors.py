"""The errors that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message names the cause and the remedy; the command line exits with 2."""


class Unsuitable(InputError):
    """The data does not meet a method's needs. In an experiment, the cell is `skipped`."""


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
