"""SARN is a recurrent network with a latent for a whole reply and one for each of its words.

Start with `SARN.forward` in network.py, whose steps are those of the paper's "Generation".

    Section     Equations  Subject                             Where
    2           1          ordinary attention, for contrast    models/baselines/seq2seq.py
    3           2          the two levels of latents           loss.py
    3           3          stochastic attention                attention.py, `StochasticAttention`
    Generation  4, 5, 7    each level's prior                  levels.py, `StochasticLevel.draw`
    Generation  6          the decoder's LSTM                  network.py, `SARN._recur`
    Generation  8          the next word                       attention.py, `Readout`
    Inference   9, 10      each level's posterior              levels.py, `StochasticLevel.infer`
    Inference   11         the lower bound                     loss.py
    Training    12         reparameterization                  levels.py, `StochasticLevel.infer`
    Training    13 to 16   the loss                            loss.py; the sum: `ElboCriterion`

The paper's baselines `vrnn` and `cvrnn` are this network with one of its two levels. config.py has
the paper's sizes, and docs/fidelity.md lists what differs.
"""

from typing import Any

from kibitz.core.recipes import REPLY_RECIPES, register_architecture
from kibitz.models.sarn.config import SARNConfig
from kibitz.models.sarn.network import SARN

__all__ = ["SARN", "SARNConfig"]

_SIZES: dict[str, dict[str, Any]] = {
    "": {},
    "_small": {
        "embed_dim": 96,
        "hidden_dim": 160,
        "attention_dim": 64,
        "latent_dim": 32,
        "mlp_dim": 128,
        "auxiliary_dim": 32,
        "init_std": 0.0,
        "dropout": 0.1,
        "sampled_words": 500,
    },
    "_tiny": {
        "embed_dim": 24,
        "hidden_dim": 32,
        "attention_dim": 16,
        "latent_dim": 8,
        "mlp_dim": 32,
        "auxiliary_dim": 16,
        "init_std": 0.0,
    },
}

for name, levels in {"sarn": "both", "vrnn": "word", "cvrnn": "discourse"}.items():
    for size, sizes in _SIZES.items():
        register_architecture(
            "sarn", name + size, sizes=sizes | {"latent_levels": levels}, recipe=REPLY_RECIPES[size]
        )
