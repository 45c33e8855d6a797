"""This module adapts fairseq's search: to a latent model, to a beam of one, and to seeded rows."""

from dataclasses import dataclass
from typing import Any

import torch
from fairseq.search import BeamSearch, Sampling
from fairseq.sequence_generator import EnsembleModel
from torch import Tensor

from kibitz.core import Rows
from kibitz.core.noise import Noise

_OPENINGS, _LATER_TOKENS = 200, 10  # the likeliest tokens to draw from
_LATER_TEMPERATURE, _COLDEST = 0.5, 1e-4


@dataclass
class Cursor:
    """This holds the decoder's state. It poses as the encoder output, which search reorders."""

    state: Rows


class LatentSearchModel(EnsembleModel):
    """This adapter lets fairseq's search drive a `CommentModel` whose latents are drawn."""

    def forward_encoder(self, net_input: dict[str, Any]) -> Cursor:
        return Cursor(net_input["state"])

    def reorder_encoder_out(self, cursor: Cursor, new_order: Tensor) -> Cursor:
        return Cursor(cursor.state.select(new_order))

    def forward_decoder(
        self, tokens: Tensor, cursor: Cursor, incremental_states: Any, temperature: float = 1.0
    ) -> tuple[Tensor, Tensor | None]:
        logits, cursor.state = self.single_model.step(cursor.state, tokens[:, -1])
        logits = logits if temperature == 1 else logits / temperature
        log_probs = logits.log_softmax(-1, dtype=torch.float32)
        return log_probs, self.single_model.attention(cursor.state)


class Greedy(BeamSearch):
    """This is a faster beam search for a beam of one."""

    def step(
        self, step: int, lprobs: Tensor, scores: Tensor, *unused: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        # NumPy's argmax is vectorized, and several times faster than torch's on a CPU.
        best = torch.from_numpy(lprobs.numpy().argmax(2)) if lprobs.is_cpu else lprobs.argmax(2)
        totals = lprobs[:, 0].gather(1, best)
        return totals + scores[:, :, step - 1] if step else totals, best, torch.zeros_like(best)


class KeyedSampling(Sampling):
    """This sampling uses each row's own noise. The sample's ids must be the noise keys."""

    def step(
        self, step: int, lprobs: Tensor, scores: Tensor, tokens: Tensor, keys: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        rows, beams, _ = lprobs.shape  # fairseq passes the ids back as `keys` at each step
        weights, candidates = self._weights(lprobs, step)
        beam = torch.arange(beams, device=keys.device).repeat(rows, 1)
        noise = Noise(keys.repeat_interleave(beams)).fork("words").fork(beam.flatten()).fork(step)
        # A beam that has ended has no allowed token left; the search ignores what it draws.
        chosen = noise.choice(weights.flatten(0, 1).nan_to_num()).view(rows, beams, 1)
        if candidates is not None:
            chosen = candidates.gather(2, chosen)
        totals = lprobs.gather(2, chosen).squeeze(2)
        return totals + scores[:, :, step - 1] if step else totals, chosen.squeeze(2), beam

    def _weights(self, lprobs: Tensor, step: int) -> tuple[Tensor, Tensor | None]:
        """Return the weights to draw by, and their tokens unless they are the whole vocabulary."""
        allowed = lprobs.log_softmax(-1)  # masked tokens took some of the mass with them
        if self.sampling_topp > 0:
            # fairseq's `_sample_topp` waits for a GPU, to cut the rows to the largest nucleus.
            weights, candidates = allowed.exp().sort(descending=True)
            weights[..., 1:] *= weights.cumsum(-1)[..., :-1] < self.sampling_topp
            return weights, candidates
        if self.sampling_topk > 0:
            return allowed.exp().topk(min(self.sampling_topk, self.vocab_size))
        return allowed.exp(), None


class OpeningSampling(KeyedSampling):
    """This sampling draws a comment's first token freely, and the rest close to the likeliest.

    Comments then differ as viewers' do, and a small model still ends the sentence that it began.
    """

    def __init__(self, dictionary: Any, temperature: float) -> None:
        super().__init__(dictionary)
        self._temperature = max(temperature, _COLDEST)

    def _weights(self, lprobs: Tensor, step: int) -> tuple[Tensor, Tensor | None]:
        best, candidates = lprobs.topk(min(_LATER_TOKENS if step else _OPENINGS, self.vocab_size))
        temperature = self._temperature * (_LATER_TEMPERATURE if step else 1)
        return (best / temperature).softmax(-1), candidates
