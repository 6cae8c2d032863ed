"""The names of the fills, for absent views and for a file's scattered missing cells."""

from typing import Literal, get_args

Fill = Literal["mean", "zero"]
FILLS: tuple[str, ...] = get_args(Fill)
