"""How a published dataset is declared, and checked against its declaration when loaded."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

import mvbench  # its heavy names load on first use, and registering uses none
from mvbench import DatasetEntry, InputError

NO_TERMS = "not stated"
UNTESTED = "untested: its shape is known from papers and loaders only, and is checked on load"


class File(NamedTuple):
    """The arguments of `mvbench.fetch`."""

    name: str
    url: str
    checksum: str | tuple[str, ...]


def github(repository: str, commit: str, path: str, *, lfs: bool = False) -> str:
    host = "media.githubusercontent.com/media" if lfs else "raw.githubusercontent.com"
    return f"https://{host}/{repository}/{commit}/{path}"


def numbered(*dims: int) -> dict[str, int]:
    """Names for views whose source does not say which features they hold."""
    return {f"view{number}": dim for number, dim in enumerate(dims, 1)}


@dataclass(frozen=True)
class Published(ABC):
    """What is known of a dataset. `views` maps each name to its number of features."""

    name: str
    samples_are: str
    _: KW_ONLY
    n_samples: int
    n_classes: int
    views: Mapping[str, int]
    credit: str
    n_incomplete: int = 0
    terms: str = NO_TERMS
    caveat: str = ""

    def entry(self) -> DatasetEntry:
        summary = (
            f"{self.n_samples:,} {self.samples_are}, {len(self.views)} views, "
            f"{self.n_classes} classes"
        )
        if self.n_incomplete:
            summary += f"; {self.n_incomplete} samples lack a view"
        return DatasetEntry(
            self.name,
            summary,
            self.load,
            citation=self.credit,
            terms=self.terms,
            caveat=self.caveat,
        )

    @abstractmethod
    def load(self) -> "mvbench.Dataset": ...

    def _checked(self, found: "mvbench.Dataset", place: Path) -> "mvbench.Dataset":
        Xs = [X.reshape(len(X), -1) for X in found.Xs]
        n_incomplete = int((~found.mask.all(axis=1)).sum())
        shape = found.n_samples, n_incomplete, found.n_classes, sorted(X.shape[1] for X in Xs)
        expected = self.n_samples, self.n_incomplete, self.n_classes, sorted(self.views.values())
        if shape != expected:
            describe = "{} samples ({} incomplete), {} classes and view sizes {}".format
            raise InputError(
                f"{place} holds {describe(*shape)}, but {self.name} should have "
                f"{describe(*expected)}. To use it as it is, give its path as the dataset."
            )
        # Sizes tell the views apart where a file's order is not the paper's.
        views = {
            name: Xs.pop([X.shape[1] for X in Xs].index(dim)) for name, dim in self.views.items()
        }
        notes = (f"Caveat: {self.caveat}.",) if self.caveat else ()
        return mvbench.Dataset(
            views,
            found.labels,
            ids=found.ids,
            credit=self.credit,
            notes=notes,
            features=found.features,
        )


@dataclass(frozen=True)
class FileDataset(Published):
    """A dataset that is one file, which mvbench reads as it would a user's."""

    file: File

    def load(self) -> "mvbench.Dataset":
        path = mvbench.fetch(*self.file)
        return self._checked(mvbench.load_dataset(path), path)


@dataclass(frozen=True)
class AssembledDataset(Published):
    """A dataset of several files. `reader` is a "module:function" that takes their paths."""

    files: tuple[File, ...]
    reader: str

    def load(self) -> "mvbench.Dataset":
        paths = [mvbench.fetch(*file) for file in self.files]
        return self._checked(resolve_name(self.reader)(*paths), paths[0].parent)
