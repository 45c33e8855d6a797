"""This module is the plain reference for So-TVAE, against which the fast model is checked."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from kibitz.bench.plain import COMMENT_TOKENS, Plain, gaussian_kl, padded, start_ids, token_losses
from kibitz.core import Batch
from kibitz.text.vocabulary import PAD

_VECTORS = 4  # frames, text, sentiment and latent


class _VectorAttention(nn.Module):
    """This holds the parts of a cross-attention over one vector that the fast model omits."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.query, self.key = nn.Linear(width, width), nn.Linear(width, width)
        self.output = nn.Linear(width, width, bias=False)
        nn.init.eye_(self.output.weight)  # the fast model folds this matrix into the value's


class PlainSoTVAE(Plain):
    """This So-TVAE follows the paper directly: padded, with full attention blocks and no cache."""

    def __init__(self, fast: Any) -> None:
        super().__init__(fast)
        self._width = fast.embedding.width
        self._heads = fast.coattention.text_layers[0].attention.heads
        self.dropout = nn.Dropout(fast.decoder.dropout.rate)
        self.blocks: Any = nn.ModuleList(
            nn.ModuleList(_VectorAttention(self._width) for _ in range(_VECTORS))
            for _ in fast.decoder.layers
        )

    def loss(self, batch: Batch, weights: Any) -> Tensor:
        batch, diversity = padded(batch), self.fast.diversity
        assert batch.comment is not None and batch.sentiment is not None
        text, frames, is_token = self._encode_inputs(batch)
        moments = [self._coattention(text, frames, is_token)]
        if self.training:
            moments.append(self._batch_attention(text, frames, is_token, batch.groups))

        sentiment = diversity.sentiment_embedding(batch.sentiment)
        comment, is_word = self._embed(batch.comment), batch.comment != PAD
        states = torch.cat([sentiment.unsqueeze(1), comment], 1)
        mask = F.pad(is_word, (1, 0), value=True).unsqueeze(1)
        states = self._layer(diversity.comment_encoder, states, states, mask)
        rows = torch.arange(len(states), device=states.device)
        summary = diversity.norm(states[rows, is_word.sum(1)])
        posterior, prior = diversity.mixture.posterior(summary), diversity.mixture.prior(len(rows))
        masked = torch.rand_like(prior.mean) < diversity.mask_ratio * self.training
        latent = torch.where(masked, prior.sample(), posterior.sample())[rows, batch.sentiment]

        logits = [self._decode(batch.previous, each, batch.sentiment, latent) for each in moments]
        words = sum(token_losses(each, batch.comment).sum() for each in logits) / len(logits)
        kl = gaussian_kl(*((each.mean, each.log_variance) for each in (posterior, prior)))
        kl = kl[rows, batch.sentiment].sum().clamp(min=weights.kl_floor * len(rows))
        predicted = self.fast.predictor.layers(torch.cat(moments[0], -1))
        sentiment_loss = F.cross_entropy(predicted, batch.sentiment, reduction="sum")
        return words + weights.kl_weight * kl + weights.sentiment_weight * sentiment_loss

    def log_likelihoods(self, batch: Batch) -> Tensor:
        batch = padded(batch)
        assert batch.comment is not None
        logits = self._decode(batch.previous, *self._predict(batch, temperature=0))
        return -token_losses(logits, batch.comment).sum(1)

    def generate(self, batch: Batch, steps: int) -> Tensor:
        given = self._predict(padded(batch), temperature=1)
        tokens = start_ids(batch, COMMENT_TOKENS + 1)
        for step in range(steps):
            tokens[:, step + 1] = self._decode(tokens[:, :-1], *given)[:, step].argmax(-1)
        return tokens[:, 1 : steps + 1]

    def _predict(self, batch: Batch, temperature: float) -> tuple[list[Tensor], Tensor, Tensor]:
        moment = self._coattention(*self._encode_inputs(batch))
        mixture = self.fast.diversity.mixture
        sentiment = self.fast.predictor.layers(torch.cat(moment, -1)).argmax(-1)
        means = mixture.means[sentiment]
        return moment, sentiment, means + temperature * mixture.std * torch.randn_like(means)

    def _encode_inputs(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        words = self.dropout(self.fast.embedding.table(batch.context) * self._width**0.5)
        text, _ = self.fast.context_reader.lstm(words)
        text = text + words if self.fast.context_reader.residual else text
        return text, self.fast.frame_embedding(batch).states, batch.context != PAD

    def _coattention(self, text: Tensor, frames: Tensor, is_token: Tensor) -> list[Tensor]:
        stack = self.fast.coattention
        for text_layer, frame_layer in zip(stack.text_layers, stack.frame_layers, strict=True):
            text = self._layer(text_layer, text, text, is_token.unsqueeze(1))
            frames = self._layer(frame_layer, frames, text, is_token.unsqueeze(1))
        return self._pool(stack, text, frames, is_token)

    def _batch_attention(
        self, text: Tensor, frames: Tensor, is_token: Tensor, groups: Any
    ) -> list[Tensor]:
        stack = self.fast.batch_attention
        itself = torch.eye(len(text), dtype=torch.bool, device=text.device)
        others = groups[:, None] != groups[None]
        text, frames = text.transpose(0, 1), frames.transpose(0, 1)
        for text_layer, frame_layer in zip(stack.text_layers, stack.frame_layers, strict=True):
            text = self._layer(text_layer, text, text, itself | (others & is_token.T[:, None]))
            means = (text * is_token.T[..., None]).sum(0) / is_token.sum(1, keepdim=True)
            means = means.expand(len(frames), -1, -1)
            frames = self._layer(frame_layer, frames, means, (itself | others)[None])
        return self._pool(stack, text.transpose(0, 1), frames.transpose(0, 1), is_token)

    def _pool(self, stack: Any, text: Tensor, frames: Tensor, is_token: Tensor) -> list[Tensor]:
        text, frames = stack.text_pooling.norm(text), stack.frame_pooling.norm(frames)
        scores = stack.text_pooling.score(text).masked_fill(~is_token[..., None], -torch.inf)
        return [
            (stack.frame_pooling.score(frames).softmax(1) * frames).sum(1),
            (scores.softmax(1) * text).sum(1),
        ]

    def _decode(
        self, previous: Any, moment: list[Tensor], sentiment: Tensor, latent: Tensor
    ) -> Tensor:
        decoder, diversity, width = self.fast.decoder, self.fast.diversity, self._width
        latent = diversity.latent_encoding(latent / diversity.mixture.std)
        vectors = [*moment, diversity.sentiment_embedding(sentiment), latent]
        values = decoder.vector_attention.weight.split(width)
        biases = (decoder.vector_attention.bias / _VECTORS).split(width)

        states = self.fast.decoder_input(self._embed(previous))
        length = previous.shape[1]
        causal = torch.ones(1, length, length, dtype=torch.bool, device=states.device).tril()
        for layer, blocks, weight, bias in zip(
            decoder.layers, self.blocks, values, biases, strict=True
        ):
            normed = layer.self_attention.norm(states)
            states = states + self._attend(layer.self_attention.attention, normed, normed, causal)
            for block, vector, own in zip(blocks, vectors, weight.split(width, 1), strict=True):
                key, value = block.key(vector)[:, None], F.linear(vector, own, bias)[:, None]
                query = block.query(block.norm(states))
                mixed = self._multi_head(query, key, value, causal[..., :1])
                states = states + self.dropout(block.output(mixed))
            states = states + self._feed_forward(layer.feed_forward, states)
        return self.fast.output(decoder.norm(states))

    def _embed(self, tokens: Tensor) -> Tensor:
        rates = 10_000 ** -torch.linspace(0, 1, self._width // 2, device=tokens.device)
        angles = torch.arange(tokens.shape[1], device=tokens.device)[:, None] * rates
        positions = torch.cat([angles.sin(), angles.cos()], -1)
        return self.dropout(self.fast.embedding.table(tokens) * self._width**0.5 + positions)

    def _layer(self, layer: Any, states: Tensor, memory: Tensor, mask: Tensor) -> Tensor:
        queries = layer.norm(states)
        memory = queries if memory is states else layer.norm(memory)
        states = states + self._attend(layer.attention, queries, memory, mask)
        return states + self._feed_forward(layer.feed_forward, states)

    def _feed_forward(self, block: Any, states: Tensor) -> Tensor:
        norm, inner, _, outer, _ = block
        return self.dropout(outer(inner(norm(states)).relu()))

    def _attend(self, block: Any, states: Tensor, memory: Tensor, mask: Tensor) -> Tensor:
        keys, values = block.key_value(memory).chunk(2, -1)
        mixed = self._multi_head(block.query(states), keys, values, mask)
        return self.dropout(block.output[0](mixed))

    def _multi_head(self, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
        queries, keys, values = (
            part.unflatten(-1, (self._heads, -1)).transpose(1, 2)
            for part in (queries, keys, values)
        )
        scores = queries @ keys.transpose(2, 3) / queries.shape[-1] ** 0.5
        weights = scores.masked_fill(~mask.unsqueeze(1), -torch.inf).softmax(-1)
        return (weights @ values).transpose(1, 2).flatten(2)
