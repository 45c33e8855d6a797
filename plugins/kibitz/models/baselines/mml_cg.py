"""This is MML-CG, of the VideoIC paper, which learns to write and to order clips together."""

from dataclasses import dataclass
from functools import partial

import torch
import torch.nn.functional as F
from fairseq.models import register_model
from torch import Tensor, nn

from kibitz.core import Batch, Dimensions, LossTerm, ModelOutput
from kibitz.core.config import DecoderConfig
from kibitz.core.recipes import register_sizes
from kibitz.layers.decoder import Decoder, DecoderState
from kibitz.layers.memory import Memory
from kibitz.layers.recurrent import ForwardLSTM, mlp
from kibitz.layers.transformer import Encoder
from kibitz.models.baselines.base import Baseline


@dataclass(frozen=True)
class Clips:
    """This record holds an encoded moment. A clip is one second of it."""

    video: Memory
    words: Memory
    seconds: Memory  # the words' states, masked except where a second's comments end


@register_model("mml_cg", dataclass=DecoderConfig)
class MMLCG(Baseline):
    """MML-CG encodes the comments of each second alone, and pools them by the video."""

    config_class = DecoderConfig
    criterion = "clip_order"

    def __init__(self, config: DecoderConfig, dimensions: Dimensions) -> None:
        size, width = config.block_size(), config.embed_dim
        decoder = Decoder(size, config.decoder_layers, vectors=1, sequences=2)
        super().__init__(config, dimensions, decoder)
        self.pad, self.eos, self.separator = dimensions.pad, dimensions.eos, dimensions.separator
        self.global_frames, self.local_frames = ForwardLSTM(width), Encoder(size, layers=1)
        self.cell = nn.LSTMCell(width, width)
        self.query = nn.Linear(width, width)
        self.order_head = mlp(3 * width, width, 1)
        self.residual = config.residual
        if config.starts_near_identity:
            decoder.init_to_pass_sequence(1)

    def forward(self, batch: Batch) -> ModelOutput:
        clips = self._clips(batch)
        words = self.word_scores(batch, self._start(clips))
        order = LossTerm(partial(self._order_nll, clips, batch), "order_weight")
        return ModelOutput(words, latents={}, terms={"order": order})

    def encode(self, batch: Batch) -> DecoderState:
        return self._start(self._clips(batch))

    def _clips(self, batch: Batch) -> Clips:
        frames = self.frame_embedding(batch)
        video = self.global_frames(frames).states + self.local_frames(frames).states

        is_token = batch.context != self.pad
        ages = batch.context_ages()
        ends = (batch.context == self.eos) | (ages != ages.roll(-1, 1))
        # The context's own ending would tell the order head which second is the last.
        words = self.embedding(batch.context.masked_fill(batch.context == self.eos, self.separator))
        state = cell = torch.zeros_like(words[:, 0])
        states = []
        for word, goes_on in zip(words.unbind(1), (~ends).unsqueeze(-1).unbind(1), strict=True):
            state, cell = self.cell(word, (state, cell))
            states.append(state)
            state, cell = state * goes_on, cell * goes_on  # each second is read on its own
        read = torch.stack(states, 1)
        read = read + words if self.residual else read
        return Clips(Memory.unpadded(video), Memory(read, is_token), Memory(read, ends & is_token))

    def _start(self, clips: Clips) -> DecoderState:
        pooled = clips.seconds.read(self.query(clips.video.mean()).unsqueeze(1))[:, 0]
        return self.decoder.condition(self.decoder.start([clips.video, clips.words]), [pooled])

    def _order_nll(self, clips: Clips, batch: Batch) -> Tensor:
        """Draw two of the context's seconds at random, and score the guess of the earlier."""
        ends = clips.seconds.is_token
        priority = (torch.rand(ends.shape, device=ends.device) + 1) * ends
        first = priority.argmax(1, keepdim=True)
        second = priority.scatter(1, first, 0).argmax(1, keepdim=True)
        pair: Tensor = torch.cat([first, second], 1)
        states = clips.seconds.states.take_along_dim(pair.unsqueeze(-1), 1).flatten(1)
        logits = self.order_head(torch.cat([states, clips.video.mean()], -1))[:, 0]
        ages = batch.context_ages().gather(1, pair)
        first_is_earlier, has_two_clips = ages[:, 0] > ages[:, 1], ends.sum(1) > 1
        return F.binary_cross_entropy_with_logits(
            logits.float(), first_is_earlier.float(), has_two_clips.float(), reduction="sum"
        )


register_sizes("mml_cg", {"criterion": "clip_order"})
