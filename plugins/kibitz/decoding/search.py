"""This module adapts fairseq's search: to a latent model, to a beam of one, and to seeded rows."""

from dataclasses import dataclass
from typing import Any

import torch
from fairseq.search import BeamSearch, Sampling
from fairseq.sequence_generator import EnsembleModel
from torch import Tensor

from kibitz.core import Rows
from kibitz.core.noise import Noise


@dataclass
class _Cursor:
    """This holds the decoder's state. It poses as the encoder output, which search reorders."""

    state: Rows


class LatentSearchModel(EnsembleModel):
    """This adapter lets fairseq's search drive a `CommentModel` whose latents are drawn."""

    def forward_encoder(self, net_input: dict[str, Any]) -> _Cursor:
        return _Cursor(net_input["state"])

    def reorder_encoder_out(self, cursor: _Cursor, new_order: Tensor) -> _Cursor:
        return _Cursor(cursor.state.select(new_order))

    def forward_decoder(
        self, tokens: Tensor, cursor: _Cursor, incremental_states: Any, temperature: float = 1.0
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
        allowed = lprobs.log_softmax(-1)  # masked tokens took some of the mass with them
        candidates = None
        if self.sampling_topp > 0:
            weights, candidates = self._sample_topp(allowed)
        elif self.sampling_topk > 0:
            weights, candidates = allowed.exp().topk(min(self.sampling_topk, self.vocab_size))
        else:
            weights = allowed.exp()

        beam = torch.arange(beams, device=keys.device).repeat(rows, 1)
        noise = Noise(keys.repeat_interleave(beams)).fork("words").fork(beam.flatten()).fork(step)
        # A beam that has ended has no allowed token left; the search ignores what it draws.
        chosen = noise.choice(weights.flatten(0, 1).nan_to_num()).view(rows, beams, 1)
        if candidates is not None:
            chosen = candidates.gather(2, chosen)
        totals = lprobs.gather(2, chosen).squeeze(2)
        return totals + scores[:, :, step - 1] if step else totals, chosen.squeeze(2), beam
