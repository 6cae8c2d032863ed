"""Where `mvbench cluster` may write: never over the data, nor over a file of the user's."""

import os
from pathlib import Path

from mvbench.cli import notice, printable
from mvbench.data.files import user_path
from mvbench.errors import InputError


def check_output(output: Path | None, source: str) -> None:
    from mvbench.readers.reading import load_description

    if output is None:
        return
    if output.is_dir() or not output.parent.is_dir() or not os.access(output.parent, os.W_OK):
        raise InputError(f"Cannot write {output}: name a file in a folder that you can write to.")
    data = user_path(source)
    if data.suffix.lower() == ".toml" and data.is_file():
        _refuse_within(output, data.parent / user_path(load_description(data).path or "."))
    _refuse_within(output, data)


def _refuse_within(output: Path, data: Path) -> None:
    if data.resolve() in (output.resolve(), output.resolve().parent, output.parent.resolve()):
        raise InputError(
            f"Writing {output} would overwrite the data, or be read as part of it next time. "
            "Name a file elsewhere."
        )


def page_path(given: Path | None, output: Path | None) -> Path | None:
    """A page that was not asked for by name replaces only an earlier one."""
    from mvbench.clustering.page import TITLE

    if given is not None:
        if output and given.resolve() == output.resolve():
            raise InputError("--page and -o name the same file. Give each its own.")
        return given
    path = output.with_suffix(".html") if output else Path("clusters.html")
    is_ours = path.is_file() and f"<title>{TITLE}".encode() in path.read_bytes()
    if path == output or (path.exists() and not is_ours) or not os.access(path.parent, os.W_OK):
        notice(printable(f"No page is written, as {path} is in the way. Name one with --page."))
        return None
    return path
