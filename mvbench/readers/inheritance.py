"""What a dataset file passes on to new samples: what values mean, but not where they lie."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from mvbench.data.dataset import Dataset
from mvbench.readers.description import Description, TableOptions
from mvbench.readers.formats import listed_table_name

_INHERITED = {"missing", "decimal", "drop", "categories", "fill", "zero_rows", "match_labels"}


@dataclass(frozen=True, eq=False, repr=False)
class ReadDataset(Dataset):
    """A dataset that remembers how further samples are to be read."""

    passed_on: Description = field(default_factory=lambda: Description(version=1), kw_only=True)


def passed_on(description: Description, views: Sequence[str]) -> Description:
    """If any table has options of its own, each known table has an entry, under either name."""
    shared = _inherited(description)
    own = {name: keys for name, table in description.table.items() if (keys := _inherited(table))}
    sources = {view: view for view in views}
    for alias, source in description.named_views():
        if alias:
            is_table = source in description.table
            sources[alias] = source if is_table else listed_table_name(source)
    if len(views) == 1:  # a lone view is matched whatever its file is called
        shared |= own.pop(sources[views[0]], {})
    for view, source in sources.items() if own else ():
        own.setdefault(view, own.setdefault(source, {}))
    return Description.model_validate({"version": 1, **shared, **({"table": own} if own else {})})


def _inherited(options: TableOptions) -> dict[str, Any]:
    return options.model_dump(include=_INHERITED, exclude_unset=True)
