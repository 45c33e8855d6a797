"""This module holds attention across the samples of a batch (So-TVAE's Eq. 11, Appendix E)."""

import math

import torch
from torch import Tensor

from kibitz.core.config import BlockSize
from kibitz.layers.memory import Memory
from kibitz.models.sotvae.encoder import Pooled, Streams, TwoStreamLayers


class BatchAttention(TwoStreamLayers):
    """This module runs the layers of co-attention along the batch axis (Eq. 11).

    Each text position attends over that position of the other samples, and each frame slot over
    the samples' mean text states. Samples of one group do not attend to each other, because one's
    context can hold the other's comment.

    BatchFormer is this with neither of the paper's two changes. It is not `parallel` to
    co-attention but reads its output, and it is not `crossed`: frames attend to frames.
    """

    def __init__(
        self, size: BlockSize, layers: int, frames: int, parallel: bool, crossed: bool, share: float
    ) -> None:
        super().__init__(size, layers, frames if parallel else 1, one_word=not parallel)
        self.parallel, self.crossed, self.share = parallel, crossed, share

    def forward(self, streams: Streams, pooled: Pooled, groups: Tensor) -> Pooled:
        """Return the features of the batch's first rows, which are `share` of them all."""
        if not self.parallel:
            streams = Streams(*(Memory.unpadded(v[:, None]) for v in (pooled.text, pooled.frames)))
        rows = math.ceil(self.share * len(groups))
        is_token, groups = streams.text.is_token[:rows], groups[:rows]
        itself = torch.eye(len(groups), dtype=torch.bool, device=groups.device)
        others = groups.unsqueeze(0) != groups.unsqueeze(1)
        text_mask = itself | (others & is_token.T.unsqueeze(1))  # [tokens, batch, batch]
        attention_mask = (itself | others).unsqueeze(0)

        text = streams.text.states[:rows].transpose(0, 1).contiguous()  # [tokens, batch, width]
        frames = streams.frames.states[:rows].transpose(0, 1).contiguous()  # [slots, batch, width]
        for text_layer, frame_layer in zip(self.text_layers, self.frame_layers, strict=True):
            text = text_layer(text, text_mask)
            if self.crossed:  # all slots share one memory, so they are one row of queries
                means = Memory(text.transpose(0, 1), is_token).mean().unsqueeze(0)
                queries = frames.flatten(0, 1).unsqueeze(0)
                mask = attention_mask.repeat(1, len(frames), 1)
                frames = frame_layer(queries, mask, means).view_as(frames)
            else:
                frames = frame_layer(frames, attention_mask)
        text, frames = text.transpose(0, 1), frames.transpose(0, 1)
        return self.pool(Streams(Memory(text, is_token), Memory.unpadded(frames)))
