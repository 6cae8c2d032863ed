"""Rows as JSON and CSV."""

import json
import math
from typing import Any

from mvbench.data.files import csv_text


def json_text(data: Any) -> str:
    return json.dumps(_without_nan(data), indent=1) + "\n"


def rows_csv(rows: list[dict[str, Any]]) -> str:
    header = list(dict.fromkeys(name for row in rows for name in row))
    cells = ([_flat(row.get(name)) for name in header] for row in rows)
    return csv_text(header, cells).replace("\r\n", "\n") if rows else ""


def _flat(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, dict | list) else _without_nan(value)


def _without_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_nan(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_without_nan(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
