"""This is So-TVAE's diversity encoder (Section 3.2), its ablations, and its sentiment predictor."""

from dataclasses import dataclass, field, replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from kibitz.core import Draw, Gaussian, Latent
from kibitz.core.config import BlockSize
from kibitz.core.latents import mix
from kibitz.layers.memory import Memory
from kibitz.layers.transformer import EncoderLayer
from kibitz.models.sotvae.encoder import Pooled

_MEANS_SEED = 0


def unit_vectors(count: int, size: int) -> Tensor:
    """Return random directions, which are the same in every run."""
    generator = torch.Generator().manual_seed(_MEANS_SEED)
    return F.normalize(torch.randn(count, size, generator=generator), dim=-1)


class GaussianMixture(nn.Module):
    """This module gives the mixture prior, and posteriors with the same components."""

    means: Tensor  # [components, latent]

    def __init__(self, means: Tensor, std: float, width: int) -> None:
        super().__init__()
        self.std = std
        self.register_buffer("means", means)
        self.heads = nn.Linear(width, 2 * means.numel())
        nn.init.normal_(self.heads.weight, std=0.1 * width**-0.5)
        nn.init.zeros_(self.heads.bias)

    def prior(self, rows: int) -> Gaussian:
        """Return the components of the prior (Eq. 5), as [rows, components, latent]."""
        means = self.means.float().expand(rows, -1, -1)
        return Gaussian(means, torch.full_like(means, self.std**2).log())

    def posterior(self, summary: Tensor) -> Gaussian:
        """Map [rows, width] to the [rows, components, latent] posterior (Eq. 8).

        The heads give offsets from the prior, so that training starts near a KL of 0 and not of
        several hundred nats.
        """
        prior = self.prior(len(summary))
        offsets = self.heads(summary).float().unflatten(-1, (len(self.means), -1))
        shift, log_scale = offsets.chunk(2, -1)
        return Gaussian(prior.mean + self.std * shift, prior.log_variance + log_scale)


@dataclass(frozen=True)
class Guidance:
    """Guidance is the diversity encoder's output, which tells the decoder what to write."""

    vectors: tuple[Tensor, ...] = ()  # the paper's V_s and V_z, each [batch, width]
    latents: dict[str, Latent] = field(default_factory=dict)  # for the KL; empty in generation


class Diversity(nn.Module):
    """This base class is also the ablation `--diversity off`: it gives the decoder nothing."""

    vectors = 0  # how many vectors its `Guidance` has
    takes_sentiment = False
    has_latents = False

    def forward(self, comment: Memory, sentiment: Tensor | None) -> Guidance:
        """Return guidance for training, from the posterior given an embedded comment."""
        return Guidance()

    def draw(self, draw: Draw) -> Guidance:
        """Return guidance for generation, from the prior."""
        return Guidance()


class SentimentDiversity(Diversity):
    """This is the paper's ablation SEND, which has the sentiment's embedding and no latent."""

    vectors = 1
    takes_sentiment = True

    def __init__(self, width: int, sentiments: int) -> None:
        super().__init__()
        self.sentiment_embedding = nn.Embedding(sentiments, width)

    def forward(self, comment: Memory, sentiment: Tensor | None) -> Guidance:
        return Guidance((self.sentiment_embedding(sentiment),))

    def draw(self, draw: Draw) -> Guidance:
        return Guidance((self.sentiment_embedding(draw.sentiment),))


class MixtureDiversity(Diversity):
    """This is the full encoder: it embeds the sentiment, and draws a latent of that sentiment."""

    vectors = 2
    takes_sentiment = True
    has_latents = True

    def __init__(
        self,
        size: BlockSize,
        sentiments: int,
        latent_dim: int,
        prior_std: float,
        mask_ratio: float,
    ) -> None:
        super().__init__()
        self.mask_ratio = mask_ratio
        self.sentiment_embedding = nn.Embedding(sentiments, size.width)
        self.comment_encoder = EncoderLayer(size)
        self.norm = nn.LayerNorm(size.width)
        self.mixture = GaussianMixture(unit_vectors(sentiments, latent_dim), prior_std, size.width)
        self.latent_encoding = nn.Linear(latent_dim, size.width)

    def forward(self, comment: Memory, sentiment: Tensor | None) -> Guidance:
        assert sentiment is not None
        weights = self._weights(sentiment)  # Eq. 3
        sentiment_vector = self.sentiment_embedding(sentiment)  # Eq. 4

        # Eq. 7 and 8. Only the last state is used, so only the last position asks a query.
        rows = torch.arange(len(sentiment), device=sentiment.device)
        last = comment.states[rows, comment.is_token.sum(1) - 1].unsqueeze(1)
        memory = Memory.unpadded(sentiment_vector.unsqueeze(1)).joined(comment)
        summary = self.norm(self.comment_encoder(last, memory.attention_mask, memory.states)[:, 0])
        posterior, prior = self.mixture.posterior(summary), self.mixture.prior(len(rows))

        sample = posterior.sample()
        latent = mix(sample, weights)  # Eq. 9, by Eq. 24 and 25
        if self.training:  # Eq. 10
            masked = torch.rand_like(latent) < self.mask_ratio
            latent = torch.where(masked, mix(prior.sample(), weights), latent)
        return Guidance(
            (sentiment_vector, self._encode(latent)),
            {"kl": Latent(posterior, prior, weights, sample)},
        )

    def draw(self, draw: Draw) -> Guidance:
        """Draw the latent from the sentiment's component of the prior (Eq. 6)."""
        assert draw.sentiment is not None
        prior = self.mixture.prior(len(draw.sentiment))
        noise = draw.normal(prior.mean.shape[-1]).unsqueeze(1)
        latent = mix(prior.sample(noise), self._weights(draw.sentiment))
        return Guidance((self.sentiment_embedding(draw.sentiment), self._encode(latent)))

    def _weights(self, sentiment: Tensor) -> Tensor:
        return torch.eye(len(self.mixture.means), device=sentiment.device)[sentiment]

    def _encode(self, latent: Tensor) -> Tensor:
        # This is Encoding_z of Eq. 10. Dividing by σ gives the scale of the decoder's other inputs.
        return self.latent_encoding((latent / self.mixture.std).to(self.mixture.means.dtype))


class GaussianDiversity(MixtureDiversity):
    """This is the paper's ablation SMD, which has no sentiment and a standard normal prior."""

    vectors = 1
    takes_sentiment = False

    def __init__(self, size: BlockSize, latent_dim: int, mask_ratio: float) -> None:
        super().__init__(size, 1, latent_dim, 1.0, mask_ratio)
        self.mixture.means.zero_()

    def forward(self, comment: Memory, sentiment: Tensor | None) -> Guidance:
        only = torch.zeros_like(comment.is_token[:, 0], dtype=torch.long)
        guidance = super().forward(comment, only)
        return replace(guidance, vectors=guidance.vectors[1:])

    def draw(self, draw: Draw) -> Guidance:
        only = torch.zeros_like(draw.noise.keys)
        return Guidance(super().draw(replace(draw, sentiment=only)).vectors[1:])


class SentimentPredictor(nn.Module):
    """This module predicts a comment's sentiment from its moment (Eq. 12 and 13)."""

    def __init__(self, width: int, inner_width: int, sentiments: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(2 * width, inner_width, bias=False),
            nn.LayerNorm(inner_width),
            nn.Linear(inner_width, sentiments),
        )

    def forward(self, moment: Pooled) -> Tensor:
        """Return [rows, sentiments] logits. The loss applies a softmax, not Eq. 13's sigmoid."""
        return self.layers(torch.cat([moment.frames, moment.text], -1))
