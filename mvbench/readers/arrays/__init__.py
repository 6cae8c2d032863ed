"""From the variables of a file to a dataset.

The variables are sorted into views, labels, masks and ids by their names and shapes. The number of
samples is the size that they share, which also tells along which axis the samples lie.
"""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from mvbench.data.dataset import Dataset
from mvbench.data.views import absent_rows, flatten
from mvbench.errors import InputError, abbreviate
from mvbench.readers.arrays.variables import (
    MAX_VIEWS,
    Variable,
    as_view,
    choose_labels,
    contents,
    families,
    flatten_variables,
    label_candidates,
    lookup,
    one_size,
    refuse_kernels,
    refuse_triplets,
    sample_axes,
    shared_sizes,
    short_names,
    stack_splits,
    unnamed_labels,
    unstack,
)
from mvbench.readers.assemble import assemble, check_cells, tidy_labels
from mvbench.readers.masks import MASK_NAME, Mask, apply_masks
from mvbench.readers.reading import TEXT_KEYS, Reading, ambiguous, setting
from mvbench.readers.vocabulary import SAMPLE_WORD, names_design

VIEW_VARIABLE = re.compile(r"(x|v|data|fea|feat|feature|view|dataset|xview|xdata)s?")
VIEW_NAMES_VARIABLE = re.compile(r".*(view|fea|modal).*")
MODEL_PART = re.compile(  # a group or struct that holds what was fitted to the data
    r"(^|\.)(expectations|weights|loadings|factors|embeddings?|latents?|param(eter)?s)[.{]",
    re.IGNORECASE,
)
IDS_VARIABLE = re.compile(r"(sample|patient|subject|cell|obs)?(id|name)s?|samples|patients")


def from_variables(
    tree: Mapping[str, Any],
    source: str,
    reading: Reading,
    beside: Sequence[Variable] = (),
    *,
    from_matlab: bool,
) -> Dataset:
    """`beside` are the masks of other files."""
    description = reading.description
    reading.refuse((*TEXT_KEYS, "label_column"), "files of arrays")
    variables = stack_splits(flatten_variables(tree, reading), source, reading)
    named = [v for _, name in description.named_views() for v in lookup(variables, name)]
    others = [v for v in variables if v not in named]
    stated = [v for v in others if v.is_vector and reading.is_covariate(v.name)]
    others = [v for v in others if v not in stated]
    like_labels = label_candidates(others, reading)
    labels = lookup(variables, description.labels) if description.labels else like_labels
    others = [v for v in others if v not in labels and v not in like_labels]
    masks = _mask_candidates(others, beside, reading)
    others = [v for v in others if v not in masks]
    views = named or _guess_views(others, labels, masks, source, reading)
    others = [v for v in others if v not in views]
    views = _spread_out(views, masks, reading)
    listing = [v for v in others if v.is_vector and SAMPLE_WORD.fullmatch(v.word)]
    n = _count_samples(views, labels, [*masks, *listing], source, reading, from_matlab)
    if not named:
        if not labels:  # they may be stored as one more member of the cell of views
            labels = unnamed_labels(views, n)
            views = [v for v in views if v not in labels]
        refuse_kernels(views, n, source, reading)
        views = unstack(views, n, reading)
    names = _view_names(views, others, reading)
    arrays, features = {}, {}
    for name, oriented in zip(names, _oriented(views, n, source, reading), strict=True):
        arrays[name], features[name] = oriented
    apply_masks(arrays, _masks(arrays, masks, bool(beside or description.mask), reading), reading)
    for view, array in zip(views, arrays.values(), strict=True):
        check_cells(array, partial(_place, f"{source}, {view.name}"), reading)

    ids = _ids(others, n, source, reading)
    if not description.labels:
        labels = [v for v in labels if n in v.shape] or unnamed_labels(
            [v for v in others if not names_design(v.name)], n
        )
    if unused := [v for v in others if v not in labels and v.is_matrix]:
        reading.note(f"Not used: {abbreviate(unused)}.")
    classes = choose_labels(labels, n, reading)
    rest = [v for v in others if v not in labels and not IDS_VARIABLE.fullmatch(v.word)]
    rest = [] if description.covariates is False else [v for v in rest if v.name != description.ids]
    covariates = _covariates([*stated, *rest], n, reading)
    return assemble(arrays, classes, ids, reading, features, covariates=covariates)


def _covariates(variables: Sequence[Variable], n: int, reading: Reading) -> dict[str, np.ndarray]:
    """The vectors with a number for each sample, or with words that recur."""
    covariates = {}
    for variable in variables:
        if variable.is_vector and n in variable.shape:
            values = variable.dense(reading).ravel()
            if values.dtype.kind in "biuf":
                covariates[variable.name] = values
            elif values.dtype.kind == "U" and len(set(values)) < n:
                covariates[variable.name] = tidy_labels(values, variable.name)
    return covariates


def _guess_views(
    variables: Sequence[Variable],
    labels: Sequence[Variable],
    masks: Sequence[Variable],
    source: str,
    reading: Reading,
) -> list[Variable]:
    data = [v for v in variables if not MODEL_PART.search(v.name)]
    variables = data if any(v.is_matrix for v in data) else variables
    groups = [
        [v for v in members if v.is_matrix or (v.is_numeric and v.is_vector)]
        for members in families(variables).values()
        if any(v.is_matrix for v in members)
    ]
    if not groups:
        raise _no_views([*variables, *labels, *masks], masks, source)
    everything = [v for group in groups for v in group]
    refuse_triplets(everything, source)
    if sizes := {max(v.shape) for v in labels}:
        groups = [g for g in groups if any(sizes & set(v.shape) for v in g)] or groups
    several = [group for group in groups if len(group) > 1]
    cells = [group for group in several if group[0].in_cell]
    usual = [group for group in several if VIEW_VARIABLE.fullmatch(group[0].word)]
    choices = usual or cells
    if len(choices) > 1:
        raise ambiguous(
            f"{source} has several sets of views: {contents(everything)}.",
            setting("views", *(short_names(group) for group in choices[:6])),
        )
    views = choices[0] if choices else [v for group in groups for v in group]
    reading.note(f"Views: {abbreviate(short_names(views), 12)}.")
    return views


def _no_views(variables: Sequence[Variable], masks: Sequence[Variable], source: str) -> InputError:
    if any(v.is_matrix for v in masks):
        return InputError(
            f"{source} holds only masks ({abbreviate(short_names(masks))}), and no features. "
            "Give the folder that also holds the data, or give this file to the folds protocol."
        )
    return InputError(
        f"{source} holds no matrix of features; it has {contents(variables)}. "
        "Give the file or folder that holds the views."
    )


def _count_samples(
    views: Sequence[Variable],
    labels: Sequence[Variable],
    others: Sequence[Variable],
    source: str,
    reading: Reading,
    from_matlab: bool,
) -> int:
    """`others` are the masks and the ids, whose length tells too."""
    sizes = shared_sizes(views, source, reading)
    if labels and reading.description.labels is not False:
        labelled = sizes & {size for v in labels for size in v.shape if size > 1}
        if not labelled and any(max(v.shape) > min(sizes) / 2 for v in labels):
            raise ambiguous(
                f"In {source}, the labels {contents(labels)} do not fit {contents(views)}.",
                f"{setting('labels', False)}, or the name of the right variable,",
            )
        sizes = labelled or sizes
    sizes = sizes & {max(v.shape, default=1) for v in [*labels, *others]} or sizes - {1} or sizes
    return one_size(sizes, views, source, rows_by_default=not from_matlab)


def _oriented(
    views: Sequence[Variable], n: int, source: str, reading: Reading
) -> list[tuple[np.ndarray, list[str]]]:
    """Each view with samples in rows, and any feature names."""
    axes = sample_axes(views, n, reading)
    if not reading.description.samples:
        turned = [v.name for v, axis in zip(views, axes, strict=True) if axis]
        where = "columns" if len(turned) == len(views) else "rows"
        rest = f", but in the columns of {abbreviate(turned)}" if turned and where == "rows" else ""
        reading.note(f"The {n} samples are in {where}{rest}.")
        if square := [v.name for v in views if v.shape.count(n) > 1]:
            reading.note(f"Square, and read with samples in {where}: {abbreviate(square)}.")
    return [as_view(v, axis, source, reading) for v, axis in zip(views, axes, strict=True)]


def _place(view: str, row: int, column: int) -> str:
    return f"{view}, sample {row + 1}, feature {column + 1}"


def _ids(variables: Sequence[Variable], n: int, source: str, reading: Reading) -> np.ndarray | None:
    named = reading.description.ids
    if named is False:
        return None
    if isinstance(named, str):
        found = lookup(variables, named)
    else:
        found = [v for v in variables if IDS_VARIABLE.fullmatch(v.word)]
    for variable in found:
        if variable.is_vector and n in variable.shape:
            column = variable.dense(reading).ravel().tolist()
            ids = np.array(
                [f"{i:.15g}" if isinstance(i, float) else str(i).strip() for i in column]
            )
            if len(set(ids)) == n:
                reading.note(f"Sample ids: {variable.name}.")
                return ids
            reading.note(f"{variable.name} is not used as sample ids: it has duplicates.")
    if named:
        raise InputError(f"In {source}, `ids` must name a variable of {n} different ids.")
    return None


def _view_names(
    views: Sequence[Variable], others: Sequence[Variable], reading: Reading
) -> list[str]:
    given = reading.description.views
    if isinstance(given, dict):
        if len(given) != len(views):
            raise InputError(f"Each name in `views` must stand for one array of {contents(views)}.")
        return list(given)
    if len(set(views)) < len(views):
        raise InputError("A variable is listed twice in `views`. List each once.")
    for variable in others if not given else ():
        if not variable.is_numeric and VIEW_NAMES_VARIABLE.fullmatch(variable.word):
            names = [name.strip() for name in variable.value.ravel().tolist()]
            if len(set(names) - {""}) == len(names) == len(views):
                reading.note(f"View names: {variable.name}.")
                return names
    names = [re.sub(r"\}\{", "_", v.name).replace("{", "").replace("}", "") for v in views]
    return names if len(set(names)) == len(names) else [v.name for v in views]


# Masks: index matrices and lists of sample numbers that say which views each sample has

MASK_WORD = re.compile(
    r".*(mask|miss|index|indic|exist|presen|absen|observ|avail|fold).*|ind|inds|idx|sn|m|w"
)


def masks_of_file(
    name: str, content: Any, headings: Sequence[str], reading: Reading
) -> list[Variable]:
    """The variables of a file, as `FILE:VARIABLE`, if it is the stated mask or holds only masks."""
    is_tree = isinstance(content, dict)
    own = flatten_variables(content if is_tree else {"": content}, reading)
    are_masks = any(v.is_matrix for v in own) and all(
        (MASK_WORD.fullmatch(v.word) or MASK_NAME.fullmatch(name)) and _is_index(v, reading)
        for v in own
        if v.is_matrix
    )
    if not are_masks and name != (reading.description.mask or "").partition(":")[0]:
        return []
    own = [v for v in own if v.is_matrix or v.is_vector]
    return [Variable(f"{name}:{v.name}" if is_tree else name, v.value, headings) for v in own]


def _mask_candidates(
    variables: Sequence[Variable], beside: Sequence[Variable], reading: Reading
) -> list[Variable]:
    """The variables that the user, or their own name and form, marks as an index."""
    if reading.description.mask:
        return lookup([*variables, *beside], reading.description.mask)
    own = [v for v in variables if MASK_WORD.fullmatch(v.word) and _is_index(v, reading)]
    return [*own, *beside]


def _is_index(variable: Variable, reading: Reading) -> bool:
    if not variable.is_numeric or variable.is_vector:
        return variable.is_numeric
    narrow = len(variable.shape) == 2 and min(variable.shape) <= MAX_VIEWS
    return narrow and bool(np.isin(variable.dense(reading), (0, 1)).all())


def _marks(
    members: Sequence[Variable], n: int, n_views: int, reading: Reading
) -> np.ndarray | None:
    """(samples, views) booleans from one matrix or one vector per view, if they have that form."""
    arrays = [member.dense(reading) for member in members if member.is_numeric]
    if len(arrays) == 1 and arrays[0].shape in ((n, n_views), (n_views, n)):
        matrix = arrays[0] if len(arrays[0]) == n else arrays[0].T
        return matrix == 1 if np.isin(matrix, (0, 1)).all() else None
    if len(arrays) != n_views or any(array.size != max(array.shape, default=1) for array in arrays):
        return None
    vectors = [array.ravel() for array in arrays]
    if all(len(vector) == n and np.isin(vector, (0, 1)).all() for vector in vectors):
        return np.column_stack(vectors) == 1
    numbers = np.arange(n) + (min(vector.min() for vector in vectors) != 0)
    if not all(np.isin(vector, numbers).all() for vector in vectors):
        return None
    return np.column_stack([np.isin(numbers, vector) for vector in vectors])


def _spread_out(
    views: list[Variable], candidates: Sequence[Variable], reading: Reading
) -> list[Variable]:
    """Views that hold only their present samples, spread out by their lists of sample numbers."""
    for members in families(candidates).values() if reading.description.mask is not False else ():
        if len(members) != len(views) or not all(v.is_vector and v.is_numeric for v in members):
            continue
        lists = [v.dense(reading).ravel().real.astype(np.float64) for v in members]
        numbers = np.unique(np.concatenate(lists))
        counts_all = numbers[0] in (0, 1) and (np.diff(numbers) == 1).all()
        is_compact = all(
            len(view.shape) == 2 and len(set(listed)) == len(listed) in view.shape
            for view, listed in zip(views, lists, strict=True)
        )
        if not counts_all or not is_compact or all(len(numbers) in v.shape for v in views):
            continue
        reading.note(
            f"Each view holds only the samples that {abbreviate(short_names(members))} lists."
        )
        return [
            _spread(view, (listed - numbers[0]).astype(int), len(numbers), reading)
            for view, listed in zip(views, lists, strict=True)
        ]
    return views


def _spread(view: Variable, rows: np.ndarray, n: int, reading: Reading) -> Variable:
    matrix = view.dense(reading)
    turned = len(matrix) != len(rows) or reading.description.samples == "columns"
    matrix = matrix.T if turned and matrix.shape[1] == len(rows) else matrix
    reading.limit.claim(8 * n * matrix.shape[1], view.name)
    full = np.full((n, matrix.shape[1]), np.nan, np.result_type(matrix, np.float32))
    full[rows] = matrix
    return Variable(view.name, full.T if turned else full)


def _masks(
    views: dict[str, np.ndarray], candidates: Sequence[Variable], are_meant: bool, reading: Reading
) -> list[Mask]:
    """A set of masks, one for each repeat of a study, counts only if the masks `are_meant` to."""
    description = reading.description
    if description.mask is False or not candidates:
        return []
    is_nan = np.column_stack([absent_rows(X) for X in flatten(list(views.values()))])
    masks, groups = [], list(families(candidates).values())
    if are_meant:
        singles = [[v] for v in candidates if v.is_matrix]
        groups = singles + [group for group in groups if not any(v.is_matrix for v in group)]
    for members in groups:
        name = members[0].name if len(members) == 1 else abbreviate(short_names(members))
        marked = _marks(members, len(is_nan), len(views), reading)
        if marked is None and description.mask:
            raise InputError(
                f"The mask {abbreviate(members)} fits neither form: {len(is_nan)} x {len(views)} "
                "zeros and ones, or one list of sample numbers per view."
            )
        if marked is None:
            reading.note(f"Ignored {name}: it is not one index of the views.")
        elif description.mask or not is_nan.any():
            masks.append(Mask(name, marked, members[0].headings))
        elif not ((marked == is_nan).all() or (marked != is_nan).all()):
            reading.note(f"Ignored {name}: it disagrees with the NaN that mark absent views.")
    return masks
