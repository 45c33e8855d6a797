"""This module holds the lower layers of `stream_lm`, and the history that they make.

These layers read each comment alone, so its states do not depend on when it is read. One pass then
serves a comment as a target and as the history of later ones, and a cache of them stays exact.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from kibitz.core import Batch, Dimensions
from kibitz.core.config import BlockSize
from kibitz.core.rows import Packing, to_device
from kibitz.layers.ages import AGE_BUCKETS, LOG_BUCKETS, age_buckets, log_buckets
from kibitz.layers.decoder import Decoder, DecoderState
from kibitz.layers.embedding import WordEmbedding
from kibitz.models.stream_lm.stream import Stream, Text

_GAIN = 5.0  # a lone score would learn too slowly at the scale of the other weights


@dataclass(frozen=True)
class History:
    """A History holds the states of a stream's comments, and how each row sees them."""

    states: Tensor  # [tokens, width], from which each token of the stream is predicted
    words: Tensor  # [tokens, width], the embedding of that token
    summaries: Tensor  # [texts, width]
    comments: Tensor  # [rows, comments], an index of `summaries`: the latest first, then speech
    is_comment: Tensor  # [rows, comments], false on padding
    times: Tensor  # [rows, comments], a bucket for each pair of an age and a place in the history
    recency: Tensor  # [rows, comments], a learned score of that bucket
    topic: Tensor  # [rows, width], the mean embedding of the history, weighted by `recency`


class HistoryReader(nn.Module):
    """This module embeds comments, and runs the layers that see no other comment."""

    def __init__(
        self, dimensions: Dimensions, size: BlockSize, layers: int, age_dropout: float
    ) -> None:
        super().__init__()
        self.age_dropout, self.eos = age_dropout, dimensions.eos
        self.embedding = WordEmbedding(dimensions, size.width, size.dropout)
        self.input = nn.Linear(size.width, size.width, bias=False)  # or a tied output would echo
        self.layers = Decoder(size, layers)
        kinds = 1 + dimensions.speech  # the ages of speech have their own buckets, which mark it
        self.ages = nn.Parameter(torch.randn(kinds * AGE_BUCKETS, 1, size.width + 1) * 0.1)
        self.places = nn.Parameter(torch.randn(LOG_BUCKETS, size.width + 1) * 0.1)
        with torch.no_grad():  # at first, a later comment simply counts for more
            self.ages[:, 0, -1], self.places[:, -1] = 0, torch.linspace(0, -0.6, LOG_BUCKETS)

    def time_table(self) -> tuple[Tensor, Tensor]:
        """Return a vector and a score for each bucket of `History.times`."""
        table = (self.ages + self.places).flatten(0, 1)
        return table[:, :-1], table[:, -1] * _GAIN

    def forward(self, batch: Batch, stream: Stream) -> History:
        device = batch.context.device
        states = self._cached_states(stream, batch) if batch.caches else self._read(stream.texts)
        packing, tokens = self._packed(stream.texts)
        words = self.embedding(tokens)
        lengths = to_device(list(map(len, stream.texts)), device)
        totals = words.new_zeros(len(lengths), words.shape[1])
        means = totals.index_add(0, packing.rows, words) / lengths.unsqueeze(1)
        summaries = means + states.index_select(0, lengths.cumsum(0) - 1)

        comments, ends = to_device(stream.history, device), to_device(stream.ends, device)
        is_comment, comments = comments >= 0, comments.clamp(min=0)
        dropout = self.age_dropout if self.training else None
        is_speech = batch.speech_mask().gather(1, ends)
        ages = age_buckets(batch.context_ages().gather(1, ends), dropout) + AGE_BUCKETS * is_speech
        places = torch.where(is_speech, is_speech.cumsum(1), (~is_speech).cumsum(1)) - 1
        times = ages * LOG_BUCKETS + log_buckets(places)
        recency = self.time_table()[1][times]
        weights = recency.float().masked_fill(~is_comment, -torch.inf).softmax(1).to(means.dtype)
        topic = (weights.unsqueeze(1) @ F.embedding(comments, means))[:, 0]
        return History(states, words, summaries, comments, is_comment, times, recency, topic)

    def step(
        self, tokens: Tensor, packing: Packing, state: DecoderState
    ) -> tuple[Tensor, DecoderState]:
        """Read whole comments, or the next token of each. `tokens` has its padding removed."""
        words = self.input(self.embedding(tokens, packing.positions + state.length))
        return self.layers(words, packing, state)

    def _read(self, texts: Sequence[Text]) -> Tensor:
        packing, tokens = self._packed([(self.eos, *text[:-1]) for text in texts])
        return self.step(tokens, packing, DecoderState())[0]

    def _cached_states(self, stream: Stream, batch: Batch) -> Tensor:
        """Read only the texts that no cache holds. Each cache then keeps its row's history."""
        caches = {row: cache for row, cache in enumerate(batch.caches or ()) if cache}
        known: dict[Text, Tensor] = {}
        for cache in caches.values():
            known |= cache.states.get(self, {})
        if new := [text for text in stream.texts if text not in known]:
            parts = self._read(new).split(list(map(len, new)))
            known |= {text: part.clone() for text, part in zip(new, parts, strict=True)}
        for row, cache in caches.items():
            cache.states[self] = {text: known[text] for text in stream.history_of(row)}
        return torch.cat([known[text] for text in stream.texts])

    def _packed(self, texts: Sequence[Text]) -> tuple[Packing, Tensor]:
        device, tokens = self.ages.device, np.fromiter(chain.from_iterable(texts), np.int64)
        packing = Packing.of_lengths(np.array(list(map(len, texts))), device)
        return packing, to_device(tokens, device)
