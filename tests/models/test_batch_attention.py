from dataclasses import replace

import pytest
import torch

from kibitz.core.config import BlockSize
from kibitz.layers.memory import Memory
from kibitz.models.sotvae.batch_attention import BatchAttention
from kibitz.models.sotvae.encoder import Streams


@pytest.mark.parametrize("stream", ["text", "frames"])
def test_batch_attention_reads_other_videos_but_not_its_own_nor_padding(stream):
    torch.manual_seed(0)
    attention = BatchAttention(
        BlockSize(8, 16, 2, 0), layers=1, frames=2, parallel=True, crossed=True, share=1
    )
    is_token = torch.arange(4) < torch.tensor([[4], [4], [2]])
    streams = Streams(Memory(torch.randn(3, 4, 8), is_token), Memory.unpadded(torch.randn(3, 2, 8)))
    groups = torch.tensor([0, 0, 1])

    def first_sample_notices(row, position):
        text = streams.text.states.clone()
        text[row, position] = torch.randn(8) * 3
        changed = replace(streams, text=Memory(text, is_token))
        before, after = (attention(each, None, groups) for each in (streams, changed))
        return not torch.allclose(getattr(before, stream)[0], getattr(after, stream)[0], atol=1e-6)

    assert first_sample_notices(2, 1)
    assert not first_sample_notices(2, 3)
    # The frames do see the own video at one remove, through the other sample's text.
    assert stream == "frames" or not first_sample_notices(1, 1)
