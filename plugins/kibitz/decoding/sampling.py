"""fairseq's top-k and nucleus sampling, with each row's own random numbers."""

import torch
from fairseq.search import Sampling
from torch import Tensor

from kibitz.layers.noise import Noise


class KeyedSampling(Sampling):
    """Expects the sample's ids, which the search hands back at each step, to be noise keys."""

    def step(
        self, step: int, lprobs: Tensor, scores: Tensor, tokens: Tensor, keys: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        rows, beams, _ = lprobs.shape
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
