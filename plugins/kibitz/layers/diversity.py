"""So-TVAE's sentiment-oriented diversity encoder (its Section 3.2)."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from kibitz.layers.draw import Draw
from kibitz.layers.gaussians import SentimentMixture, mix
from kibitz.layers.records import Latent
from kibitz.layers.transformer import BlockSize, EncoderLayer


@dataclass(frozen=True)
class Guidance:
    """What the decoder is told about the comment to write; both are [batch, width]."""

    sentiment: Tensor
    latent: Tensor


class DiversityEncoder(nn.Module):
    def __init__(
        self, size: BlockSize, sentiments: int, latent_dim: int, prior_std: float, mask_ratio: float
    ) -> None:
        super().__init__()
        width = size.width
        self.mask_ratio = mask_ratio
        self.sentiment_embedding = nn.Embedding(sentiments, width)
        self.comment_encoder = EncoderLayer(size)
        self.norm = nn.LayerNorm(width)
        self.mixture = SentimentMixture(sentiments, latent_dim, prior_std, width)
        self.latent_encoding = nn.Linear(latent_dim, width)

    def forward(self, comment: Tensor, real: Tensor, sentiment: Tensor) -> tuple[Guidance, Latent]:
        """Guidance from the posterior of an embedded comment, [batch, length, width]."""
        weights = self._weights(sentiment)  # Eq. 3
        sentiment_vector = self.sentiment_embedding(sentiment)  # Eq. 4

        # Eq. 7 and 8. Only the last state is used, so only the last position asks a query.
        last = comment[torch.arange(len(comment)), real.sum(1) - 1].unsqueeze(1)
        memory = torch.cat([sentiment_vector.unsqueeze(1), comment], 1)
        visible = F.pad(real, (1, 0), value=True).unsqueeze(1)
        summary = self.norm(self.comment_encoder(last, visible, memory)[:, 0])
        posterior, prior = self.mixture.posterior(summary), self.mixture.prior(len(comment))

        latent = mix(posterior.sample(), weights)  # Eq. 9
        if self.training:  # Eq. 10
            masked = torch.rand_like(latent) < self.mask_ratio
            latent = torch.where(masked, mix(prior.sample(), weights), latent)
        return Guidance(sentiment_vector, self._encode(latent)), Latent(posterior, prior, weights)

    def draw(self, draw: Draw) -> Guidance:
        """Guidance from the prior (Eq. 6)."""
        assert draw.sentiment is not None
        prior = self.mixture.prior(len(draw.sentiment))
        noise = draw.normal(prior.mean.shape[-1]).unsqueeze(1)
        latent = mix(prior.sample(noise), self._weights(draw.sentiment))
        return Guidance(self.sentiment_embedding(draw.sentiment), self._encode(latent))

    def _weights(self, sentiment: Tensor) -> Tensor:
        return F.one_hot(sentiment, len(self.mixture.means)).to(self.mixture.means.dtype)

    def _encode(self, latent: Tensor) -> Tensor:
        # In units of σ the latent starts as loud as the decoder's other inputs.
        return self.latent_encoding(latent / self.mixture.std)
