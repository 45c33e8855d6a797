"""The search for a beam of 1 gives the hypotheses of fairseq's own search."""

import pytest
import torch
from fairseq.dataclass.configs import GenerationConfig
from fairseq.search import Sampling

from kibitz.core.stock import as_comment_model
from kibitz.decoding import generator as generators
from kibitz.decoding.generator import LatentSampling, build_generator
from kibitz.decoding.search import KeyedSampling
from kibitz.errors import KibitzError
from kibitz.text.vocabulary import EOS
from tests.models.properties import build, random_examples, sample_of


def generate(flags, end_bias=1.0, **options):
    task, model, _ = build(flags)
    model.output.bias.data[EOS] += end_bias  # so that rows end at different steps
    search = GenerationConfig(beam=1, max_len_b=6, no_repeat_ngram_size=2, **options)
    sampling = LatentSampling(latents=3, sentiment="mixed")
    return build_generator(task, [as_comment_model(model.eval())], search, sampling).generate(
        [model], sample_of(random_examples())
    )


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("stream_lm_tiny", {}),
        ("sarn_tiny", {"sampling": True, "temperature": 2.0, "min_len": 3, "lenpen": 0.5}),
        ("sotvae_plus_tiny", {"sampling": True, "sampling_topp": 0.9, "unnormalized": True}),
    ],
)
def test_it_finds_what_fairseq_finds(flags, options, monkeypatch):
    ours = generate(flags, **options)
    assert len({len(each["tokens"]) for found in ours for each in found}) > 1
    monkeypatch.setattr(generators, "has_single_beam", lambda search: False)
    torch.testing.assert_close(ours, generate(flags, **options))


def test_the_nucleus_is_fairseqs():
    words = build("sarn_tiny")[0].target_dictionary
    log_probs = (torch.randn(50, 1, len(words)) * 3).log_softmax(-1)
    weights, tokens = KeyedSampling(words, -1, 0.8)._weights(log_probs, 0)
    expected, candidates = Sampling(words, -1, 0.8)._sample_topp(log_probs.clone())
    torch.testing.assert_close(
        torch.zeros_like(log_probs).scatter(2, tokens, weights),
        torch.zeros_like(log_probs).scatter(2, candidates, expected),
    )


def test_a_model_that_overflows_is_named():
    with pytest.raises(KibitzError, match="not numbers"):
        generate("sotvae_tiny", end_bias=torch.inf)
