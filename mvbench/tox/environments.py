"""The environments of an experiment file: one for each dataset and method, a report, a gate."""

import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal


@dataclass(frozen=True)
class Environment:
    name: str
    role: Literal["cell", "report", "gate"]
    description: str
    arguments: tuple[str, ...]  # of mvbench
    labels: tuple[str, ...] = ()
    depends: tuple[str, ...] = ()


def environments(files: Iterable[Path]) -> dict[str, Environment]:
    found: dict[str, Environment] = {}
    prefixes: set[str] = set()
    for file in dict.fromkeys(path.resolve() for path in files):
        found |= {each.name: each for each in _matrix(file, _factor(file.stem, prefixes))}
    return found


def _matrix(file: Path, prefix: str) -> Iterator[Environment]:
    try:
        data = tomllib.loads(file.read_text("utf-8-sig"))
        name, datasets = str(data.get("name", file.stem)), _names(data["datasets"])
        listed = data["methods"]
        methods = _names([listed] if isinstance(listed, Mapping) else listed)
    except (OSError, ValueError, KeyError, TypeError):
        # A broken file must not stop the others; mvbench itself says what is wrong with it.
        yield Environment(
            prefix, "cell", f"{file.name} is broken", ("run", str(file)), (file.stem,)
        )
        return
    cells = []
    for dataset, dataset_factor in _factors(datasets).items():
        for method, method_factor in _factors(methods).items():
            cells.append(f"{prefix}-{dataset_factor}-{method_factor}")
            yield Environment(
                cells[-1],
                "cell",
                f"{method} on {dataset}",
                ("run", str(file), f"--dataset={dataset}", f"--method={method}", "--jobs=1"),
                (file.stem,),
            )
    report = ("report", f"--output={Path('reports', prefix)}", "--", name)
    yield Environment(
        f"{prefix}-report", "report", "tables and figures", report, (file.stem,), tuple(cells)
    )
    yield Environment(
        f"{prefix}-gate",
        "gate",
        "fails unless every headline verdict is safe",
        ("gate", "--", name),
        depends=tuple(cells),
    )


def _names(value: Any) -> list[str]:
    items = [value] if isinstance(value, str) else value
    return [str(i.get("label") or i["name"]) if isinstance(i, Mapping) else str(i) for i in items]


def _factors(names: list[str]) -> dict[str, str]:
    taken: set[str] = set()
    return {name: _factor(name, taken) for name in dict.fromkeys(names)}


def _factor(name: str, taken: set[str]) -> str:
    """tox splits names at hyphens, and `-f dsimvc` must not select dsimvc-fast as well."""
    factor = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[-60:] or "x"
    while factor.lower() in taken:
        factor += "_"
    taken.add(factor.lower())
    return factor
