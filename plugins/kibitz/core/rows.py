"""This module lays tensors out by row: for the search to reorder, and without their padding."""

from dataclasses import dataclass, fields, replace
from typing import Any, Generic, TypeVar

import numpy as np
import torch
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


Value = TypeVar("Value")


class Packing:
    """Most comments are far shorter than their batch's longest, so only attention sees padding.

    The layout is worked out on the host, so that a step never waits for a GPU to report a size.
    """

    def __init__(self, rows: np.ndarray, batch: int, device: torch.device) -> None:
        """`rows` has the row of each packed token."""
        self._rows, self._device = rows, device
        self._lengths = np.bincount(rows, minlength=batch)
        self._positions = np.empty_like(rows)
        starts = np.repeat(self._lengths.cumsum() - self._lengths, self._lengths)
        self._positions[rows.argsort(kind="stable")] = np.arange(len(rows)) - starts
        self._shape = (batch, int(self._lengths.max()))

        index = rows * self._shape[1] + self._positions
        whole = np.array_equal(index, np.arange(batch * self._shape[1]))
        self._index = None if whole else self._on_device(index)
        self.rows, self.positions = self._on_device(rows), self._on_device(self._positions)

    @classmethod
    def of_lengths(cls, lengths: np.ndarray, device: torch.device) -> "Packing":
        return cls(np.repeat(np.arange(len(lengths)), lengths), len(lengths), device)

    @classmethod
    def of_step(cls, tokens: Tensor) -> "Packing":
        """One token in each row."""
        return cls(np.arange(len(tokens)), len(tokens), tokens.device)

    def regrouped(self, owners: np.ndarray, batch: int) -> "Packing":
        """The same tokens, with those of row r in row `owners[r]`."""
        return Packing(owners[self._rows], batch, self._device)

    def pack(self, padded: Tensor) -> Tensor:
        """[batch, length, ...] to [real tokens, ...]."""
        flat = padded[:, : self._shape[1]].flatten(0, 1)
        return flat if self._index is None else flat.index_select(0, self._index)

    def unpack(self, packed: Tensor) -> Tensor:
        """[real tokens, width] to [batch, length, width], with zeros for padding."""
        if self._index is not None:
            padded = packed.new_zeros(self._shape[0] * self._shape[1], packed.shape[-1])
            packed = padded.index_copy_(0, self._index, packed)
        return packed.unflatten(0, self._shape)

    def spread(self, values: Tensor) -> Tensor:
        """[batch, ...] to [real tokens, ...]: each token gets its row's."""
        return values.index_select(0, self.rows)

    def by_time(self) -> tuple[Tensor, Tensor, list[int]]:
        """For a loop over time: the rows from the longest, an order of the packed tokens that
        goes through those rows at each position, and how many rows each position has."""
        rows = np.argsort(-self._lengths, kind="stable")
        order = np.lexsort((rows.argsort()[self._rows], self._positions))
        return self._on_device(rows), self._on_device(order), np.bincount(self._positions).tolist()

    def _on_device(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self._device, non_blocking=True)


@dataclass(frozen=True)
class Shared(Rows, Generic[Value]):
    """What all the rows of one context attend to. Selecting rows never copies it."""

    value: Value
    contexts: int
    owners: np.ndarray | None = None  # each row's context; None while they are the same

    def select(self, rows: Tensor) -> "Shared[Value]":
        return self.take(rows.cpu().numpy())

    def take(self, rows: np.ndarray) -> "Shared[Value]":
        return replace(self, owners=rows if self.owners is None else self.owners[rows])

    def by_context(self, packing: Packing) -> Packing:
        """Lays tokens out with a row for each context, to match `value`."""
        return packing if self.owners is None else packing.regrouped(self.owners, self.contexts)
