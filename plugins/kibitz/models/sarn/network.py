"""This is the network of SARN, the structured latent variable recurrent network for replies."""

import math
from dataclasses import dataclass, replace
from typing import cast

import torch
from fairseq.models import register_model
from torch import Tensor, nn

from kibitz.core import Batch, CommentModel, Dimensions, Draw, ModelOutput, Rows, WordScores
from kibitz.core.model import Choice, WordLayers
from kibitz.core.rows import Packing, Shared
from kibitz.layers.dropout import Dropout
from kibitz.layers.embedding import zipf_output
from kibitz.layers.recurrent import BiLSTM
from kibitz.models.sarn.attention import Post, Readout, StochasticAttention
from kibitz.models.sarn.config import SARNConfig
from kibitz.models.sarn.levels import FixedLevel, StochasticLevel
from kibitz.models.sarn.loss import latent_terms


class ScaledEmbedding(nn.Embedding):
    """This embedding starts with rows of norm 1, for a tied output, and scales them up."""

    def __init__(self, vocabulary: int, width: int, pad: int) -> None:
        super().__init__(vocabulary, width, pad)
        nn.init.normal_(self.weight, std=width**-0.5)

    def forward(self, tokens: Tensor) -> Tensor:
        return super().forward(tokens) * math.sqrt(self.embedding_dim)


@dataclass(frozen=True)
class Encoded(Rows):
    """This record holds what all the replies to one post share."""

    post: Shared[Post]
    summary: Tensor  # [rows, 2 * hidden]


@dataclass(frozen=True)
class SARNState(Rows):
    """This record holds what SARN carries from one decoding step to the next."""

    post: Shared[Post]
    draw: Draw
    memory: tuple[Tensor, Tensor]  # the decoder LSTM's state and cell
    latent: Tensor  # the word-level latent of the step before
    step: int = 0
    attention: Tensor | None = None


@register_model("sarn", dataclass=SARNConfig)
class SARN(CommentModel):
    """SARN writes a reply from a post, a latent for the whole reply, and one for each word."""

    config_class = SARNConfig
    choice = Choice(oversample=32, temperature=0.7, context_weight=0.15, word_reward=1.0)

    def __init__(self, config: SARNConfig, dimensions: Dimensions) -> None:
        super().__init__()
        embed, hidden, latent = config.embed_dim, config.hidden_dim, config.latent_dim
        self.levels = tuple(
            name for name in ("discourse", "word") if config.latent_levels in ("both", name)
        )

        self.sampled_words = config.sampled_words

        def level(name: str, condition_dim: int, evidence_dim: int) -> StochasticLevel | FixedLevel:
            if name not in self.levels:
                return FixedLevel(config, condition_dim)
            return StochasticLevel(name, config, condition_dim, evidence_dim, dimensions.vocabulary)

        words, self.pad = dimensions.vocabulary, dimensions.pad
        table = (ScaledEmbedding if config.tied else nn.Embedding)(words, embed, self.pad)
        self.embedding = nn.Sequential(table, Dropout(config.dropout))
        self.reader = BiLSTM(embed, hidden)
        self.discourse = level("discourse", 2 * hidden, 2 * hidden)
        self.start = nn.Linear(latent, 2 * hidden)
        self.cell = nn.LSTMCell(embed + latent, hidden)
        self.word = level("word", hidden, embed)
        self.stochastic_attention = StochasticAttention(config)
        self.readout = Readout(config)
        self.output = zipf_output(self.readout.width, words)
        if config.tied:
            self.output.weight = table.weight
        if config.init_std:
            for parameter in self.parameters():
                if not (config.tied and parameter is table.weight):  # tied rows keep their norm
                    nn.init.normal_(parameter, std=config.init_std if parameter.dim() > 1 else 0)
        if config.starts_near_identity:
            self.readout.init_identity_skip()

    def word_layers(self) -> WordLayers:
        return WordLayers(cast(nn.Embedding, self.embedding[0]), self.output)

    def forward(self, batch: Batch) -> ModelOutput:
        assert batch.comment is not None and batch.previous is not None
        assert batch.comment_lengths is not None
        encoded = self.encode_comments(batch)  # read the post
        post, summary = encoded.post, encoded.summary
        reply, is_token = self.embedding(batch.comment), batch.comment != self.pad
        evidence = self.reader.summaries(reply, is_token, batch.comment_lengths)
        discourse, discourse_posterior = self.discourse.infer(summary, evidence)

        packing = batch.packing()
        targets, words = packing.pack(batch.comment), self.embedding(packing.pack(batch.previous))
        states, latents, word_posteriors = self._recur(  # the LSTM, and a latent for each word
            discourse, words, self.embedding(targets), packing
        )
        features, _ = self._read_out(post, states, latents, words, packing)

        bag_of_words = self.discourse.word_scores(discourse, batch.comment)
        auxiliary = self.word.word_scores(latents, targets)
        auxiliary = auxiliary and self.in_training(auxiliary, batch)
        return ModelOutput(
            words=self.in_training(WordScores.of(self.output, features, targets), batch),  # Eq. 8
            latents=self.discourse.terms(summary, discourse, discourse_posterior)
            | self.word.terms(states, latents, word_posteriors),  # for Eq. 11 and 13
            terms=latent_terms(bag_of_words, auxiliary, self.pad),  # Eq. 14 and 15
        )

    def encode(self, batch: Batch) -> Encoded:
        words = self.embedding(batch.context)
        reading = self.reader(words, batch.context != self.pad)
        post = self.stochastic_attention.prepare(reading, words)
        return Encoded(Shared(post, len(batch.context)), reading.summary)

    def draw(self, encoded: Encoded, draw: Draw) -> SARNState:
        discourse = self.discourse.draw(encoded.summary, draw)  # Eq. 4 and 5
        return SARNState(encoded.post, draw, self._first_memory(discourse), discourse)

    def step(self, state: SARNState, tokens: Tensor) -> tuple[Tensor, SARNState]:
        words = self.embedding(tokens)
        memory = self.cell(torch.cat([words, state.latent], -1), state.memory)  # Eq. 6
        latent = self.word.draw(memory[0], state.draw, state.step)  # Eq. 7
        packing = Packing.of_step(tokens)
        features, attention = self._read_out(state.post, memory[0], latent, words, packing)
        return self.output(features), replace(
            state, memory=memory, latent=latent, step=state.step + 1, attention=attention
        )

    def attention(self, state: SARNState) -> Tensor | None:
        return state.attention

    def _first_memory(self, discourse: Tensor) -> tuple[Tensor, Tensor]:
        state, cell = self.start(discourse).tanh().chunk(2, -1)
        return state, cell

    def _recur(
        self, discourse: Tensor, words: Tensor, targets: Tensor, packing: Packing
    ) -> list[Tensor]:
        """Loop over time, and return each packed token's LSTM state, latent and posterior."""
        rows, order, batch_sizes = packing.by_time()
        latent, steps = discourse[rows], []
        state, cell = self._first_memory(latent)
        by_step = words[order].split(batch_sizes), targets[order].split(batch_sizes)
        for word, target in zip(*by_step, strict=True):
            n = len(word)  # the comments that have ended are the last rows, and drop out
            inputs = torch.cat([word, latent[:n]], -1)
            state, cell = self.cell(inputs, (state[:n], cell[:n]))  # Eq. 6
            latent, posterior = self.word.infer(state, target)  # Eq. 9, 10 and 12
            steps.append((state, latent, posterior))
        back = order.argsort()
        return [torch.cat(parts)[back] for parts in zip(*steps, strict=True)]

    def _read_out(
        self, post: Shared[Post], states: Tensor, latents: Tensor, words: Tensor, packing: Packing
    ) -> tuple[Tensor, Tensor]:
        by_post = post.by_context(packing)
        attended, weights = self.stochastic_attention(post.value, latents, words, by_post)  # Eq. 3
        return self.readout(attended, states, latents), weights  # Eq. 8
