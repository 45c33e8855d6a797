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

import kibitz
from kibitz.core import Batch, Latent, ModelOutput
from kibitz.core.collation import batch_in_order
from kibitz.core.precision import resolve
from kibitz.core.word_loss import token_nll
from kibitz.corpus.examples import Example
from kibitz.decoding.options import WRITTEN, Options
from kibitz.errors import InputError, KibitzError
from kibitz.evaluation.entry import RANKING_OPTIONS, WRITING_OPTIONS, Entry
from kibitz.evaluation.gain import input_gains
from kibitz.evaluation.report import Outcome
from kibitz.evaluation.scorer import Scorer
from kibitz.evaluation.splits import RECENT, Case, Split
from kibitz.evaluation.splits.base import SPEECH
from kibitz.inference.commenter import Commenter
from kibitz.inference.ranker import PMI, RERANKER, SUM, Ranking
from kibitz.inference.rerank_features import REACH
from kibitz.inference.retrieval import CommentSearch
from kibitz.inference.suggestion import Prompt
from kibitz.inference.writer import Writer
from kibitz.metrics import Measure, macro_f1, mean_of, perplexity_of
from kibitz.progress import progress
from kibitz.text import Vocabulary

IMPORTANCE_SAMPLES = 10
_BATCH_SIZE = 128


class ModelEvaluator:
    """This collects one model's measures in `outcome`. Call `validate` before other methods."""

    def __init__(self, entry: Entry, seed: int, writer: Any = None, replies: bool = False) -> None:
        """Load the entry's model, unless one that is already in memory is given as `writer`."""
        self.outcome, self._entry, self._seed = Outcome(entry.name), entry, seed
        precision = entry.options.get("precision", "auto")
        self.writer: Any = writer or kibitz.load(entry.path, precision=precision, replies=replies)
        self.writes = getattr(self.writer.model, "writes", True)
        self.settings: dict[str, Any] = {}  # for the signature
        self._ranking = Ranking(**entry.select_options(RANKING_OPTIONS), seed=seed)
        if self._ranking.scoring == PMI and not self.writer.task.cfg.context_dropout:
            self.settings["pmi"] = "untrained"

    def validate(self, scorer: Scorer, count: int) -> None:
        """Refuse a model or options that do not fit the data. `count` is the comments per case."""
        self._scorer, split, task = scorer, scorer.ranking_task.split, self.writer.task
        trained, data = task.profile, split.profile
        check_data(task, self._entry.path, split)
        if trained.vocabulary.symbols == data.vocabulary.symbols:
            task.profile = replace(trained, vocabulary=_StoredTokens(trained.vocabulary, split))
        if data.has_speech and not task.dimensions.speech:
            self.settings["speech"] = "untrained"
        if without := self._entry.options.get("without"):
            self.settings["without"] = "+".join(without)
        self._same_classes = trained.sentiments == data.sentiments

        options: dict[str, Any] = {"n": count}
        if not (self.writer.learned_reranker or self.writer.labeller):
            options["oversample"] = 1
        if self._entry.options.keys() & {"mmi_model", "search"}:
            options["source"] = WRITTEN
        options |= self._entry.select_options(WRITING_OPTIONS)
        if classes := len(self.writer.sentiments):
            options.setdefault("sentiment", "mixed" if count % classes else "all")
            if str(options["sentiment"]).lower() == "all":
                if count % classes:
                    raise KibitzError(f"with sentiment=all, -n must be a multiple of {classes}")
                options["n"] = count // classes
        self._options = Options(**options)
        if self.writes:
            self.writer.check_options(self._options)
        if self._ranking.scoring == RERANKER and not self.writer.learned_reranker:
            raise InputError(self._entry.path, "has no reranker; `kibitz fit-reranker` adds one")
        if self._entry.options.keys() & {"mmi_model", "search"} and split.unit != "post":
            raise KibitzError("mmi_model and search are for models of replies")

    def rank(self, show_progress: bool = True) -> None:
        progress_bar = partial(progress, description=f"Ranking with {self.outcome.name}")
        (scoring, scores), *others = self.writer.scores(
            self._prompts,
            self._scorer.ranking_task.candidates,
            self._ranking,
            progress_bar if show_progress else iter,
        ).items()
        self.outcome.measures |= self._scorer.score_ranking(scores)
        for name, own in others:
            self.outcome.measures[f"mrr_{name}"] = self._scorer.score_ranking(own)["mrr"]
        self.settings |= {
            "scoring": scoring,
            "precision": resolve(self.writer.precision, self.writer.device),
            **_non_default(self._ranking, Ranking(seed=self._seed), {"scoring"}),
        }

    def write(self) -> None:
        writer, extra, suggestions = self.writer, self._entry.options, []
        write = writer.write
        if "mmi_model" in extra:
            write = partial(writer.draw, writer.reranker(self._options, extra["mmi_model"]))
        for start in progress(range(0, len(self._prompts), _BATCH_SIZE), "Writing"):
            suggestions += write(self._prompts[start : start + _BATCH_SIZE])
        if "search" in extra:
            suggestions = list(map(CommentSearch(extra["search"]).replace, suggestions))
        # Retrieval may find nothing, which counts as an empty comment.
        texts = [[each.text for each in row] or [""] for row in suggestions]
        self._scorer.score_comments(self.outcome, texts)
        if (names := writer.sentiments) and "search" not in extra:
            asked = [[names.index(each.sentiment) for each in row] or [0] for row in suggestions]
            self._scorer.score_control(self.outcome, asked, names)
            chooser, judge = writer.labeller, self._scorer.labeller
            if chooser and judge and chooser.name == judge.name and self._options.oversample > 1:
                self.settings["chosen_by"] = judge.name
            if self._same_classes:
                true = np.array([case.sentiment for case in self._scorer.cases])
                f1 = macro_f1(true, self._predicted_classes(), len(names))
                self.outcome.measures["predictor_f1"] = f1
        self.outcome.decoding = self.settings["decoding"] = self._decoding()
        self.settings |= _non_default(self._options, Options(oversample=1), {"n"})
        if (source := writer.source_for(self._options)) != WRITTEN:
            self.settings["source"] = source
        self.settings |= {name: "yes" for name in ("mmi_model", "search") if name in extra}

    def _decoding(self) -> str:
        options, extra = self._options, self._entry.options
        source = self.writer.source_for(options)
        steps = {
            self.writer.describe_decoding(options): source != "retrieved",
            "MMI": "mmi_model" in extra,
            "retrieval": source != WRITTEN,
            "chosen": options.oversample > 1 and "mmi_model" not in extra,
            "nearest real comment": "search" in extra,
        }
        return " + ".join(step for step, is_taken in steps.items() if is_taken)

    def measure_likelihood(self) -> None:
        """Measure what the model gains from its inputs and, if it writes, its likelihood."""
        task = self.writer.task
        encode = task.profile.vocabulary.encode
        examples = [
            replace(
                prompt.example,
                comment=task.candidate(encode(case.references[0])),
                group=case.group,
            )
            for prompt, case in zip(self._prompts, self._scorer.cases, strict=True)
        ]
        gains = input_gains(self.writer.model, examples, task.dimensions, self._seed)
        self.outcome.measures |= {name: gain.measure() for name, gain in gains.items()}
        # A posterior that takes a sentiment needs each comment's class.
        if self.writes and (self._same_classes or not self.writer.sentiments):
            self.outcome.measures |= _likelihood(self.writer, examples, self._seed)

    @cached_property
    def _prompts(self) -> list[Prompt]:
        return list(map(self._prompt, self._scorer.cases))

    def _prompt(self, case: Case) -> Prompt:
        prompt = case_prompt(self.writer, case.without(self._entry.options.get("without", ())))
        sentiment = case.sentiment if self._same_classes else None
        return replace(
            prompt,
            example=replace(prompt.example, sentiment=sentiment),
            options=replace(self._options, seed=self._seed),
        )

    @torch.no_grad()
    def _predicted_classes(self) -> list[int]:
        model, classes = self.writer.model, []
        for start in range(0, len(self._prompts), _BATCH_SIZE):
            examples = [prompt.example for prompt in self._prompts[start : start + _BATCH_SIZE]]
            batch = batch_in_order(examples, self.writer.task.dimensions, self.writer.device)
            classes += model.predict_sentiment(model.encode(batch)).argmax(-1).tolist()
        return classes


def check_data(task: Any, model: Path, split: Split) -> None:
    """Refuse data that the model cannot read."""
    trained, data = task.profile, split.profile
    if trained.task != data.task:
        raise InputError(model, f"is for {trained.task}, and the data for {data.task}")
    if task.dimensions.frames and data.has_other_encoder(trained):
        raise InputError(model, "was trained with another frame encoder; prepare with --like MODEL")


def case_prompt(writer: Any, case: Case, for_reranker: bool = False) -> Prompt:
    """Return the writer's input. A reranker reads further back, also while it is being fitted."""
    frames = case.frames
    if not (max_frames := writer.task.dimensions.frames) or frames is None or not len(frames):
        frames = None
    if isinstance(writer, Commenter):
        # Another model of the table may have made the case's context longer.
        is_reranked = for_reranker or writer.learned_reranker
        reach = max(REACH if is_reranked else RECENT, writer.task.window.comments)
        ages = None if case.ages is None else case.ages[-reach:]
        heard = case if writer.reads_speech else case.without([SPEECH])
        return writer.prompt(
            case.context[-reach:],
            frames,
            ages=ages,
            second=case.second,
            speech=heard.speech,
            speech_ages=heard.speech_ages,
        )
    return writer.prompt(case.context[0], None if frames is None else frames[:max_frames])


class _StoredTokens(Vocabulary):
    """This vocabulary reuses the data's token ids, as a benchmark's tokenizer cannot be rerun."""

    def __init__(self, vocabulary: Vocabulary, split: Split) -> None:
        super().__init__(vocabulary.tokenizer, vocabulary.counts)
        self._stored = split.tokens

    def encode(self, text: str) -> list[int]:
        return self._stored[text].tolist() if text in self._stored else super().encode(text)


def _non_default(options: Any, defaults: Any, besides: set[str]) -> Mapping[str, Any]:
    changed = dict(vars(options).items() - vars(defaults).items())
    return {name: changed[name] for name in sorted(changed.keys() - besides)}


@torch.no_grad()
def _likelihood(writer: Writer, examples: Sequence[Example], seed: int) -> dict[str, Measure]:
    """Measure each example's comment. The perplexity marginalizes out latents and sentiment."""
    comments = [np.asarray(example.comment) for example in examples]
    lengths = list(map(len, comments))
    if not writer.model.has_latents:
        ranker = writer.ranker(Ranking(SUM, rank_sentiment="mixed"))
        words = [[comment[comment != writer.task.dimensions.eos]] for comment in comments]
        totals = ranker.scores(examples, words)[SUM]
        return {"perplexity": perplexity_of(-np.concatenate(totals), lengths)}

    figures: dict[str, list[float]] = defaultdict(list)
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        for start in progress(range(0, len(examples), _BATCH_SIZE), "Weighing latents"):
            chunk = examples[start : start + _BATCH_SIZE]
            batch = batch_in_order(chunk, writer.task.dimensions, writer.device)
            for key, values in _batch_figures(writer.model, batch).items():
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
        figures[name] = _sum_per_comment(latent.kl(), latent, batch)
        units = latent.active_units().expand(len(batch.context))
        figures["active_units" + name.removeprefix("kl")] = units
    if levels := [figures[name] for name in outputs[0].latents]:
        figures["kl"] = torch.stack(levels).sum(0)
    return figures


def _log_weight(output: ModelOutput, batch: Batch) -> Tensor:
    """Return log p(comment, latents | context, sentiment) - log q(latents), for one draw of q."""
    assert output.words is not None
    packing = batch.packing()
    first_pass = token_nll(output.words)[: len(packing.rows)]
    weight = -packing.unpack(first_pass[:, None]).sum((1, 2))
    for latent in output.latents.values():
        weight += _sum_per_comment(latent.log_ratio(), latent, batch)
    return weight


def _sum_per_comment(values: Tensor, latent: Latent, batch: Batch) -> Tensor:
    return batch.packing().unpack(values[:, None]).sum((1, 2)) if latent.per_token else values
