"""This module runs a whole evaluation: the models and the trivial baselines on the same cases."""

import gc
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

import kibitz
from kibitz.core.precision import AUTO
from kibitz.corpus.profile import read_meta
from kibitz.errors import KibitzError
from kibitz.evaluation import baselines
from kibitz.evaluation.baselines import BASELINES
from kibitz.evaluation.candidates import (
    CANDIDATES,
    LATER,
    LIVEBOT,
    PROTOCOLS,
    SAME_VIDEO,
    RankingTask,
    build_ranking_task,
)
from kibitz.evaluation.entry import Entry, ModelSummary, check_seeds, group_by_name, merge_seeds
from kibitz.evaluation.model_evaluator import ModelEvaluator
from kibitz.evaluation.report import Outcome, Report, signature
from kibitz.evaluation.scorer import Scorer
from kibitz.evaluation.splits import RECENT, Split, open_split
from kibitz.evaluation.splits.base import INPUTS
from kibitz.evaluation.splits.videos import DECOY_GAP
from kibitz.metrics import TOKENIZATION, WordVectors, fit_vectors, read_vectors
from kibitz.metrics.embedding import MAX_TEXTS
from kibitz.metrics.measure import FEW_GROUPS, RESAMPLES
from kibitz.metrics.overlap import ROUGE_VARIANT
from kibitz.pipeline import Pipeline
from kibitz.sentiment import Labeller, load_labeller, stored_spec

RANKING, WRITING, LATENTS = PARTS = ("ranking", "writing", "latents")
_REPLIES = 5  # written for a post by default


@dataclass(frozen=True)
class Protocol:
    """A Protocol holds the settings that all rows share. They are flags of `kibitz evaluate`."""

    split: str = "test"
    limit: int = 2000
    candidates: str = LATER
    parts: Sequence[str] = PARTS
    count: int | None = None  # comments written for a case
    labeller: str | None = None
    vectors: Path | None = None
    seed: int = 1
    without: Sequence[str] = ()  # inputs that no row is given


def evaluate(
    data: Path, entries: Sequence[Entry], baseline: str | None, protocol: Protocol
) -> Report:
    """Return a table with a row for each name; entries that share a name are its seeds.

    The rows are tested against `baseline` if one is named, or else against the first model.
    One model is in memory at a time, so each is loaded twice: to check it, and to measure it.
    """
    _check_arguments(entries, baseline, protocol)
    seed, parts = protocol.seed, set(protocol.parts)
    rows = group_by_name(entries)
    split = open_split(data, protocol.split)
    _check_left_out(split, protocol.without, entries)
    count = protocol.count or (
        len(split.profile.sentiments) if split.unit == "moment" else _REPLIES
    )
    no_cases = Scorer(RankingTask(split), seed)  # every model is checked before any is measured
    summaries = [ModelSummary.of(each, _load(each, no_cases, count).pipeline) for each in entries]
    check_seeds(summaries)
    if (history := max((each.context_comments for each in summaries), default=0)) > RECENT:
        split = open_split(data, protocol.split, history)
    task, notes = _build_task(split, protocol)
    task.cases = [case.without(protocol.without) for case in task.cases]
    scorer = Scorer(task, seed)
    if WRITING in parts:
        scorer.labeller = _choose_labeller(data, protocol.labeller, notes)
        scorer.vectors = _choose_vectors(split, protocol.vectors)

    trivial = {name: Outcome(name) for name in sorted(BASELINES, key=lambda n: n != baseline)}
    if task.candidates:
        baselines.rank(scorer, trivial)
    if WRITING in parts:
        baselines.write(scorer, trivial, count)
        trivial["real comments"] = baselines.measure_real_comments(scorer, count)
    models, row_settings = [], {}
    for name, seeds in rows.items():
        outcomes, used = zip(*(_measure(each, scorer, count, parts) for each in seeds), strict=True)
        models.append(merge_seeds(outcomes))
        row_settings[name] = used[0] | ({"seeds": len(seeds)} if len(seeds) > 1 else {})

    anchor = trivial[baseline] if baseline else models[0]
    settings = {
        "split": protocol.split,
        f"{split.unit}s": len(task.cases),
        "cases": _fingerprint(task),
        "candidates": task.protocol,
        "without": "+".join(protocol.without) or None,
        "context": "the file's" if not split.profile.timed and split.unit == "moment" else None,
        "n": count if WRITING in parts else None,
        "moderation": "off" if WRITING in parts else None,
        "tok": TOKENIZATION,
        "rouge": ROUGE_VARIANT if WRITING in parts else None,
        "labeller": scorer.labeller and scorer.labeller.name,
        "vectors": None if scorer.vectors is None else scorer.vectors.name,
        "resamples": RESAMPLES,
        "seed": seed,
        **{
            name: ",".join(f"{key}={value}" for key, value in own.items())
            for name, own in row_settings.items()
        },
    }
    return Report(
        signature(settings),
        [outcome.row(anchor, task.groups, seed) for outcome in models],
        [outcome.row(anchor, task.groups, seed) for outcome in trivial.values()],
        anchor.name,
        split.profile.sentiments,
        [*notes, *_warnings(task, summaries, row_settings), *_seed_notes(models)],
    )


def _check_arguments(entries: Sequence[Entry], baseline: str | None, protocol: Protocol) -> None:
    if not entries and not baseline:
        raise KibitzError("give a model with --path, or a trivial one with --baseline")
    if baseline not in (None, *BASELINES):
        raise KibitzError(f"no baseline {baseline!r}; choose from {', '.join(BASELINES)}")
    if protocol.candidates not in PROTOCOLS:
        raise KibitzError(
            f"--candidates is one of {', '.join(PROTOCOLS)}, not {protocol.candidates!r}"
        )
    if taken := [entry.name for entry in entries if entry.name in BASELINES]:
        raise KibitzError(
            f"two rows are called {taken[0]}, a trivial baseline and a model; "
            "give the model another name with --path NAME=MODEL"
        )
    if unknown := set(protocol.parts) - set(PARTS):
        raise KibitzError(f"no part {min(unknown)!r}; --only takes {', '.join(PARTS)}")


def _check_left_out(split: Split, shared: Sequence[str], entries: Sequence[Entry]) -> None:
    left_out = {*shared, *(name for each in entries for name in each.options.get("without", ()))}
    if unknown := left_out - set(INPUTS):
        raise KibitzError(f"no input {min(unknown)!r}; --without takes {', '.join(INPUTS)}")
    if left_out and split.unit != "moment":
        raise KibitzError("--without leaves out an input of a video, and this data has posts")


def _measure(
    entry: Entry, scorer: Scorer, count: int, parts: set[str]
) -> tuple[Outcome, dict[str, Any]]:
    """Return what one model achieved, and its settings for the signature."""
    evaluator = _load(entry, scorer, count)
    if scorer.ranking_task.candidates:
        evaluator.rank()
    if WRITING in parts and evaluator.model.network.writes:
        evaluator.write()
    if LATENTS in parts:
        evaluator.measure_likelihood()
    return evaluator.outcome, evaluator.settings


def _load(entry: Entry, scorer: Scorer, count: int) -> ModelEvaluator:
    gc.collect()  # a pipeline is in a reference cycle, so only this frees the previous model
    precision, replies = (
        entry.options.get("precision", AUTO),
        scorer.ranking_task.split.unit == "post",
    )
    loaded = kibitz.load(entry.path, precision=precision, replies=replies)
    assert isinstance(loaded.pipeline, Pipeline)  # a path never names the starter or a server
    return ModelEvaluator(entry, loaded.pipeline, scorer, count)


def _build_task(split: Split, protocol: Protocol) -> tuple[RankingTask, list[str]]:
    candidates = protocol.candidates if RANKING in protocol.parts else None
    task, notes = build_ranking_task(split, candidates, protocol.limit, protocol.seed), []
    shortage = f"fewer than {CANDIDATES} different comments to rank"
    if task.protocol == LATER:
        shortage += f" when decoys come from over {DECOY_GAP} seconds later"
    elif candidates == LATER and split.has_timeline and task.cases:
        notes.append(
            f"No moment has enough different comments over {DECOY_GAP} seconds later, so the "
            f"decoys are those of --candidates {SAME_VIDEO}, which a long context can hold."
        )
    if not task.cases:
        notes.append(f"Nothing is ranked: every {split.unit} has {shortage}.")
        if set(protocol.parts) == {RANKING}:
            raise KibitzError(f"every {split.unit} has {shortage}")
        task = build_ranking_task(split, None, protocol.limit, protocol.seed)
    if task.skipped:
        notes.append(f"Skipped {task.skipped:,} {split.unit}s, which have {shortage}.")
    if len(task.cases) + task.skipped < len(split):
        notes.append(f"This is a sample of the {len(split):,} {split.unit}s; --limit 0 takes all.")
    return task, notes


def _warnings(
    task: RankingTask, summaries: list[ModelSummary], row_settings: dict[str, dict[str, Any]]
) -> Iterator[str]:
    if task.protocol == LIVEBOT:
        yield (
            "This protocol leaks: its decoys are training comments and its true comments are not, "
            "so `rarest` does well without reading anything. Prefer the default --candidates."
        )
    if task.split.unit == "moment" and not task.split.profile.timed:
        yield "A benchmark's contexts hold comments from after the moment, as a live one cannot."
    if (groups := len(set(task.groups))) < FEW_GROUPS:
        yield f"With only {groups} videos or posts to resample, the intervals are too narrow."
    if len({each.vocabulary_hash for each in summaries}) > 1:
        yield "The models have different vocabularies, so their perplexities do not compare."
    for name, settings in row_settings.items():
        if "pmi" in settings:
            yield f"{name} was trained without --context-dropout, so its pmi is crude."
        if "chosen_by" in settings:
            yield f"The labeller that judges Control also chose {name}'s comments; try another."
        if "speech" in settings:
            yield f"{name} was trained without speech, so it does not read this data's."


def _seed_notes(models: list[Outcome]) -> Iterator[str]:
    if any(each.by_seed and each.samples for each in models):
        yield "Where a row has several seeds, saved and shown comments come from the first seed."


def _choose_labeller(data: Path, spec: str | None, notes: list[str]) -> Labeller | None:
    """Load `spec`, or else the one that labelled the data, as another would disagree with it."""
    if spec is not None:
        return load_labeller(spec)
    made_with = (read_meta(data) or {}).get("made_with", {})
    if made_with and made_with.get("labeller") is None:
        notes.append("The data came with its own labels; Control is judged by another labeller.")
    try:
        return load_labeller(stored_spec(made_with))
    except KibitzError as error:
        notes.append(f"Control is left out: mend this, or give a --labeller: {error}")
        return None


def _choose_vectors(split: Split, file: Path | None) -> WordVectors | None:
    """Read the vectors in `file`, or else fit them for posts only, as the metrics are SARN's."""
    if file is not None:
        return read_vectors(file)
    if split.unit != "post":
        return None
    rows = np.random.default_rng(0).permutation(split.training_rows)[:MAX_TEXTS]
    return fit_vectors(map(split.text, rows))


def _fingerprint(task: RankingTask) -> str:
    texts = [case.references for case in task.cases], task.candidates
    return sha256(repr(texts).encode()).hexdigest()[:8]
