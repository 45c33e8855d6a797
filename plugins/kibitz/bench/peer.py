"""This module converts the stock transformer to CTranslate2, the fastest peer at writing."""

from collections.abc import Callable, Sequence
from importlib.util import find_spec
from tempfile import TemporaryDirectory
from typing import Any

import torch

from kibitz.corpus.examples import Example
from kibitz.errors import import_extra

MISSING = "CTranslate2 is left out; to compare with it, run: pip install ctranslate2"


def is_installed() -> bool:
    return find_spec("ctranslate2") is not None


@torch.no_grad()
def convert(model: Any, symbols: Sequence[str], precision: str = "int8") -> Any:
    """Return a `ctranslate2.Translator` with the weights of a fairseq transformer.

    CTranslate2's own command would need the model's data to be a fairseq translation task.
    """
    library = import_extra("ctranslate2", "bench")
    converters = import_extra("ctranslate2.converters.fairseq", "bench")
    encoder, decoder = model.encoder, model.decoder
    heads = model.cfg.decoder.attention_heads
    spec = library.specs.TransformerSpec.from_config(
        (len(encoder.layers), len(decoder.layers)),
        heads,
        pre_norm=False,
    )
    converters.set_transformer_encoder(spec.encoder, encoder)
    converters.set_transformer_decoder(spec.decoder, decoder)
    spec.register_source_vocabulary(list(symbols))
    spec.register_target_vocabulary(list(symbols))
    spec.config.decoder_start_token = spec.config.eos_token
    spec.validate()
    spec.optimize(precision)
    with TemporaryDirectory() as folder:
        spec.save(folder)
        return library.Translator(
            folder, compute_type=precision, intra_threads=torch.get_num_threads()
        )


def writer(
    model: Any, symbols: Sequence[str], comments: int, steps: int
) -> Callable[[Sequence[Example]], list[str]]:
    """Return a function that writes so many `comments` for each moment, in `steps` steps each."""
    translator = convert(model, symbols)

    def write(moments: Sequence[Example]) -> list[str]:
        results = translator.translate_batch(
            [[symbols[token] for token in moment.context] for moment in moments],
            beam_size=comments,  # as the stock row has it, and faster than CTranslate2's sampling
            num_hypotheses=comments,
            min_decoding_length=steps,
            max_decoding_length=steps,
            return_scores=True,
        )
        return [" ".join(tokens) for result in results for tokens in result.hypotheses]

    return write
