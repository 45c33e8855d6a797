"""What every generator offers, and the one for fairseq's own models."""

from dataclasses import dataclass
from hashlib import blake2b
from typing import Any, Protocol

import torch
from fairseq.sequence_generator import SequenceGenerator

from kibitz.layers.noise import Noise
from kibitz.layers.records import Batch
from kibitz.text.vocabulary import EOS, PAD

PLAIN_BEAM = 10  # of SARN's Seq2Seq and MMI baselines

Hypothesis = dict[str, Any]  # fairseq's, with the `sentiment` that it was asked to have, if any


class Generator(Protocol):
    eos: int
    hypotheses: int  # for each context

    def generate(
        self, models: Any, sample: dict[str, Any], **options: Any
    ) -> list[list[Hypothesis]]: ...


@dataclass
class PlainGenerator:
    """For a model without latents: the best of its beam, or its samples."""

    search: SequenceGenerator
    seed: int
    hypotheses: int
    eos: int = EOS

    def generate(
        self, models: Any, sample: dict[str, Any], **options: Any
    ) -> list[list[Hypothesis]]:
        keys = context_noise(Batch.from_sample(sample), self.seed).keys
        found = self.search.generate(models, sample | {"id": keys}, **options)
        return [best[: self.hypotheses] for best in found]


def context_noise(batch: Batch, seed: int) -> Noise:
    """Keyed by the seed, the context's words and the second, and so by nothing about the batch."""
    seconds = [0] * len(batch.context) if batch.seconds is None else batch.seconds.tolist()
    seeds = batch.seeds or [0] * len(seconds)
    identities = (
        repr((int(seed) + int(own), second, [token for token in context if token != PAD])).encode()
        for own, second, context in zip(seeds, seconds, batch.context.tolist(), strict=True)
    )
    digests = (blake2b(identity, digest_size=8).digest() for identity in identities)
    keys = [int.from_bytes(digest, "little", signed=True) for digest in digests]
    return Noise(torch.tensor(keys, device=batch.context.device))
