"""A model taking an exam."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import torch

import kibitz
from kibitz.corpus.threads import ended
from kibitz.errors import InputError, KibitzError
from kibitz.evaluation.entry import RANKING, WRITING, Entry
from kibitz.evaluation.judge import Judge
from kibitz.evaluation.latents import latent_measures
from kibitz.evaluation.report import Outcome
from kibitz.evaluation.splits import Case, Split
from kibitz.inference.commenter import Commenter
from kibitz.inference.ranker import PMI, Ranking
from kibitz.inference.retrieval import CommentSearch
from kibitz.inference.suggestion import Options, Prompt
from kibitz.metrics import macro_f1
from kibitz.progress import progress
from kibitz.text import Vocabulary
from kibitz.training.dataset import batch_in_order
from kibitz.training.gain import input_gains
from kibitz.training.precision import resolve

_AT_ONCE = 128


class Examinee:
    def __init__(self, entry: Entry, seed: int, writer: Any = None) -> None:
        """A model that is already in memory comes as `writer`; otherwise the entry's is loaded."""
        self.outcome, self._entry, self._seed = Outcome(entry.name), entry, seed
        precision = entry.options.get("precision", "auto")
        self.writer: Any = writer or kibitz.load(entry.path, precision=precision)
        self.writes = getattr(self.writer.model, "writes", True)
        self.settings: dict[str, Any] = {}  # for the signature
        self._ranking = Ranking(**entry.only(RANKING), seed=seed)
        if self._ranking.scoring == PMI and not self.writer.task.cfg.context_dropout:
            self.settings["pmi"] = "untrained"

    @property
    def reach(self) -> int:
        return getattr(self.writer.task.cfg, "context_comments", 0)

    def sit(self, judge: Judge, count: int) -> None:
        """Refuse what cannot work, before any work. `count` comments are written for a case."""
        self._judge, split, task = judge, judge.exam.split, self.writer.task
        ours, theirs = task.profile, split.profile
        if ours.task != theirs.task:
            raise InputError(
                self._entry.path, f"is for {ours.task}, and the data for {theirs.task}"
            )
        if task.dimensions.frames and theirs.frame_dim not in (0, ours.frame_dim):
            raise InputError(self._entry.path, "was trained with another frame encoder")
        if ours.vocabulary.symbols == theirs.vocabulary.symbols:
            task.profile = replace(ours, vocabulary=_AsStored(ours.vocabulary, split))
        self._same_classes = ours.sentiments == theirs.sentiments

        options: dict[str, Any] = {"oversample": 1, "n": count} | self._entry.only(WRITING)
        if classes := len(self.writer.sentiments):
            options.setdefault("sentiment", "mixed" if count % classes else "all")
            if str(options["sentiment"]).lower() == "all":
                if count % classes:
                    raise KibitzError(f"with sentiment=all, -n must be a multiple of {classes}")
                options["n"] = count // classes
        self._options = Options(**options)
        if self.writes:
            self.writer.generator(self._options)
        if self._entry.options.keys() & {"mmi_model", "search"} and split.unit != "post":
            raise KibitzError("mmi_model and search are for models of replies")

    def rank(self, show_progress: bool = True) -> None:
        ranker, encode = (
            self.writer.ranker(self._ranking),
            self.writer.task.profile.vocabulary.encode,
        )
        encode = cache(encode)
        progress_bar = partial(progress, description=f"Ranking with {self.outcome.name}")
        scores = ranker.scores(
            [prompt.example for prompt in self._prompts],
            [list(map(encode, texts)) for texts in self._judge.exam.candidates],
            progress_bar if show_progress else iter,
        )
        self.outcome.measures |= self._judge.ranking(scores.pop(ranker.scoring))
        for scoring, others in scores.items():
            self.outcome.measures[f"mrr_{scoring}"] = self._judge.ranking(others)["mrr"]
        self.settings |= {
            "scoring": ranker.scoring,
            "precision": resolve(self.writer.precision, self.writer.device),
            **_changed(self._ranking, Ranking(seed=self._seed), {"scoring"}),
        }

    def write(self) -> None:
        writer, extra, found = self.writer, self._entry.options, []
        write = writer.write
        if "mmi_model" in extra:
            write = partial(writer.draw, writer.reranker(self._options, extra["mmi_model"]))
        for start in progress(range(0, len(self._prompts), _AT_ONCE), "Writing"):
            found += write(self._prompts[start : start + _AT_ONCE])
        if "search" in extra:
            found = list(map(CommentSearch(extra["search"]).replace, found))
        self._judge.writing(self.outcome, [[each.text for each in row] for row in found])
        if (names := writer.sentiments) and "search" not in extra:
            asked = [[names.index(each.sentiment) for each in row] for row in found]
            self._judge.control(self.outcome, asked, names)
            if self._same_classes:
                true = np.array([case.sentiment for case in self._judge.exam.cases])
                f1 = macro_f1(true, self._predicted_classes(), len(names))
                self.outcome.measures["predictor_f1"] = f1
        self.settings |= _changed(self._options, Options(oversample=1), {"n"})
        self.settings |= {name: "yes" for name in ("mmi_model", "search") if name in extra}

    def weigh_latents(self) -> None:
        """Measure what the model gains from its inputs and, if it writes, its likelihood."""
        task = self.writer.task
        encode, limit = task.profile.vocabulary.encode, task.cfg.max_comment_tokens
        examples = [
            replace(
                prompt.example, comment=ended(encode(case.references[0]), limit), group=case.group
            )
            for prompt, case in zip(self._prompts, self._judge.exam.cases, strict=True)
        ]
        gains = input_gains(self.writer.model, examples, task.dimensions, self._seed)
        self.outcome.measures |= {name: gain.measure() for name, gain in gains.items()}
        # A posterior that takes a sentiment needs each comment's class.
        if self.writes and (self._same_classes or not self.writer.sentiments):
            self.outcome.measures |= latent_measures(self.writer, examples, self._seed)

    @cached_property
    def _prompts(self) -> list[Prompt]:
        return list(map(self._prompt, self._judge.exam.cases))

    def _prompt(self, case: Case) -> Prompt:
        writer, frames = self.writer, case.frames
        if not (slots := writer.task.dimensions.frames) or frames is None or not len(frames):
            frames = None
        if isinstance(writer, Commenter):
            prompt = writer.prompt(case.context, frames, ages=case.ages, second=case.second)
        else:
            prompt = writer.prompt(case.context[0], None if frames is None else frames[:slots])
        sentiment = case.sentiment if self._same_classes else None
        return replace(
            prompt,
            example=replace(prompt.example, sentiment=sentiment),
            options=replace(self._options, seed=self._seed),
        )

    @torch.no_grad()
    def _predicted_classes(self) -> list[int]:
        model, classes = self.writer.model, []
        for start in range(0, len(self._prompts), _AT_ONCE):
            examples = [prompt.example for prompt in self._prompts[start : start + _AT_ONCE]]
            batch = batch_in_order(examples, self.writer.task.dimensions, self.writer.device)
            classes += model.predict_sentiment(model.encode(batch)).argmax(-1).tolist()
        return classes


class _AsStored(Vocabulary):
    """Splits a text of the data as the data does, which a benchmark's tokenizer cannot redo."""

    def __init__(self, vocabulary: Vocabulary, split: Split) -> None:
        super().__init__(vocabulary.tokenizer, vocabulary.counts)
        self._stored = split.tokens

    def encode(self, text: str) -> list[int]:
        return self._stored[text].tolist() if text in self._stored else super().encode(text)


def _changed(options: Any, defaults: Any, besides: set[str]) -> Mapping[str, Any]:
    changed = dict(vars(options).items() - vars(defaults).items())
    return {name: changed[name] for name in sorted(changed.keys() - besides)}
