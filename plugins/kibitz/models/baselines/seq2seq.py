"""This is SARN's baseline Seq2Seq: fairseq's `lstm`, with ordinary attention (SARN's Eq. 1)."""

from argparse import ArgumentParser, Namespace
from typing import Any

from fairseq.dataclass.utils import gen_parser_from_dataclass
from fairseq.models import register_model
from fairseq.models.lstm import LSTMModel

from kibitz.core.config import FirstWeightsConfig
from kibitz.core.model import WordLayers
from kibitz.core.recipes import REPLY_RECIPES, register_architecture
from kibitz.options import checked


@register_model("seq2seq_lstm")
class Seq2Seq(LSTMModel):
    """This model differs from fairseq's `lstm` only in the weights that it starts from."""

    config_class, stock_class = FirstWeightsConfig, LSTMModel

    @classmethod
    def add_args(cls, parser: ArgumentParser) -> None:
        LSTMModel.add_args(parser)
        gen_parser_from_dataclass(parser, FirstWeightsConfig(), delete_default=True)

    @classmethod
    def build_model(cls, args: Namespace, task: Any) -> "Seq2Seq":
        if getattr(args, "encoder_embed_path", None):  # the user's own vectors stay as they are
            args.word_vectors = args.first_weights = "random"
        model = super().build_model(args, task)
        if checked(FirstWeightsConfig, vars(args)).starts_near_identity:
            # fairseq's embeddings are so small that the decoder learns to ignore the post.
            table = model.encoder.embed_tokens.weight.data
            table /= table.std()
        return model

    def word_layers(self) -> WordLayers:
        return WordLayers(self.encoder.embed_tokens, getattr(self.decoder, "fc_out", None))


# The sizes and the recipes are SARN's.
for size, (embed, hidden, out, dropout) in {
    "": (100, 500, 500, 0.0),
    "_small": (96, 160, 128, 0.1),
    "_tiny": (24, 32, 32, 0.0),
}.items():
    register_architecture(
        "seq2seq_lstm",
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
