"""`pretrained_lm` fine-tunes a Hugging Face causal language model, or prompts it as it is.

backbone.py     opens the pretrained model at a fixed revision, and adds LoRA
quantization.py turns it into int8 as it is read, for a CPU
transcript.py   writes a moment or a post as the text that the backbone continues
sight.py        puts that text and pictures into a chat, for a backbone that sees
tree.py         reads many continuations in one pass, so that what they share is read once
cache.py        keeps what has been read, within a bound, for the sequences that begin alike
network.py      joins these into a model, with heads for the sentiment and the pace
"""

from kibitz.core.recipes import register_architecture
from kibitz.models.pretrained_lm.network import PretrainedLM, PretrainedLMConfig

__all__ = ["PretrainedLM", "PretrainedLMConfig"]

register_architecture(
    "pretrained_lm",
    "pretrained_lm",
    sizes={},
    recipe={
        "context_comments": 32,
        "max_context_tokens": 400,
        "max_comment_tokens": 40,
        "context_dropout": 0.1,
        "speech": True,
        "frames": 1,
        "run_length": 24,
        "batch_size": 24,
        "lr": [1e-3],
        "lr_scheduler": "inverse_sqrt",  # so that a run can be stopped at any time
        "warmup_updates": 20,
        "adam_betas": "(0.9, 0.98)",
        "clip_norm": 25.0,
        "max_update": 600,
        "save_interval_updates": 200,
        "log_interval": 10,
        "eval_limit": 40,
    },
)
