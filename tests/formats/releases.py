"""What each release wrote and offered. Add a folder for each release, and edit none."""

import json
import re
import tarfile
from pathlib import Path

import pandas as pd

V1, V2 = (Path(__file__).with_name(name) for name in ("v1", "v2"))
CHANGELOG = (Path(__file__).parents[2] / "CHANGELOG.md").read_text("utf-8")


def packed(archive, name):
    with tarfile.open(archive) as files:
        return files.extractfile(name).read().decode()


def tables_of(release):
    return json.loads(packed(release / "project.tar.xz", "./tables.json"))


def manual():
    """The pages of the latest release, by name."""
    with tarfile.open(V2 / "manual.tar.xz") as pages:
        return {page.name: pages.extractfile(page).read().decode() for page in pages}


def examples(page, language):
    return re.findall(rf"^```(?:{language})\n(.*?)^```", manual()[page], re.MULTILINE | re.DOTALL)


def unannounced(names):
    """A name may go only with its upgrade step."""
    return {name for name in names if f"`{name}`" not in CHANGELOG}


def assert_as_then(now, then, but=()):
    """`then` is a table as pandas writes it in JSON. Fields may have been added since."""
    then = pd.DataFrame(then["data"], columns=then["columns"])
    assert not unannounced(set(then) - set(now))
    fields = [field for field in then if field in now and field not in but]
    rows = json.loads(now[fields].to_json(orient="values", double_precision=15))
    pd.testing.assert_frame_equal(pd.DataFrame(rows, columns=fields), then[fields])
