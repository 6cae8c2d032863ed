"""Short hashes that are the same on every machine."""

import hashlib
import json
from typing import Any

import numpy as np


def digest(*parts: Any) -> str:
    """16 hexadecimal digits from arrays and values that JSON can hold."""
    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            array = np.ascontiguousarray(part, part.dtype.newbyteorder("<"))
            state.update(f"{array.dtype.str}{array.shape}".encode())
            state.update(array.data)
        elif hasattr(part, "indptr"):  # a sparse view, whose indices may be of either width
            places = part.indices.astype(np.uint32), part.indptr.astype(np.int64)
            state.update(digest(part.shape, part.data, *places).encode())
        else:
            state.update(json.dumps(part, sort_keys=True).encode())
        state.update(b"\0")
    return state.hexdigest()[:16]


def seed_from(*parts: Any) -> int:
    """A seed that every library accepts."""
    return int(digest(*parts), 16) % 2**31
