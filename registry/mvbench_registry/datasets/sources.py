"""How a published dataset is declared, and checked against its declaration when loaded."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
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
class FileDataset:
    """A dataset that is one file. `views` maps each name to its number of features."""

    name: str
    samples_are: str
    file: File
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

    def load(self) -> "mvbench.Dataset":
        path = mvbench.fetch(*self.file)
        found = mvbench.load_dataset(path)
        Xs = [X.reshape(len(X), -1) for X in found.Xs]
        n_incomplete = int((~found.mask.all(axis=1)).sum())
        shape = found.n_samples, n_incomplete, found.n_classes, sorted(X.shape[1] for X in Xs)
        expected = self.n_samples, self.n_incomplete, self.n_classes, sorted(self.views.values())
        if shape != expected:
            describe = "{} samples ({} incomplete), {} classes and view sizes {}".format
            raise InputError(
                f"{path} holds {describe(*shape)}, but {self.name} should have "
                f"{describe(*expected)}. To use the file as it is, give its path as the dataset."
            )
        # Sizes tell the views apart where a file's order is not the paper's.
        views = {
            name: Xs.pop([X.shape[1] for X in Xs].index(dim)) for name, dim in self.views.items()
        }
        notes = (f"{self.name}: {self.caveat}.",) if self.caveat else ()
        return mvbench.Dataset(views, found.labels, credit=self.credit, notes=notes)
