"""Putting a generator together around fairseq's search."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from fairseq.dataclass.configs import GenerationConfig
from fairseq.search import BeamSearch, Sampling
from fairseq.sequence_generator import SequenceGenerator

from kibitz.corpus.profile import Profile
from kibitz.decoding.generator import Generator, PlainGenerator
from kibitz.decoding.greedy import Greedy
from kibitz.decoding.guard import Guard
from kibitz.decoding.latent_generator import LatentGenerator, LatentSampling
from kibitz.decoding.latent_search import LatentSearchModel
from kibitz.decoding.sampling import KeyedSampling
from kibitz.errors import KibitzError
from kibitz.models.comment_model import CommentModel


def build_generator(
    make_search: Callable[[Any], SequenceGenerator],
    models: Sequence[Any],
    profile: Profile,
    max_tokens: int,
    options: GenerationConfig,
    sampling: LatentSampling,
    block_words: Collection[str],
) -> Generator:
    """`make_search` is fairseq's own builder, given the models; `options` are its flags."""
    ours = any(isinstance(model, CommentModel) for model in models)
    if ours and (len(models) > 1 or options.score_reference or options.print_alignment):
        raise KibitzError(
            "ensembles, --score-reference and --print-alignment need fairseq's own architectures"
        )
    if ours and not models[0].writes:
        raise KibitzError("this model only ranks comments; use `kibitz evaluate`, or `rank`")
    if options.constraints or options.prefix_size:  # they can force a token that the guard forbids
        raise KibitzError("--constraints and --prefix-size do not work on Kibitz's tasks")
    if options.max_len_a or options.match_source_len:
        raise KibitzError("a comment's length does not follow its context's; use --max-len-b")
    sampling.check(models[0])

    search = make_search(LatentSearchModel(models) if ours else models)
    search.max_len_b = min(search.max_len_b, max_tokens)
    if max(search.min_len, 1) > search.max_len_b:
        raise KibitzError(f"--min-len is more than the longest comment, {search.max_len_b} tokens")
    search.repeat_ngram_blocker = Guard(
        profile.vocabulary, search.max_len_b, options.no_repeat_ngram_size, block_words
    )
    if isinstance(plain := search.search, Sampling):
        search.search = KeyedSampling(search.tgt_dict, plain.sampling_topk, plain.sampling_topp)
    elif type(plain) is BeamSearch and search.beam_size == 1:
        search.search = Greedy(search.tgt_dict)

    nbest = min(options.nbest, search.beam_size)
    if ours:
        return LatentGenerator(search, models[0], profile.sentiments, sampling, nbest)
    return PlainGenerator(search, sampling.seed, nbest)
