"""This module reranks a beam by maximum mutual information (MMI), with a reverse model."""

from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from kibitz.decoding.generator import Generator, Hypothesis


@dataclass
class MMIReranker:
    """This reranker scores by (1 - λ) log p(reply | post) + λ log p(post | reply) + γ length."""

    generator: Generator
    reverse_model: Any
    hypotheses: int
    weight: float = 0.5
    length_reward: float = 1.0

    def __post_init__(self) -> None:
        self.eos, self._pad = self.generator.eos, self.reverse_model.decoder.dictionary.pad()

    @torch.no_grad()
    def generate(
        self, models: Any, sample: dict[str, Any], **options: Any
    ) -> list[list[Hypothesis]]:
        posts = sample["net_input"]["src_tokens"]
        self.reverse_model.to(posts.device)
        found = self.generator.generate(models, sample, **options)
        return [
            self._rerank(post[post != self._pad], beam)
            for post, beam in zip(posts, found, strict=True)
        ]

    def _rerank(self, post: Tensor, beam: list[Hypothesis]) -> list[Hypothesis]:
        beam = sorted(beam, key=lambda each: -len(each["tokens"]))  # as fairseq's LSTM wants
        replies = pad_sequence([each["tokens"] for each in beam], True, self._pad).to(post.device)
        lengths, targets = (replies != self._pad).sum(1), post.repeat(len(beam), 1)
        output = self.reverse_model(replies, lengths, targets.roll(1, 1))
        log_probs = self.reverse_model.get_normalized_probs(output, log_probs=True)
        backward = -F.nll_loss(log_probs.transpose(1, 2), targets, reduction="none").sum(1)
        forward = torch.stack([each["positional_scores"].sum() for each in beam]).to(backward)
        scores = forward.lerp(backward, self.weight) + self.length_reward * (lengths - 1)
        best = scores.argsort(descending=True, stable=True)[: self.hypotheses].tolist()
        return [beam[index] | {"score": scores[index]} for index in best]
