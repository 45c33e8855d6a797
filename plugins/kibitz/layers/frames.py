"""Frame features at the model's width."""

import torch
from torch import Tensor, nn

from kibitz.layers.memory import Memory
from kibitz.layers.records import Batch, Dimensions


class FrameEmbedding(nn.Module):
    """A learned placeholder stands in for each missing frame; with no frames at all, one does."""

    def __init__(self, dimensions: Dimensions, width: int, frame_dropout: float) -> None:
        super().__init__()
        self.slots = max(dimensions.frames, 1)
        self.frame_dropout = frame_dropout
        self.placeholder = nn.Parameter(torch.randn(self.slots, width) * 0.1)
        self.projection = nn.Linear(dimensions.frame_dim, width) if dimensions.frames else None

    def forward(self, batch: Batch) -> Memory:
        """A frame is added to its slot's placeholder, which marks the order."""
        return self.ordered(self.pictures(batch))

    def ordered(self, pictures: Tensor) -> Memory:
        return Memory.unpadded(self.placeholder + pictures)

    def pictures(self, batch: Batch) -> Tensor:
        """[batch, slots, width], with zeros where there is no frame."""
        if self.projection is None or batch.frames is None or batch.has_frame is None:
            return self.placeholder.new_zeros(len(batch.context), *self.placeholder.shape)
        shown = batch.has_frame
        if self.training and self.frame_dropout:
            shown = shown & (torch.rand(len(shown), 1, device=shown.device) >= self.frame_dropout)
        return self.projection(batch.frames.to(self.placeholder.dtype)) * shown.unsqueeze(-1)
