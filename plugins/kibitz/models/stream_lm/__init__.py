"""`stream_lm` is a causal Transformer over the comments of a video, in the order of time.

stream.py     finds the different comments of a batch, so that each is read once
history.py    the lower layers, which read a comment alone, and what they leave for later ones
marker.py     what is told before a comment: the gap, its sentiment, its tie to the history
network.py    the upper layers, which see the history and predict the words
"""

from kibitz.core.recipes import RECIPES, register_sizes
from kibitz.models.stream_lm.network import StreamLM, StreamLMConfig

__all__ = ["StreamLM", "StreamLMConfig"]

register_sizes(
    "stream_lm",
    recipe={
        "context_comments": 24,
        "max_context_tokens": 250,
        "context_dropout": 0.1,
        "speech": True,
        "run_length": 32,
        "lr_scheduler": "linear_decay",
    },
    small={"attention_heads": 2, "sampled_words": 700},
)
RECIPES["stream_lm"] |= {
    "batch_size": 1536,
    "lr": [1e-3],
    "warmup_updates": 1000,
    "adam_betas": "(0.9, 0.98)",
    "clip_norm": 25.0,
    "save_interval_updates": 2000,
    "log_interval": 100,
}
RECIPES["stream_lm_small"] |= {
    "batch_size": 192,
    "comments_per_context": 1,  # its runs of consecutive comments share their contexts already
    "lr": [4e-3],
    "max_update": 4000,
}
RECIPES["stream_lm_tiny"] |= {"run_length": 2, "context_comments": 10, "max_update": 240}
