"""This module runs one model on the cases: it ranks, writes, and measures perplexity and KL."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from kibitz.core import Batch, ModelOutput
from kibitz.core.precision import resolve
from kibitz.core.word_loss import token_nll
from kibitz.corpus.examples import Example
from kibitz.decoding.options import (
    ALL,
    MIXED,
    PMI,
    RERANKER,
    RETRIEVED,
    SUM,
    WRITTEN,
    Options,
    Ranking,
)
from kibitz.errors import InputError, KibitzError
from kibitz.evaluation.entry import Entry
from kibitz.evaluation.gain import by_comment, input_gains
from kibitz.evaluation.report import Outcome
from kibitz.evaluation.scorer import Scorer
from kibitz.evaluation.splits import RECENT, Case, Split
from kibitz.metrics import Measure, macro_f1, mean_of, perplexity_of
from kibitz.pipeline import Pipeline, Prompt
from kibitz.pipeline.model import LoadedModel
from kibitz.pipeline.scorers import SentimentCheck
from kibitz.progress import progress
from kibitz.storage.checkpoints import UNTRAINED
from kibitz.text import Vocabulary

IMPORTANCE_SAMPLES = 10
_BATCH_SIZE = 128


class ModelEvaluator:
    """This collects one model's measures in `outcome`. It measures the model with no filter."""

    def __init__(self, entry: Entry, pipeline: Pipeline, scorer: Scorer, count: int) -> None:
        """Refuse a model or options that do not fit the data. `count` is the comments per case."""
        self.pipeline, self.model = replace(pipeline, filters=()), pipeline.model
        self.outcome, self._scorer = Outcome(entry.name), scorer
        self._without = entry.options.get("without", ())
        split, task = scorer.ranking_task.split, self.model.task
        trained, data = task.profile, split.profile
        check_data(task, entry.path, split)
        if trained.vocabulary.symbols == data.vocabulary.symbols:
            task.profile = replace(trained, vocabulary=_StoredTokens(trained.vocabulary, split))
        self._same_classes = trained.sentiments == data.sentiments
        self._choosers = [
            s.labeller.name for s in pipeline.scorers if isinstance(s, SentimentCheck)
        ]
        self._options = self._writing_options(entry, count)
        self._ranking = Ranking(**entry.options_of(Ranking), seed=scorer.seed)
        if self._ranking.scoring == RERANKER and not pipeline.reranker:
            raise InputError(entry.path, "has no reranker; `kibitz fit-reranker` adds one")

        self.settings: dict[str, Any] = {}  # for the signature
        if self._ranking.scoring == PMI and not task.cfg.context_dropout:
            self.settings["pmi"] = "untrained"
        if data.has_speech and not task.dimensions.speech:
            self.settings["speech"] = "untrained"
        if self._without:
            self.settings["without"] = "+".join(self._without)

    def _writing_options(self, entry: Entry, count: int) -> Options:
        """By default every draw is kept, unless there is a reranker or a labeller to choose."""
        defaults: dict[str, Any] = {"n": count, "seed": self._scorer.seed}
        if not (self.pipeline.reranker or self._choosers):
            defaults["oversample"] = 1
        if (classes := len(self.model.sentiments)) and count % classes == 0:
            defaults["sentiment"] = ALL
        options = Options(**defaults | entry.options_of(Options))
        if classes and options.mode == ALL:
            if count % classes:
                raise KibitzError(f"with sentiment=all, -n must be a multiple of {classes}")
            options = replace(options, n=count // classes)
        return self.pipeline.settle(options) if self.model.network.writes else options

    def rank(self, show_progress: bool = True) -> None:
        bar = partial(progress, description=f"Ranking with {self.outcome.name}")
        candidates = self._scorer.ranking_task.candidates
        found = self.pipeline.rank(
            self._prompts, candidates, self._ranking, bar if show_progress else iter
        )
        scoring, *others = found[0]
        self.outcome.measures |= self._scorer.score_ranking([each[scoring] for each in found])
        for name in others:
            measures = self._scorer.score_ranking([each[name] for each in found])
            self.outcome.measures[f"mrr_{name}"] = measures["mrr"]
        self.settings |= {
            "scoring": scoring,
            "precision": resolve(self.model.precision, self.model.device),
            **_non_default(self._ranking, Ranking(), {"scoring"}),
        }

    def write(self) -> None:
        options, scorer = self._options, self._scorer
        answers = self.pipeline.write(self._prompts, partial(progress, description="Writing"))
        # Retrieval may find nothing, which counts as an empty comment.
        texts = [[each.text for each in row] or [""] for row in answers]
        scorer.score_comments(self.outcome, texts, [[x.retrieved for x in row] for row in answers])
        if (names := self.model.sentiments) and not options.search:
            asked = [[names.index(each.sentiment) for each in row] or [0] for row in answers]
            scorer.score_control(self.outcome, asked, names)
            if (
                scorer.labeller
                and scorer.labeller.name in self._choosers
                and options.oversample > 1
            ):
                self.settings["chosen_by"] = scorer.labeller.name
            if self._same_classes:
                true = np.array([case.sentiment for case in scorer.cases])
                f1 = macro_f1(true, self._predicted_classes(), len(names))
                self.outcome.measures["predictor_f1"] = f1
        steps = {
            self.pipeline.writer.describe(options): options.source != RETRIEVED,
            "MMI": options.mmi_model,
            "retrieval": options.source != WRITTEN,
            "chosen": options.oversample > 1,
            "nearest real comment": options.search,
        }
        self.outcome.decoding = self.settings["decoding"] = " + ".join(filter(steps.get, steps))
        plain = Options(oversample=1, source=WRITTEN)
        self.settings |= _non_default(options, plain, {"n", "mmi_model", "search"})

    def measure_likelihood(self) -> None:
        """Measure what the model gains from its inputs and, if it writes, its likelihood."""
        model, seed = self.model, self._scorer.seed
        encode = model.task.profile.vocabulary.encode
        examples = [
            replace(
                prompt.example,
                comment=model.task.candidate(encode(case.references[0])),
                group=case.group,
            )
            for prompt, case in zip(self._prompts, self._scorer.cases, strict=True)
        ]
        gains = input_gains(model.network, examples, model.task.dimensions, seed)
        self.outcome.measures |= {name: gain.measure() for name, gain in gains.items()}
        # A posterior that takes a sentiment needs each comment's class.
        if model.network.writes and (self._same_classes or not model.sentiments):
            self.outcome.measures |= _likelihood(model, examples, seed)

    @cached_property
    def _prompts(self) -> list[Prompt]:
        return list(map(self._prompt, self._scorer.cases))

    def _prompt(self, case: Case) -> Prompt:
        # Another model of the table may have made the case's context longer.
        context = case.without(self._without).latest(max(RECENT, self.pipeline.reach))
        prompt = self.model.prompt(context, self._options)
        sentiment = case.sentiment if self._same_classes else None
        return replace(prompt, example=replace(prompt.example, sentiment=sentiment))

    def _predicted_classes(self) -> list[int]:
        starts = range(0, len(self._prompts), _BATCH_SIZE)
        batches = (self.model.forecast(self._prompts[at : at + _BATCH_SIZE]) for at in starts)
        return [int(np.argmax(each.sentiments or ())) for batch in batches for each in batch]


def check_data(task: Any, model: Path, split: Split) -> None:
    """Refuse data that the model cannot read."""
    trained, data = task.profile, split.profile
    if trained.task != data.task:
        raise InputError(model, f"is for {trained.task}, and the data for {data.task}")
    if task.dimensions.frames and data.has_other_encoder(trained):
        is_bare = str(model).startswith(UNTRAINED)
        flag = f"--frame-encoder {trained.frame_encoder}" if is_bare else "--like MODEL"
        raise InputError(model, f"was trained with another frame encoder; prepare with {flag}")


class _StoredTokens(Vocabulary):
    """This vocabulary reuses the data's token ids, as a benchmark's tokenizer cannot be rerun."""

    def __init__(self, vocabulary: Vocabulary, split: Split) -> None:
        super().__init__(vocabulary.tokenizer, vocabulary.counts)
        self._stored = split.tokens

    def encode(self, text: str) -> list[int]:
        return self._stored[text].tolist() if text in self._stored else super().encode(text)


def _non_default(options: Any, defaults: Any, besides: set[str]) -> Mapping[str, Any]:
    changed = dict(vars(options).items() - vars(defaults).items())
    return {name: changed[name] for name in sorted(changed.keys() - besides - {"seed"})}


@torch.no_grad()
def _likelihood(model: LoadedModel, examples: Sequence[Example], seed: int) -> dict[str, Measure]:
    """Measure each example's comment. The perplexity marginalizes out latents and sentiment."""
    comments = [np.asarray(example.comment) for example in examples]
    lengths = list(map(len, comments))
    if not model.network.has_latents:
        ranker = model.ranker(Ranking(SUM, rank_sentiment=MIXED))
        words = [[comment[comment != model.task.dimensions.eos]] for comment in comments]
        totals = ranker.scores(examples, words)[SUM]
        return {"perplexity": perplexity_of(-np.concatenate(totals), lengths)}

    figures: dict[str, list[float]] = defaultdict(list)
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        for start in progress(range(0, len(examples), _BATCH_SIZE), "Weighing latents"):
            chunk = examples[start : start + _BATCH_SIZE]
            batch = model.batch(chunk)
            for key, values in _batch_figures(model.network, batch).items():
                figures[key] += values.tolist()
    nats = figures.pop("nats")
    measures = {key: mean_of(values) for key, values in figures.items()}
    return measures | {"perplexity": perplexity_of(nats, lengths)}


def _batch_figures(model: Any, batch: Batch) -> dict[str, Tensor]:
    outputs = [model(batch) for _ in range(IMPORTANCE_SAMPLES)]
    weights = torch.stack([_log_weight(output, batch) for output in outputs])
    figures = {"nats": np.log(IMPORTANCE_SAMPLES) - weights.logsumexp(0)}
    if model.takes_sentiment and batch.sentiment is not None:
        predicted = model.predict_sentiment(model.encode(batch))
        figures["nats"] += F.cross_entropy(predicted, batch.sentiment, reduction="none")
    for name, latent in outputs[0].latents.items():
        figures[name] = by_comment(latent.kl(), batch, latent.per_token)
        units = latent.active_units().expand(len(batch.context))
        figures["active_units" + name.removeprefix("kl")] = units
    if levels := [figures[name] for name in outputs[0].latents]:
        figures["kl"] = torch.stack(levels).sum(0)
    return figures


def _log_weight(output: ModelOutput, batch: Batch) -> Tensor:
    """Return log p(comment, latents | context, sentiment) - log q(latents), for one draw of q."""
    assert output.words is not None
    latents = output.latents.values()
    ratios = (by_comment(each.log_ratio(), batch, each.per_token) for each in latents)
    return sum(ratios, -by_comment(token_nll(output.words), batch))
