"""This module lays tensors out by row: for the search to reorder, and without their padding."""

from dataclasses import dataclass, fields, replace
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

RowsT = TypeVar("RowsT", bound="Rows")
Value = TypeVar("Value")


def to_device(values: Any, device: torch.device) -> Tensor:
    """Send an array or a tensor to `device`. A plain copy would first wait for a GPU's work."""
    tensor = torch.as_tensor(values)
    return tensor.to(device, non_blocking=tensor.is_cpu)


@dataclass(frozen=True)
class Rows:
    """A model's state extends this class, so that search can repeat, reorder and drop rows."""

    def select(self: RowsT, rows: Tensor) -> RowsT:
        """Keep the given `rows`. If they are on the CPU, this never waits for a GPU."""
        return replace(self, **{f.name: _select(getattr(self, f.name), rows) for f in fields(self)})


def _select(value: Any, rows: Tensor) -> Any:
    if isinstance(value, Tensor):
        return value.index_select(0, to_device(rows, value.device))
    if isinstance(value, Rows):
        return value.select(rows)
    if isinstance(value, tuple):
        return tuple(_select(item, rows) for item in value)
    return value


class Packing:
    """A Packing converts between padded [batch, length] and [tokens] with padding removed.

    Most comments are far shorter than their batch's longest, so only attention sees padding. The
    layout is computed on the CPU, so that a step never waits for a GPU to report a size.
    """

    def __init__(self, rows: np.ndarray, batch: int, device: torch.device) -> None:
        """`rows` gives, for each packed token, the row of the batch that it belongs to."""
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
        """Return the layout of a decoding step, which has one token in each row."""
        return cls(np.arange(len(tokens)), len(tokens), tokens.device)

    def regrouped(self, owners: np.ndarray, batch: int) -> "Packing":
        """Return a layout of the same tokens, with those of row r moved to row `owners[r]`."""
        return Packing(owners[self._rows], batch, self._device)

    def pack(self, padded: Tensor) -> Tensor:
        """Remove the padding, so that [batch, length, ...] becomes [tokens, ...]."""
        flat = padded[:, : self._shape[1]].flatten(0, 1)
        return flat if self._index is None else flat.index_select(0, self._index)

    def unpack(self, packed: Tensor) -> Tensor:
        """Pad with zeros, so that [tokens, width] becomes [batch, length, width]."""
        if self._index is not None:
            padded = packed.new_zeros(self._shape[0] * self._shape[1], packed.shape[-1])
            packed = padded.index_copy_(0, self._index, packed)
        return packed.unflatten(0, self._shape)

    def spread(self, values: Tensor) -> Tensor:
        """Give each token its row's value, so that [batch, ...] becomes [tokens, ...]."""
        return values.index_select(0, self.rows)

    def by_time(self) -> tuple[Tensor, Tensor, list[int]]:
        """Return what a loop over time needs, as torch's `PackedSequence` would hold it.

        The three results are the rows from longest to shortest, an order of the packed tokens that
        visits those rows at each position, and the number of rows at each position.
        """
        rows = np.argsort(-self._lengths, kind="stable")
        order = np.lexsort((rows.argsort()[self._rows], self._positions))
        return self._on_device(rows), self._on_device(order), np.bincount(self._positions).tolist()

    def _on_device(self, values: np.ndarray) -> Tensor:
        return to_device(values, self._device)


@dataclass(frozen=True)
class Shared(Rows, Generic[Value]):
    """This wraps a value that is stored once for each context, and used by many rows.

    Search keeps a row for each latent and beam, and the rows of one context attend to the same
    encoder states. Selecting rows changes only the index `owners`, and never copies `value`.
    """

    value: Value
    contexts: int
    owners: np.ndarray | None = None  # each row's context; None while row i is context i

    def select(self, rows: Tensor) -> "Shared[Value]":
        return self.take(rows.cpu().numpy())

    def take(self, rows: np.ndarray) -> "Shared[Value]":
        return replace(self, owners=rows if self.owners is None else self.owners[rows])

    def by_context(self, packing: Packing) -> Packing:
        """Regroup the tokens into one row for each context, so that they line up with `value`."""
        return packing if self.owners is None else packing.regrouped(self.owners, self.contexts)
