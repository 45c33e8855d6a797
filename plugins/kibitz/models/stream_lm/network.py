"""This is the network of `stream_lm`, with its settings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from fairseq.models import register_model
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from kibitz.core import Batch, CommentModel, Dimensions, Draw, ModelOutput, Rows, WordScores
from kibitz.core.config import SampledSoftmaxConfig, TransformerConfig, WordVectorsConfig
from kibitz.core.model import WordLayers
from kibitz.core.rows import Packing, Shared, to_device
from kibitz.layers.ages import LOG_BUCKETS, log_buckets
from kibitz.layers.decoder import Decoder, DecoderState
from kibitz.layers.embedding import FrameEmbedding, output_layer
from kibitz.layers.memory import AttentionPooling, Memory
from kibitz.layers.pointer import HISTORY, CopySource, Pointer, histories
from kibitz.layers.recurrent import mlp
from kibitz.layers.steering import WordSentiments
from kibitz.layers.terms import prediction_terms
from kibitz.models.stream_lm.history import History, HistoryReader
from kibitz.models.stream_lm.marker import APART, RELATED, UNTOLD, Marker
from kibitz.models.stream_lm.stream import Stream
from kibitz.options import option

# Related comments fit oftener, and the others break less often. A reranker chooses from both.
_RELATED_SHARE = 0.6
_SLICE = 128  # tokens whose logits are computed at once, so that they stay in the cache


@dataclass
class StreamLMConfig(TransformerConfig, WordVectorsConfig, SampledSoftmaxConfig):
    """These are the settings of `stream_lm`. Its decoder layers are the upper ones."""

    encoder_layers: int = option(2, "lower layers, which read each comment alone", 1)
    age_dropout: float = option(0.1, "share of training contexts that lose their ages", 0, 1)
    marker_dropout: float = option(0.5, "share of markers with no sentiment, or no tie", 0, 1)


@dataclass(frozen=True)
class State(Rows):
    """This record holds an encoded moment, and what decoding carries from step to step."""

    topic: Tensor  # [rows, width]
    frames: Tensor  # [rows, width]
    activity: Tensor  # [rows, width], the sum of the vectors of the history's times
    since_last: Tensor  # [rows, width]
    usual_pace: Tensor  # [rows], what the moment's time in its video adds to the pace
    has_rare_word: Tensor  # [rows], whether a comment can be related to the history
    lower: DecoderState
    upper: DecoderState
    source: Shared[CopySource]
    last_tokens: Tensor  # [rows, HISTORY]
    votes: Tensor  # [rows, sentiments], the sum of `WordSentiments.votes` of the tokens read
    draw: Draw | None = None
    pointed: Tensor | None = None  # [rows, context tokens], the pointer's last weights


@register_model("stream_lm", dataclass=StreamLMConfig)
class StreamLM(CommentModel):
    """This model predicts each comment from the comments and the speech of earlier seconds.

    Its upper layers attend to one vector for each of those, and a pointer copies their words.
    """

    config_class = StreamLMConfig
    steers = True
    takes_speech = True
    has_latents, samples_words, sentiment_is_optional = False, True, True

    def __init__(self, config: StreamLMConfig, dimensions: Dimensions) -> None:
        super().__init__()
        size, width = config.block_size(), config.embed_dim
        self._dimensions, self.takes_sentiment = dimensions, True
        self.sampled_words = config.sampled_words
        self.reader = HistoryReader(dimensions, size, config.encoder_layers, config.age_dropout)
        self.frame_embedding = FrameEmbedding(dimensions, width, config.frame_dropout)
        self.frame_pooling = AttentionPooling(width, single=self.frame_embedding.slots == 1)
        self.marker = Marker(dimensions, width, config.marker_dropout)
        self.decoder = Decoder(size, config.decoder_layers, vectors=3, sequences=1)
        self.decoder.init_to_pass_vector(0)
        self.output = output_layer(self.reader.embedding.table, tied=True)
        self.pointer = Pointer(width, dimensions)
        self.predictor = mlp(4 * width, width, dimensions.required_sentiments() + 1)
        self.word_sentiments = WordSentiments(dimensions)
        # With no viewers to count, it helps to know that most of them comment near the start.
        self.pace_by_time = nn.Parameter(torch.zeros(LOG_BUCKETS)) if dimensions.speech else None

    def word_layers(self) -> WordLayers:
        return WordLayers(self.reader.embedding.table, self.output)

    def forward(self, batch: Batch) -> ModelOutput:
        assert batch.comment is not None and batch.previous is not None
        assert batch.comment_lengths is not None
        contexts, padded = batch.tokens_on_host()
        lengths, packing = batch.comment_lengths, batch.packing()
        comments = [tuple(row[:n]) for row, n in zip(padded.tolist(), lengths, strict=True)]
        stream = Stream.of(contexts, comments, self._dimensions)
        history = self.reader(batch, stream)
        encoded = self._encoded(batch, stream, history)
        source, targets = encoded.source.value, packing.pack(batch.comment)

        tie = torch.full_like(batch.context[:, 0], UNTOLD)
        if self.training:
            tie = self.marker.tie_of(batch.previous, batch.comment, source.tokens)
        own = to_device(stream.comment_tokens, targets.device)
        upper = self._marked(encoded, batch.sentiment, tie).upper
        features, _ = self.decoder(history.states.index_select(0, own), packing, upper)
        weights = self.pointer(source, features, packing.pack(histories(batch.previous)), packing)
        words = WordScores.of(self.output, features, targets)
        if self.training and self.sampled_words:
            words = words.sampled(np.concatenate(comments), self.sampled_words)
        words = replace(words, copying=source.copying(weights, targets, packing))
        terms = prediction_terms(self, batch, encoded, self.word_sentiments(batch.comment))
        return ModelOutput(words, latents={}, terms=terms)

    def encode(self, batch: Batch) -> State:
        stream = Stream.of(batch.tokens_on_host()[0], (), self._dimensions)
        return self._encoded(batch, stream, self.reader(batch, stream))

    def predict_sentiment(self, encoded: State) -> Tensor:
        return self._forecast(encoded)[:, :-1]

    def predict_pace(self, encoded: State) -> Tensor | None:
        pace = self._forecast(encoded)[:, -1] + encoded.usual_pace
        return pace if self._dimensions.timed else None

    def draw(self, encoded: State, draw: Draw) -> State:
        """Set the marker. Generation asks for a comment that is no copy; scoring allows any."""
        tie = torch.full_like(draw.noise.keys, UNTOLD)
        if draw.steering is not None:
            is_related = draw.noise.fork("tie").uniform(1)[:, 0] < _RELATED_SHARE
            tie = torch.where(is_related & encoded.has_rare_word, RELATED, APART)
        return replace(self._marked(encoded, draw.sentiment, tie), draw=draw)

    def step(self, state: State, tokens: Tensor) -> tuple[Tensor, State]:
        packing = Packing.of_step(tokens)
        states, lower = self.reader.step(tokens, packing, state.lower)
        features, upper = self.decoder(states, packing, state.upper)
        last_tokens = torch.cat([tokens.unsqueeze(1), state.last_tokens[:, :-1]], 1)
        source, by_context = state.source.value, state.source.by_context(packing)
        weights = self.pointer(source, features, last_tokens, by_context)
        logits = source.with_copies(self.output(features), weights, by_context)
        logits, votes = self.word_sentiments.steer(
            logits, state.votes, tokens, upper.length, state.draw
        )
        read = {"lower": lower, "upper": upper, "last_tokens": last_tokens, "votes": votes}
        return logits, replace(state, pointed=weights[:, 1:].softmax(-1), **read)

    def score(self, state: State, comments: Sequence[np.ndarray], rows: np.ndarray) -> Tensor:
        state = state.select(torch.from_numpy(rows))
        padded = [torch.from_numpy(each) for each in comments]
        targets = to_device(pad_sequence(padded, batch_first=True), state.topic.device)
        previous = F.pad(targets[:, :-1], (1, 0), value=self._dimensions.eos)
        packing = Packing.of_lengths(np.array(list(map(len, comments))), targets.device)
        states, _ = self.reader.step(packing.pack(previous), packing, state.lower)
        features, _ = self.decoder(states, packing, state.upper)
        source, by_context = state.source.value, state.source.by_context(packing)
        weights = self.pointer(source, features, packing.pack(histories(previous)), by_context)
        targets = packing.pack(targets)
        slices = zip(features.split(_SLICE), targets.split(_SLICE), strict=True)
        nll = torch.cat(
            [F.cross_entropy(self.output(x).float(), y, reduction="none") for x, y in slices]
        )
        copying = source.copying(weights, targets, by_context)
        each_token = torch.logaddexp(copying.written - nll, copying.copied)
        return packing.unpack(each_token.unsqueeze(1)).sum((1, 2))

    def attention(self, state: State) -> Tensor | None:
        return state.pointed

    def _encoded(self, batch: Batch, stream: Stream, history: History) -> State:
        rows, times = len(batch.context), self.reader.time_table()[0]
        counts = times.new_zeros(rows, len(times))
        counts.scatter_add_(1, history.times, history.is_comment.to(times.dtype))
        source = self._copy_source(batch, stream, history)
        pictures, usual_pace = self.frame_embedding.pictures(batch), times.new_zeros(rows)
        if self.pace_by_time is not None and batch.seconds is not None:
            usual_pace = self.pace_by_time[log_buckets(batch.seconds)]
        return State(
            history.topic,
            # Pooling alone is slow to find the moment's own frame, so that is also added.
            self.frame_pooling(self.frame_embedding.ordered(pictures)) + pictures[:, -1],
            activity=counts.log1p() @ times,
            since_last=self.marker.since_last(history),
            usual_pace=usual_pace,
            has_rare_word=self.marker.is_rare(source.tokens).any(1),
            lower=DecoderState(),
            upper=DecoderState(memories=Shared(self._memories(history, times), rows)),
            source=Shared(source, rows),
            last_tokens=batch.context.new_full((rows, HISTORY), -1),
            votes=self.word_sentiments.votes.new_zeros(rows, 1),
        )

    def _memories(self, history: History, times: Tensor) -> list[list[Memory]]:
        """Return each layer's keys and values. A comment is projected once, for all its rows."""
        table = Memory.unpadded(torch.cat([times, history.summaries]).unsqueeze(0))
        pairs = torch.stack([history.times, history.comments + len(times)], -1)
        memories = []
        for layer in self.decoder.layers:
            projected = layer.cross_attentions[0].prepare(table).states[0]
            sums = F.embedding_bag(pairs.flatten(0, 1), projected, mode="sum")
            memories.append([Memory(sums.unflatten(0, pairs.shape[:2]), history.is_comment)])
        return memories

    def _copy_source(self, batch: Batch, stream: Stream, history: History) -> CopySource:
        tokens, places = (
            to_device(each, batch.context.device) for each in (stream.context_tokens, stream.places)
        )
        keys = self.pointer.key(history.states + history.words).index_select(0, tokens.flatten())
        memory = Memory(keys.unflatten(0, tokens.shape), batch.context != self._dimensions.pad)
        return self.pointer.source(batch.context, memory, history.recency.gather(1, places))

    def _marked(self, encoded: State, sentiment: Tensor | None, tie: Tensor) -> State:
        vectors = [encoded.topic, encoded.frames, self.marker(encoded.since_last, sentiment, tie)]
        return replace(encoded, upper=self.decoder.condition(encoded.upper, vectors))

    def _forecast(self, encoded: State) -> Tensor:
        inputs = [encoded.topic, encoded.frames, encoded.activity, encoded.since_last]
        return self.predictor(torch.cat(inputs, -1))
