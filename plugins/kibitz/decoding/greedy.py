"""A beam of one, which needs no ranking of the runners-up."""

import torch
from fairseq.search import BeamSearch
from torch import Tensor


class Greedy(BeamSearch):
    def step(
        self, step: int, lprobs: Tensor, scores: Tensor, *unused: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        # NumPy's argmax is vectorized, and several times faster than torch's on a CPU.
        best = torch.from_numpy(lprobs.numpy().argmax(2)) if lprobs.is_cpu else lprobs.argmax(2)
        totals = lprobs[:, 0].gather(1, best)
        return totals + scores[:, :, step - 1] if step else totals, best, torch.zeros_like(best)
