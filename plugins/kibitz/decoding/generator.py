"""The generators in this module draw latents, and run fairseq's search under each draw."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from itertools import product
from typing import Any, Protocol

import torch
from fairseq.dataclass.configs import GenerationConfig
from fairseq.search import BeamSearch, Sampling
from fairseq.sequence_generator import SequenceGenerator
from fairseq.tasks import FairseqTask
from torch import Tensor

from kibitz.core import Batch, CommentModel, Draw
from kibitz.core.noise import Noise
from kibitz.core.rows import to_device
from kibitz.core.task import ModelTask
from kibitz.decoding.options import ALL, MIXED, MODES, PREDICTED, REFERENCE, STEERING
from kibitz.decoding.search import Greedy, KeyedSampling, LatentSearchModel, OpeningSampling
from kibitz.decoding.single_beam import Hypothesis, has_single_beam, search_single_beam
from kibitz.decoding.token_filter import TokenFilter
from kibitz.errors import KibitzError
from kibitz.sentiment import class_index

_ROWS_AT_ONCE = 512  # bounds memory, however many latents and beams are asked for


class Generator(Protocol):
    """A Generator writes hypotheses for a batch, as fairseq's `SequenceGenerator` does."""

    eos: int
    hypotheses: int  # for each context

    def generate(
        self, models: Any, sample: dict[str, Any], **options: Any
    ) -> list[list[Hypothesis]]: ...


@dataclass(frozen=True)
class LatentSampling:
    """These options say how many latents to draw for each context, and with what sentiment."""

    latents: int = 1
    sentiment: str | int = PREDICTED  # a class, or one of MODES
    temperature: float = 1.0
    seed: int = 1
    held: str | None = None  # a level of the latents that stays the same from draw to draw
    draws_per_latent: int = 1  # candidates for each latent's place, all with the same sentiment
    steering: float = STEERING
    bans_doubles: bool = False  # see `TokenFilter`

    @property
    def mode(self) -> str:
        return str(self.sentiment).strip().lower()

    def check(self, model: CommentModel) -> None:
        """Refuse what `model` cannot do."""
        if self.mode not in (PREDICTED, MIXED) and not model.takes_sentiment:
            raise KibitzError(
                "this model cannot be asked for a sentiment; sotvae can, and so can "
                "latent_seq2seq with --latent-prior mixture"
            )
        levels = model.levels
        if self.held and (len(levels) < 2 or self.held not in levels):
            choice = f"choose {' or '.join(levels)}" if len(levels) > 1 else "only sarn has two"
            raise KibitzError(
                f"cannot hold the latent level {self.held!r} while another varies: {choice}"
            )
        if not model.has_variety and (self.latents, self.temperature) != (1, 1):
            raise KibitzError(
                "this model has no latents to sample; use --beam with --nbest, or --sampling, or "
                "train it as --arch latent_seq2seq --base-arch ARCH"
            )


def build_generator(
    task: ModelTask,
    models: Sequence[CommentModel],
    options: GenerationConfig,
    sampling: LatentSampling,
    block_words: Collection[str] = (),
    **kwargs: Any,
) -> Generator:
    """Return the generator for `models`. `options` and `kwargs` are fairseq's own."""
    ours = not all(model.is_wrapper for model in models)
    if ours and (len(models) > 1 or options.score_reference or options.print_alignment):
        raise KibitzError(
            "ensembles, --score-reference and --print-alignment need fairseq's own architectures"
        )
    if ours and not models[0].writes:
        raise KibitzError("this model only ranks comments; use `kibitz evaluate`, or `rank`")
    if options.constraints or options.prefix_size:  # they can force a token that the filter bans
        raise KibitzError("--constraints and --prefix-size do not work on Kibitz's tasks")
    if options.max_len_a or options.match_source_len:
        raise KibitzError("a comment's length does not follow its context's; use --max-len-b")
    sampling.check(models[0])

    profile, searched = (
        task.profile,
        LatentSearchModel(models) if ours else [m.stock for m in models],
    )
    search = FairseqTask.build_generator(task, searched, options, **kwargs)
    search.max_len_b = min(search.max_len_b, task.cfg.max_comment_tokens)
    if max(search.min_len, 1) > search.max_len_b:
        raise KibitzError(f"--min-len is more than the longest comment, {search.max_len_b} tokens")
    search.repeat_ngram_blocker = TokenFilter(
        profile.vocabulary,
        search.max_len_b,
        options.no_repeat_ngram_size,
        block_words,
        sampling.bans_doubles,
    ).to(next(models[0].parameters()).device)
    if isinstance(plain := search.search, Sampling):
        search.search = KeyedSampling(search.tgt_dict, plain.sampling_topk, plain.sampling_topp)
    elif type(plain) is BeamSearch and search.beam_size == 1:
        search.search = Greedy(search.tgt_dict)
        if models[0].samples_words:
            search.search = OpeningSampling(search.tgt_dict, sampling.temperature)

    nbest = min(options.nbest, search.beam_size)
    if ours:
        return LatentGenerator(search, models[0], profile.sentiments, sampling, nbest)
    return PlainGenerator(search, sampling.seed, nbest, search.eos)


class LatentGenerator:
    """This generator runs a Kibitz model. It orders results by sentiment, latent and score."""

    def __init__(
        self,
        search: SequenceGenerator,
        model: CommentModel,
        sentiments: Sequence[str],
        sampling: LatentSampling,
        nbest: int = 1,
    ) -> None:
        self.search, self._model, self._sampling, self._nbest = search, model, sampling, nbest
        self.eos = search.eos
        self._classes: list[int] = []
        if sampling.mode == ALL:
            self._classes = list(range(len(sentiments)))
        elif sampling.mode not in MODES:
            try:
                self._classes = [class_index(sampling.sentiment, len(sentiments))]
            except KibitzError as error:
                raise KibitzError(f"{error}; or {', '.join(MODES)}") from error
        # Steering costs a backbone much of its fit, so it serves only a sentiment that was asked.
        is_unasked = model.is_pretrained and sampling.mode in (MIXED, PREDICTED)
        self._steering = 0.0 if is_unasked else sampling.steering
        self._turns = max(1, len(self._classes))  # each class has all the latents in turn
        self.hypotheses = sampling.latents * sampling.draws_per_latent * self._turns * nbest

    @torch.no_grad()
    def generate(
        self, models: Any, sample: dict[str, Any], **options: Any
    ) -> list[list[Hypothesis]]:
        """The option `counts` gives each context its own numbers of latents and of their draws."""
        batch, prefixes = Batch.from_sample(sample), options.get("prefix_tokens")
        noise = context_noise(batch, self._sampling.seed, self.search.pad)
        encoded, device = self._model.encode(batch), batch.context.device

        sampling = self._sampling
        results: list[list[Hypothesis]] = [[] for _ in range(len(batch.context))]
        usual = [(sampling.latents, sampling.draws_per_latent)] * len(results)
        for rows in self._searches(encoded, options.get("counts") or usual):
            owners, (contexts, turns, latents, repeats) = rows[:, 0], to_device(rows, device).T
            own, shared = encoded.select(owners), noise.select(owners)
            slot_noise, sentiment = shared.fork(latents), None
            row_noise = slot_noise.fork(repeats)
            if self._model.takes_sentiment:
                sentiment = self._sentiment(own, batch, contexts, turns, slot_noise)
                row_noise = row_noise.fork(sentiment)
            draw = Draw(
                row_noise, sampling.temperature, sentiment, sampling.held, shared, self._steering
            )
            state = self._model.draw(own, draw)
            if has_single_beam(self.search) and prefixes is None:
                found = search_single_beam(self.search, state, row_noise.keys)
            else:
                net_input = {"src_tokens": batch.context[contexts], "state": state}
                found = self.search.generate(
                    models,
                    {"id": row_noise.keys, "net_input": net_input},
                    prefix_tokens=None if prefixes is None else prefixes[contexts],
                )
            asked = [None] * len(rows) if sentiment is None else sentiment.tolist()
            for context, index, best in zip(owners.tolist(), asked, found, strict=True):
                results[context] += [each | {"sentiment": index} for each in best[: self._nbest]]
        return results

    def _searches(self, encoded: Any, counts: Sequence[tuple[int, int]]) -> Sequence[Tensor]:
        """Return each search's rows. A row names its context, class's turn, latent and draw."""
        rows = [
            row
            for context, (latents, draws) in enumerate(counts)
            for row in product([context], range(self._turns), range(latents), range(draws))
        ]
        beam = self.search.beam_size
        at_once = min(self._model.rows_at_once(encoded, len(rows) * beam), _ROWS_AT_ONCE)
        return torch.tensor(rows).split(max(1, at_once // beam))

    def _sentiment(
        self, encoded: Any, batch: Batch, contexts: Tensor, turns: Tensor, noise: Noise
    ) -> Tensor:
        if self._classes:
            return to_device(self._classes, turns.device)[turns]
        if self._sampling.mode == REFERENCE:
            if batch.sentiment is None:
                raise KibitzError("the sentiment `reference` needs a prepared split to come from")
            return batch.sentiment[contexts]
        logits = self._model.predict_sentiment(encoded).float()
        if self._sampling.mode == MIXED:
            return noise.fork("sentiment").choice(logits.softmax(-1)).squeeze(1)
        return logits.argmax(-1)


@dataclass
class PlainGenerator:
    """This generator runs one of fairseq's own models, and keeps its best hypotheses."""

    search: SequenceGenerator
    seed: int
    hypotheses: int
    eos: int

    def generate(
        self, models: Any, sample: dict[str, Any], **options: Any
    ) -> list[list[Hypothesis]]:
        keys = context_noise(Batch.from_sample(sample), self.seed, self.search.pad).keys
        found = self.search.generate(models, sample | {"id": keys}, **options)
        return [best[: self.hypotheses] for best in found]


def context_noise(batch: Batch, seed: int, pad: int) -> Noise:
    """Return noise keyed by the seed, the context and the second, but not by the batch."""
    seconds = [0] * len(batch.context) if batch.seconds is None else batch.seconds.tolist()
    seeds, contexts = batch.seeds or [0] * len(seconds), batch.tokens_on_host()[0]
    identities = (
        repr((int(seed) + int(own), second, [token for token in context if token != pad])).encode()
        for own, second, context in zip(seeds, seconds, contexts.tolist(), strict=True)
    )
    digests = (blake2b(identity, digest_size=8).digest() for identity in identities)
    keys = [int.from_bytes(digest, "little", signed=True) for digest in digests]
    return Noise(to_device(keys, batch.context.device))
