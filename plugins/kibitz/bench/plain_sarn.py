"""This module is the plain reference for SARN, against which the fast model is checked."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from kibitz.bench.plain import Plain, gaussian_kl, padded, start_ids, token_losses
from kibitz.core import Batch, Gaussian
from kibitz.layers.recurrent import BiLSTMOutput
from kibitz.models.sarn.attention import Post
from kibitz.text.vocabulary import PAD


class PlainSARN(Plain):
    """This SARN takes one padded step at a time, with attention and all outputs inside the loop."""

    def loss(self, batch: Batch, weights: Any) -> Tensor:
        batch, fast = padded(batch), self.fast
        assert batch.comment is not None and batch.previous is not None
        post, comment = self._encode(batch.context), self._encode(batch.comment)
        latent, kl = _sample_and_kl(fast.discourse, post.summary, comment.summary)
        bag = fast.discourse.guess(latent).log_softmax(-1).gather(1, batch.comment)
        total = weights.kl_weight * kl - weights.bow_weight * (bag * comment.is_token).sum(1)

        prepared, memory = self._attention_inputs(post, batch), self._initial_state(latent)
        for previous, word in zip(batch.previous.T, batch.comment.T, strict=True):
            memory = fast.cell(torch.cat([fast.embedding(previous), latent], -1), memory)
            latent, kl = _sample_and_kl(fast.word, memory[0], fast.embedding(word))
            total = total + token_losses(self._logits(prepared, memory[0], latent), word)
            total = total + weights.aux_weight * token_losses(fast.word.guess(latent), word)
            total = total + weights.kl_weight * kl * (word != PAD)
        return total.sum()

    def log_likelihoods(self, batch: Batch) -> Tensor:
        batch = padded(batch)
        assert batch.comment is not None and batch.previous is not None
        step = self._step_function(batch, lambda prior: prior.mean)
        pairs = zip(batch.previous.T, batch.comment.T, strict=True)
        return -torch.stack([token_losses(step(previous), word) for previous, word in pairs]).sum(0)

    def generate(self, batch: Batch, steps: int) -> Tensor:
        step = self._step_function(padded(batch), Gaussian.sample)
        tokens = start_ids(batch, steps + 1)
        for position in range(steps):
            tokens[:, position + 1] = step(tokens[:, position]).argmax(-1)
        return tokens[:, 1:]

    def _step_function(
        self, batch: Batch, draw: Callable[[Gaussian], Tensor]
    ) -> Callable[[Tensor], Tensor]:
        fast, post = self.fast, self._encode(batch.context)
        latent = draw(Gaussian(*fast.discourse.prior(post.summary).chunk(2, -1)))
        prepared, memory = self._attention_inputs(post, batch), self._initial_state(latent)

        def step(previous: Tensor) -> Tensor:
            nonlocal latent, memory
            memory = fast.cell(torch.cat([fast.embedding(previous), latent], -1), memory)
            latent = draw(Gaussian(*fast.word.prior(memory[0]).chunk(2, -1)))
            return self._logits(prepared, memory[0], latent)

        return step

    def _encode(self, tokens: Tensor) -> BiLSTMOutput:
        return self.fast.reader(self.fast.embedding(tokens), tokens != PAD)

    def _attention_inputs(self, post: BiLSTMOutput, batch: Batch) -> Post:
        return self.fast.stochastic_attention.prepare(post, self.fast.embedding(batch.context))

    def _initial_state(self, latent: Tensor) -> tuple[Tensor, ...]:
        return self.fast.start(latent).tanh().chunk(2, -1)

    def _logits(self, post: Post, state: Tensor, latent: Tensor) -> Tensor:
        scores = post.keys @ self.fast.stochastic_attention.scores.query(latent).unsqueeze(-1)
        weights = scores.masked_fill(~post.values.is_token.unsqueeze(-1), -torch.inf).softmax(1)
        attended = (weights.transpose(1, 2) @ post.values.states)[:, 0]
        return self.fast.output(self.fast.readout(attended, state, latent))


def _sample_and_kl(level: Any, condition: Tensor, evidence: Tensor) -> tuple[Tensor, Tensor]:
    posterior = level.posterior(torch.cat([condition, evidence], -1)).chunk(2, -1)
    kl = gaussian_kl(posterior, level.prior(condition).chunk(2, -1))
    return Gaussian(*posterior).sample(), kl
