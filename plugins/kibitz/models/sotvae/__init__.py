"""So-TVAE is a Transformer VAE that writes live video comments in a chosen sentiment.

Start with `SoTVAE.forward` in network.py, which follows the paper from top to bottom.

    Section  Equations  Subject                          Where
    3.1      1          the encoders of frames and text  network.py; the ResNet: media/encoders.py
    3.1      2          co-attention                     encoder.py, `CoAttention`
    3.2      3, 4       the sentiment's embedding        diversity.py, `MixtureDiversity.forward`
    3.2      5          the mixture prior                diversity.py, `GaussianMixture.prior`
    3.2      6          a draw from the prior            diversity.py, `MixtureDiversity.draw`
    3.2      7 to 10    the posterior and the mask       diversity.py, `MixtureDiversity.forward`
    3.3, E   11         batch attention                  batch_attention.py
    3.4      12, 13     the sentiment predictor          diversity.py, `SentimentPredictor`
    3.4      14, 15     the decoder and its softmax      network.py; the blocks: layers/decoder.py
    3.5      16 to 21   the loss                         below; the sum: training/criterions.py
    4.2      22, 23     BLEU_ref and BLEU_self           metrics/text.py
    A        24, 25     reparameterization               core/latents.py, `Gaussian.sample`, `mix`
    C        26 to 28   co-attention in detail           encoder.py; the pooling: layers/memory.py

The likelihood of a comment is an integral over the latent (Eq. 16), which cannot be computed.
Training therefore maximizes its lower bound (Eq. 17), given the moment and the sentiment (Eq. 18):

    loss = reconstruction + β · KL + γ · sentiment                                      (Eq. 21)

The reconstruction is the cross-entropy of `ModelOutput.words`, under one draw from the posterior.
The KL (Eq. 19) is `Latent.kl`, and the sentiment's term (Eq. 20) is in layers/terms.py.

config.py has the paper's sizes and a flag for each ablation. docs/fidelity.md lists what differs.
"""

from kibitz.core.recipes import RECIPES, register_sizes
from kibitz.models.sotvae.config import LOSS_WEIGHTS, SoTVAEConfig
from kibitz.models.sotvae.network import SoTVAE

__all__ = ["SoTVAE", "SoTVAEConfig"]

register_sizes(
    "sotvae",
    recipe=LOSS_WEIGHTS,
    small={
        "coattention_layers": 1,
        "decoder_layers": 4,
        "predictor_dim": 128,
        "latent_dim": 32,
        "batch_attention_share": 0.25,
    },
    tiny={"coattention_layers": 1, "predictor_dim": 32, "latent_dim": 8},
)
RECIPES["sotvae_tiny"]["kl_floor"] = 1.5
