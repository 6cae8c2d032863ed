"""The features of a table, whichever way it lies, and those of them that are words."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from mvbench.errors import InputError, abbreviate
from mvbench.readers.grid import MISSING, NUMBER, TEXT, RawTable
from mvbench.readers.headings import REMARK_WORD, plain
from mvbench.readers.outline import Outline, more_numbers_than_words
from mvbench.readers.reading import Reading, ambiguous
from mvbench.readers.spellings import one_spelling
from mvbench.readers.values import is_fraction, tidy_labels

MOST_CATEGORIES = 30
LIKE_A_NUMBER = re.compile(r"[<>≤≥~=$€£+-]?\s*[.,]?\d")


@dataclass(frozen=True, eq=False)
class Features:
    """A feature is known by its row or column in the grid."""

    outline: Outline
    in_columns: bool  # the samples
    names: dict[int, str]  # empty if the table names none

    @property
    def grid(self) -> RawTable:
        return self.outline.grid

    @property
    def places(self) -> np.ndarray:
        return self.outline.rows if self.in_columns else self.outline.columns

    @property
    def samples(self) -> np.ndarray:
        return self.outline.columns if self.in_columns else self.outline.rows

    @cached_property
    def kind(self) -> np.ndarray:
        """(samples, features)."""
        return self.outline.kind.T if self.in_columns else self.outline.kind

    @property
    def numbers(self) -> np.ndarray:
        return self.outline.numbers.T if self.in_columns else self.outline.numbers

    def cells(self, feature: int) -> tuple[Any, Any]:
        """The rows and columns of a feature's cells."""
        return (feature, self.samples) if self.in_columns else (self.samples, feature)

    def name(self, feature: int) -> str:
        return self.names.get(feature) or str(feature + 1)

    def place(self, sample: int, feature: int) -> str:
        """For a message. `sample` counts this table's samples."""
        cell = self.samples[sample], feature
        return self.outline.place(*(cell[::-1] if self.in_columns else cell))

    def without(self, features: Iterable[int]) -> Self:
        kept = self.places[~np.isin(self.places, list(features))]
        outline = self.outline
        return replace(
            self,
            outline=replace(outline, rows=kept)
            if self.in_columns
            else replace(outline, columns=kept),
        )

    def is_like_classes(self, feature: int) -> bool:
        """Whether it has a few recurring words or whole numbers."""
        values, kinds = self.grid.numbers[self.cells(feature)], self.grid.kind[self.cells(feature)]
        known = np.array(self.grid.text(*self.cells(feature)), object)[kinds > MISSING]
        return not is_fraction(values).any() and 2 <= len(set(known)) <= (len(known) + 1) / 2


def coded_words(features: Features, reading: Reading) -> tuple[Features, dict[str, np.ndarray]]:
    """The features that are numbers, and a column of 0 and 1 for each category of the others."""
    grid, stated = features.grid, features.grid.options.categories
    listed = {at for at, name in features.names.items() if name in stated} if stated else set()
    listed |= {features.outline.find(n) for n in set(stated) - set(features.names.values())}
    if reading.coded:  # too few new samples may be here for any value to recur
        listed |= {at for at in features.places.tolist() if features.name(at) in reading.coded}
    worded = features.places[features.kind.max(axis=0) == TEXT].tolist()
    if not worded and not listed:
        return features, {}
    is_numeric = more_numbers_than_words(features.kind)
    numeric = set(features.places[is_numeric].tolist())
    remarks, categories, faulty = [], {}, []
    for at in sorted({*worded, *listed} & set(features.places.tolist())):
        cells = ["" if c in grid.options.missing else c for c in grid.text(*features.cells(at))]
        words = tidy_labels(np.array(cells, object), grid.source)
        known = [word for word in words.tolist() if word is not None]
        has_numbers = at in numeric or NUMBER in grid.kind[features.cells(at)]
        if at in listed:
            categories[at] = words
        elif REMARK_WORD.fullmatch(plain(features.name(at))):
            remarks.append(at)
        elif has_numbers or 2 * sum(bool(LIKE_A_NUMBER.match(w)) for w in known) > len(known):
            faulty.append(at)
        elif _are_categories(known, len(words)):
            categories[at] = words
        else:
            remarks.append(at)
    if faulty:
        raise _not_numbers(features, faulty, numeric)
    if remarks:
        names = abbreviate(map(features.name, remarks), 20)
        reading.note(f"{grid.source}: left out as remarks, not measurements: {names}.")
    if categories:
        names = abbreviate(map(features.name, categories), 20)
        reading.note(f"{grid.source}: coded each category as a column of 0 and 1: {names}.")
    columns: dict[str, np.ndarray] = {}
    for at, words in categories.items():
        words = one_spelling(words, f"In {grid.source}, values of {features.name(at)}", reading)
        is_known = np.array([word is not None for word in words])
        levels = sorted(set(words[is_known].tolist()))
        reading.limit.claim(16 * len(levels) * len(words), grid.source)
        spelt = {name.casefold(): name for name in reading.expected if "=" in name}
        if not levels:
            own = (name for name in reading.expected if name.startswith(f"{features.name(at)}="))
            columns |= dict.fromkeys(sorted(own), np.full(len(words), np.nan))
        for level in levels:
            name = f"{features.name(at)}={level}"
            name = name if name in reading.expected else spelt.get(name.casefold(), name)
            columns[name] = np.where(is_known, words == level, np.nan)
    return features.without([*remarks, *categories]), columns


def _are_categories(known: list[str], n_samples: int) -> bool:
    n_levels = len(set(known))
    recur = n_levels <= max(0.6 * len(known), 3 if max(map(len, known), default=0) < 20 else 0)
    return recur and n_levels <= MOST_CATEGORIES and 2 * len(known) > n_samples


def _not_numbers(features: Features, faulty: list[int], numeric: set[int]) -> InputError:
    """One message for all such features, with the lines that read past them all."""
    grid, first = features.grid, faulty[0]
    sample = int((grid.kind[features.cells(first)] == TEXT).argmax())
    cell = grid.text(*features.cells(first))[sample]
    problem = f"{features.place(sample, first)}: '{cell[:40]}' is not a number."
    names = [features.name(at) for at in faulty]
    if len(faulty) > 1:
        problem += f" Words also stand among the numbers of {abbreviate(names[1:], 20)}."
    is_text = features.outline.kind == TEXT
    rows, columns = np.nonzero(is_text)
    rows, columns = features.outline.rows[rows], features.outline.columns[columns]
    within = np.isin(rows if features.in_columns else columns, faulty)
    words = list(dict.fromkeys(grid.text(rows[within], columns[within])))
    choices = []
    if len(words) <= 20 and all(NUMBER in grid.kind[features.cells(at)] for at in faulty):
        choices.append(
            f"{grid.setting('missing', [*grid.options.missing, *words])} if that means missing"
        )
    if len(names) <= 20 and (features.names or not features.in_columns):
        if not numeric.issuperset(faulty) or all(map(features.is_like_classes, faulty)):
            choices.append(grid.setting("categories", [*grid.options.categories, *names]))
        if len(faulty) < len(features.places):
            choices.append(grid.setting("drop", [*grid.options.drop, *names]))
    if not choices:
        return InputError(f"{problem} Write numbers alone, without units or other words.")
    return ambiguous(f"{problem} Correct it.", ", or ".join(choices))
