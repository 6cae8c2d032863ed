"""Further samples, in the views and the order of features of the data that was clustered."""

from collections.abc import Mapping, Sequence

import numpy as np

from mvbench.data.dataset import Dataset
from mvbench.data.views import observed_means
from mvbench.errors import InputError, abbreviate
from mvbench.readers import ReadDataset

_OTHER_OFFSET = (
    "A large number was subtracted from a feature to keep its precision, and new samples follow "
    "that only if they are given as a path to dense values."
)


def aligned(new: Dataset, data: Dataset) -> Dataset:
    """A view that `new` lacks is absent. Any other difference is refused, all at once."""
    own_names = _view_names(new, data)
    derived = [each.derived for each in (data, new) if isinstance(each, ReadDataset)]
    categories = {name: column for each in derived for name, column in each.categories.items()}
    shifted = {name for each in derived for name in each.shifts}
    views, problems = {}, []
    if strangers := [name for name in new.views if name not in own_names.values()]:
        problems.append(
            f"They have the view {abbreviate(strangers)}; the data has {abbreviate(data.views)}."
        )
    for name, X in data.views.items():
        if name not in own_names:
            views[name] = np.full((new.n_samples, *X.shape[1:]), np.nan, np.float32)
            continue
        own = own_names[name]
        values, features = new.views[own], new.features.get(own, ())
        wanted = data.features.get(name, ())
        gaps = new.mean_filled.get(own, np.zeros(values.shape, bool))
        if features == wanted and values.shape[1:] != X.shape[1:]:
            problems.append(
                f"In {name} they have {values[0].size} features, and the data {X[0].size}."
            )
        elif features != wanted and (problem := _difference(features, wanted, categories)):
            problems.append(f"In {name} {problem}.")
            if shifted & (set(features) ^ set(wanted)):
                problems.append(_OTHER_OFFSET)
        else:
            if features != wanted:
                values, gaps = _reordered(values, gaps, features, wanted, categories)
            views[name] = np.where(gaps, observed_means([X])[0], values)
    if problems:
        raise InputError(
            f"The new samples do not match the data. {' '.join(dict.fromkeys(problems))}"
        )
    return Dataset(views, ids=new.ids, notes=new.notes)


def _view_names(new: Dataset, data: Dataset) -> dict[str, str]:
    """The name in `new` of each view of the data: the same, or that of the only view like it."""
    names = {name: name for name in data.views if name in new.views}
    for own in [name for name in new.views if name not in names]:
        features = set(new.features.get(own, ()))
        alike = [n for n in data.views if features and features == set(data.features.get(n, ()))]
        alike = list(data.views) if len(data.views) == len(new.views) == 1 else alike
        if len(alike) == 1:
            names.setdefault(alike[0], own)
    return names


def _difference(
    features: Sequence[str], wanted: Sequence[str], categories: Mapping[str, str]
) -> str:
    """`categories` gives the column from which each feature of 0 and 1 was made."""
    if not features or not wanted:
        return "only one of the two names its features"
    # A category that no new sample has is a column of zeros.
    coded = {categories[name] for name in features if name in categories}
    own, known = set(features), set(wanted)
    missing = [name for name in wanted if name not in own and categories.get(name) not in coded]
    extra = [name for name in features if name not in known]
    parts = []
    if missing:
        parts.append(f"they lack {len(missing)} of the features ({abbreviate(missing)})")
    if extra:
        parts.append(f"they have {len(extra)} extra ({abbreviate(extra)})")
    if not parts and (len(own) < len(features) or len(known) < len(wanted)):
        return "some features share a name, so they must stand in the data's order"
    return ", and ".join(parts)


def _reordered(
    values: np.ndarray,
    gaps: np.ndarray,
    features: Sequence[str],
    wanted: Sequence[str],
    categories: Mapping[str, str],
) -> tuple[np.ndarray, np.ndarray]:
    """A category that no new sample has is zero, and unknown where the others of its column are."""
    column_of = {name: at for at, name in enumerate(features)}
    sibling = {categories[name]: at for name, at in column_of.items() if name in categories}
    columns = [column_of[n] if n in column_of else sibling[categories[n]] for n in wanted]
    is_own = np.array([name in column_of for name in wanted])
    return values[:, columns] * is_own, gaps[:, columns]


def within_views(new: Dataset, dataset: Dataset) -> Dataset:
    """New samples for data of which only some views were chosen."""
    chosen = [name for name in new.views if name in dataset.views]
    return new.select(chosen) if chosen else new
