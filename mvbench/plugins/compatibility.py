"""Telling a plugin that was written for a newer mvbench from one that is simply broken."""

import re
from dataclasses import fields

import pluggy

from mvbench.errors import InputError, unknown
from mvbench.plugins import entries

# Raised by one whenever plugins gain something: a hook, an entry field, an attribute of a method.
INTERFACE = 2
UPGRADE = "If the plugin was written for a newer mvbench, upgrade mvbench."

_UNKNOWN_FIELD = re.compile(r"(\w+Entry)\.__init__\(\) got an unexpected keyword argument '(\w+)'")


def check_interface(module: object) -> None:
    declared = getattr(module, "MVBENCH_INTERFACE", INTERFACE)
    if type(declared) is not int or declared < 1:
        raise InputError(f"MVBENCH_INTERFACE must be a whole number from 1, not {declared!r}.")
    if declared > INTERFACE:
        raise InputError(
            f"It was written for plugin interface {declared}, and this mvbench offers up to "
            f"{INTERFACE}. Upgrade mvbench, or install an older release of the plugin."
        )


def explain(error: BaseException) -> str:
    """Why a plugin did not load. A newer one can fail before its declared interface is read."""
    if isinstance(error, InputError):
        return str(error)
    if (found := _UNKNOWN_FIELD.match(str(error))) and hasattr(entries, found[1]):
        known = (field.name for field in fields(getattr(entries, found[1])))
        return f"{unknown(f'{found[1]} field', found[2], known)} {UPGRADE}"
    text = f"{type(error).__name__}: {error}"
    return f"{text.removesuffix('.')}. {UPGRADE}" if _asks_for_more(error) else text


def _asks_for_more(error: BaseException) -> bool:
    """Whether the plugin wanted a name or a hook argument that mvbench does not have."""
    if isinstance(error, ImportError):
        return (error.name or "").partition(".")[0] == "mvbench"
    if isinstance(error, AttributeError):
        return str(error).startswith("module 'mvbench'")
    return isinstance(error, pluggy.PluginValidationError)
