"""SARN's Seq2Seq baseline: fairseq's own `lstm`, at SARN's sizes and with its recipes."""

from kibitz.models.architecture import register_architecture
from kibitz.models.reply_recipes import REPLY_RECIPES

for size, (embed, hidden, out, dropout) in {
    "": (100, 500, 500, 0.0),
    "_small": (96, 160, 128, 0.1),
    "_tiny": (24, 32, 32, 0.0),
}.items():
    register_architecture(
        "lstm",
        "seq2seq" + size,
        sizes={
            "encoder_embed_dim": embed,
            "encoder_hidden_size": hidden,
            "encoder_bidirectional": True,
            "decoder_embed_dim": embed,
            "decoder_hidden_size": hidden,
            "decoder_out_embed_dim": out,
            "dropout": dropout,
        },
        recipe=REPLY_RECIPES[size] | {"criterion": "cross_entropy"},
    )
