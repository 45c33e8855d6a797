"""Records whose tensors all have one row for each comment being written."""

from dataclasses import dataclass, fields, replace
from typing import Any, TypeVar

from torch import Tensor

RowsT = TypeVar("RowsT", bound="Rows")


@dataclass(frozen=True)
class Rows:
    """Subclass this for a model's state, and the search can repeat, reorder and drop its rows."""

    def select(self: RowsT, rows: Tensor) -> RowsT:
        return replace(self, **{f.name: _select(getattr(self, f.name), rows) for f in fields(self)})


def _select(value: Any, rows: Tensor) -> Any:
    if isinstance(value, Tensor):
        return value.index_select(0, rows)
    if isinstance(value, Rows):
        return value.select(rows)
    if isinstance(value, tuple):
        return tuple(_select(item, rows) for item in value)
    return value
