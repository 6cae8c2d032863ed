"""Rewrite golden.json. From the repository's root: PYTHONPATH=tests python -m golden.regenerate

Nothing is written if a method's labels or defaults changed and its revision was not raised.
After changing the test's own data or small settings, delete the entries that they affect and
regenerate, in a commit that changes no method.
"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from golden.outputs import GOLDEN, NAMES, broken_promise, declared, fitted_labels, read


def regenerate(path, names):
    recorded, records, refusals = read(path), {}, []
    for name in names:
        old, new = recorded.get(name), declared(name)
        with TemporaryDirectory() as folder:
            new["labels"] = fitted_labels(name, Path(folder))
        if old and (refusal := broken_promise(name, old, new)):
            refusals.append(refusal)
        # A revision keeps its first labels, or changes within the tolerance could add up.
        if old and old["revision"] == new["revision"]:
            new["labels"] = old["labels"]
        records[name] = new
    if refusals:
        raise SystemExit("\n".join([*refusals, f"{path.name} is unchanged."]))
    path.write_text(as_json(records), "utf-8")


def as_json(records):
    """One line for a method's revision and defaults, and one for each labeling."""
    entries = []
    for name, record in sorted(records.items()):
        text = f'"revision": {record["revision"]}, "defaults": {json.dumps(record["defaults"])}'
        text += f', "labels": {json.dumps(record["labels"], indent=1)}'
        entries.append(f'"{name}": {{{text}}}')
    return "{\n" + ",\n".join(entries) + "\n}\n"


if __name__ == "__main__":
    regenerate(GOLDEN, NAMES)
