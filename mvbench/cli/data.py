"""The dataset that `inspect` and `cluster` are given."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from mvbench.cli import parse_assignments
from mvbench.errors import unknown

if TYPE_CHECKING:
    from mvbench.data.dataset import Dataset

Data = Annotated[str, Argument(metavar="DATA", help="A registered name, a file or a folder.")]
Views = Annotated[str | None, Option(help="Only the first K views, or names as a,b.")]


def set_tables(assignments: list[str] | None, names: list[str]) -> dict[str, dict[str, Any]]:
    tables = parse_assignments(assignments)
    if unused := tables.keys() - set(names):
        raise unknown("name in --set:", min(unused), set(names))
    return tables


def load(
    data: str,
    views: str | None,
    fill: str | None,
    max_mb: float | None,
    tables: dict[str, dict[str, Any]],
) -> "Dataset":
    from mvbench.experiment.spec import Experiment
    from mvbench.readers import load_dataset

    options = Experiment.checked({"views": [views] if views else [], "fill": fill})
    dataset = load_dataset(data, tables.get(data), fill=fill, max_mb=max_mb)
    return dataset.select(options.views_of(data)[0]) if views else dataset
