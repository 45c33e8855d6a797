"""Each folder here holds one model: its settings, network, own loss and named architectures.

Importing this package registers them all with fairseq, so a new folder is named here.
"""

from kibitz.models import latent_seq2seq, pretrained_lm, sarn, sotvae, sotvae_plus, stream_lm  # noqa: F401
from kibitz.models.baselines import (  # noqa: F401
    cmac,
    livebot,
    matching_transformer,
    mml_cg,
    seq2seq,
    spacefusion,
)
