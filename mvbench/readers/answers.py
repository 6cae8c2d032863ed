"""Labels that stand among the views, where they would give a method the answer."""

import re

import numpy as np

from mvbench.readers.features import Features
from mvbench.readers.grid import TEXT
from mvbench.readers.headings import ANSWER_WORD, LABEL_HEADING, plain
from mvbench.readers.names import counts_from
from mvbench.readers.reading import Reading, ambiguous, setting
from mvbench.readers.values import is_fraction

MOST_COLUMNS = 30
_MENTIONS_LABELS = re.compile(
    "label|class|target|truth|type|diagnosis|cluster|group|assign|member|condition|categor|answer"
    "|partition|annotation|outcome|phenotype|species|pam50|^y$"
)


def is_answer_table(features: Features) -> bool:
    """Whether its name or its one heading says so, and its values agree."""
    places = features.places.tolist()
    if len(places) > MOST_COLUMNS:
        return False
    headed = [at for at in places if _is_answer_word(features.name(at))]
    is_named = _is_answer_word(features.grid.name)
    if len(places) == 1:
        return bool(headed or is_named) and features.is_like_classes(places[0])
    marks = features.numbers
    is_one_hot = np.isin(marks, (0, 1)).all() and (marks.sum(axis=1) == 1).all()
    return is_named and bool(is_one_hot or any(map(features.is_like_classes, headed)))


def query_lone_column(features: Features, other_views: list[str], reading: Reading) -> None:
    """A view that is one column of classes may be the answer under another name."""
    grid = features.grid
    if len(features.places) != 1 or not features.is_like_classes(features.places[0]):
        return
    problem = f"{grid.source} has a single column of a few recurring values, as labels do."
    if TEXT in features.kind:
        raise ambiguous(
            problem,
            f"{setting('labels', grid.name)}, or with "
            f"{setting('views', [*other_views, grid.name])} if it is a view,",
        )
    reading.note(
        f"{problem} It is read as a view; if it is the answer, put {setting('labels', grid.name)} "
        "in a dataset file."
    )


def label_feature(features: Features, has_labels: bool, reading: Reading) -> int | None:
    """The feature that holds labels. Beside a table of labels, numbers need a usual heading."""
    stated = reading.description.label_column
    names = {at: features.names[at] for at in features.places.tolist() if at in features.names}
    if stated is not None:
        return next((at for at in features.places.tolist() if features.name(at) == stated), None)
    mentioned = {
        at: plain(name)
        for at, name in names.items()
        if _MENTIONS_LABELS.search(name.lower()) and not _is_expected(name, reading)
    }
    for at, word in mentioned.items():
        values = features.grid.numbers[features.cells(at)]
        if LABEL_HEADING.fullmatch(word) and not is_fraction(values).any():
            return at
    candidates = [at for at, word in mentioned.items() if ANSWER_WORD.fullmatch(word)]
    if has_labels or reading.description.labels is False:
        candidates = [at for at in candidates if TEXT in features.grid.kind[features.cells(at)]]
    if reading.expected and names:  # too few new samples may be here for any value to recur
        return next(iter(candidates), None)
    found = next(filter(features.is_like_classes, [*_counted_apart(names), *candidates]), None)
    return _last_column(features, has_labels, reading) if found is None else found


def _is_expected(name: str, reading: Reading) -> bool:
    return name in reading.expected or name in reading.coded


def _last_column(features: Features, has_labels: bool, reading: Reading) -> int | None:
    """Unnamed measurements often end in their classes. Words surely are those; numbers may be."""
    *others, last = features.places.tolist() or [0]
    if not others or (features.names and not counts_from(0, list(features.names.values()))):
        return None
    if (
        features.in_columns
        or features.name(last) in reading.coded
        or features.outline.is_whole(others[-1])
        or not features.is_like_classes(last)
    ):
        return None
    if TEXT in features.kind[:, -1]:
        return last
    if not has_labels:
        reading.note(
            f"{features.grid.source}: the last column is read as a feature, though it looks like "
            f"classes; {setting('label_column', features.name(last))} makes it the labels."
        )
    return None


def _counted_apart(names: dict[int, str]) -> list[int]:
    """The last or first column of 0,1,2,0 or 0,0,1,2, as pandas heads features beside labels."""
    places, headings = list(names), list(names.values())
    if len(headings) < 3 or headings[0] != "0":
        return []
    counted = [str(number) for number in range(len(headings) - 1)]
    if headings[:-1] == counted and headings[-1] in ("0", "0.1"):
        return places[-1:]
    return places[:1] if headings[1] in ("0", "0.1") and headings[2:] == counted[1:] else []


def _is_answer_word(name: str) -> bool:
    return bool(ANSWER_WORD.fullmatch(plain(name)) or LABEL_HEADING.fullmatch(plain(name)))
