"""Moving between a padded batch and the list of its real tokens."""

from torch import Tensor


class Packing:
    """Most comments are far shorter than their batch's longest, so only attention sees padding."""

    def __init__(self, real: Tensor) -> None:
        """`real` is [batch, length], false on padding."""
        self._shape = real.shape
        self.rows, self.positions = real.nonzero(as_tuple=True)
        self._index = self.rows * real.shape[1] + self.positions

    def pack(self, padded: Tensor) -> Tensor:
        """[batch, length, ...] to [real tokens, ...]."""
        return padded.flatten(0, 1).index_select(0, self._index)

    def by_time(self) -> tuple[Tensor, Tensor, list[int]]:
        """For a loop over time: the rows from the longest, an order of the packed tokens that
        goes through those rows at each position, and how many rows each position has."""
        rows = self.rows.bincount().argsort(descending=True, stable=True)
        order = (self.positions * len(rows) + rows.argsort()[self.rows]).argsort()
        return rows, order, self.positions.bincount().tolist()

    def unpack(self, packed: Tensor) -> Tensor:
        """[real tokens, width] to [batch, length, width], with zeros for padding."""
        padded = packed.new_zeros(self._shape.numel(), packed.shape[-1])
        return padded.index_copy_(0, self._index, packed).unflatten(0, self._shape)
