"""So-TVAE's sentiment predictor (Eq. 12 and 13)."""

import torch
from torch import Tensor, nn

from kibitz.layers.coattention import Pooled


class SentimentPredictor(nn.Module):
    def __init__(self, width: int, inner_width: int, sentiments: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(2 * width, inner_width, bias=False),
            nn.LayerNorm(inner_width),
            nn.Linear(inner_width, sentiments),
        )

    def forward(self, moment: Pooled) -> Tensor:
        """[rows, sentiments] logits."""
        return self.layers(torch.cat([moment.frames, moment.text], -1))
