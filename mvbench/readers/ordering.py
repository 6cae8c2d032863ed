"""The order of names with numbers in them."""

import re
from collections.abc import Collection
from typing import Any


def natural_order(name: str) -> list[Any]:
    """A sort key that puts X2 before X10."""
    parts = re.split(r"([0-9]+)", name.lower())
    return [
        [(len(p.lstrip("0")), p.lstrip("0")) if i % 2 else p for i, p in enumerate(parts)],
        name,
    ]


def naturally_sorted(names: Collection[str]) -> list[str]:
    """In `natural_order`; quickly for the usual ids, which are one prefix and a number."""
    first = next(iter(names), "")
    prefix = first.rstrip("0123456789")
    text = "\0".join([*names, ""])
    for number in ("(?:0|[1-9][0-9]*)", f"[0-9]{{{len(first) - len(prefix)}}}"):
        if re.fullmatch(f"(?:{re.escape(prefix)}{number}\0)*+", text):
            return sorted(sorted(names), key=len)
    return sorted(names, key=natural_order)
