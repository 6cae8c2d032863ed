"""The tables in a folder's files, by name."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from mvbench.errors import InputError, abbreviate, unknown
from mvbench.readers.delimited import load_delimited
from mvbench.readers.formats import listed_table_name, table_name
from mvbench.readers.grid import RawTable
from mvbench.readers.headings import LABELS_NAME
from mvbench.readers.long_table import long_roles, pivoted
from mvbench.readers.outline import Outline
from mvbench.readers.reading import OWN_FILE, Reading
from mvbench.readers.table_finding import find_outline


class Tables:
    """Those that the dataset file asks for, or else all. A long table gives one for each view."""

    def __init__(self, files: Mapping[Path, str], other_views: list[str], reading: Reading) -> None:
        self.reading, self.other_views = reading, other_views
        self.grids: dict[str, RawTable] = {}
        self._outlines: dict[RawTable, Outline] = {}
        self._known = {*other_views, *map(table_name, files)}
        for path in self._wanted(files):
            self._add(_load_file(path, files[path], reading))
        self._check_names()
        for name in self._possible_views():
            if roles := long_roles(outline := self.outline(name)):
                grids, self.grids = list(self.grids.values()), {}
                at = grids.index(outline.grid)
                self._add([*grids[:at], *pivoted(outline, roles, reading), *grids[at + 1 :]])

    @property
    def names(self) -> list[str]:
        return [*self.other_views, *self.grids]

    def find(self, name: str) -> str:
        """The table of this name, which may be given with its file's suffix."""
        if (found := self._find(name)) is None:
            raise unknown("table", name, self._known)
        return found

    def outline(self, name: str) -> Outline:
        grid = self.grids[name]
        if grid not in self._outlines:
            self._outlines[grid] = find_outline(grid, self.reading)
        return self._outlines[grid]

    def _find(self, name: str) -> str | None:
        keys = (name, listed_table_name(name), Path(name).stem)
        return next((key for key in keys if key in self.names), None)

    def _check_names(self) -> None:
        """Options for one table must not miss it because it is called something else."""
        stated = self.reading.description.table
        if not self.reading.inherits:
            for name in stated:
                if name not in self._known:
                    raise unknown("table", name, self._known)
            return
        for name in self.grids:
            if stated and name not in stated and not LABELS_NAME.fullmatch(name):
                raise InputError(
                    f"The data's dataset file has options for single tables, and the new table "
                    f"{name} is none of {abbreviate(stated)}. {OWN_FILE}"
                )

    def _add(self, grids: list[RawTable]) -> None:
        for grid in grids:
            if grid.name in self.grids:
                raise InputError(
                    f"{self.grids[grid.name].source} and {grid.source} would both be the table "
                    f"'{grid.name}'. Remove or rename one."
                )
            self.grids[grid.name] = grid
            self._known.add(grid.name)

    def _wanted(self, files: Mapping[Path, str]) -> Iterator[Path]:
        description = self.reading.description
        views = {name.removesuffix(".gz") for _, name in description.named_views()}
        listed = views | {(description.labels or "").removesuffix(".gz")}
        is_within_a_table = views - self._known - {path.name for path in files}
        wants_all = not views or (is_within_a_table and "xlsx" not in files.values())
        for path, kind in files.items():
            name = table_name(path)
            is_labels = description.labels is None and LABELS_NAME.fullmatch(name)
            is_wanted = wants_all or {name, path.name} & listed or is_labels or kind == "xlsx"
            has_namesake = any(table_name(p) == name and p.name in listed for p in files)
            if is_wanted and (path.name in listed or not has_namesake):
                yield path

    def _possible_views(self) -> list[str]:
        description = self.reading.description
        listed = [self._find(name) for _, name in description.named_views()]
        if listed and all(listed):
            return [name for name in self.grids if name in listed]
        labels = self._find(description.labels) if description.labels else None
        return [name for name in self.grids if name != labels and not LABELS_NAME.fullmatch(name)]


def _load_file(path: Path, kind: str, reading: Reading) -> list[RawTable]:
    if kind == "xlsx":
        from mvbench.readers.excel import load_excel

        return load_excel(path, reading)
    if kind == "parquet":
        from mvbench.readers.parquet import load_parquet

        return [load_parquet(path, reading)]
    return [load_delimited(path, reading)]
