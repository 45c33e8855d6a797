"""This module fits a reranker, by setting true training comments against what goes wrong."""

import logging
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

from kibitz.core.precision import default_device
from kibitz.decoding.options import Options, Ranking
from kibitz.errors import InputError
from kibitz.evaluation.model_evaluator import check_data
from kibitz.evaluation.splits import Case, Split, open_split
from kibitz.evaluation.splits.base import COMMENTS, MAX_TRUE, SPEECH
from kibitz.evaluation.splits.videos import DECOY_GAP
from kibitz.pipeline.model import LoadedModel
from kibitz.pipeline.reranker.features import REACH, features, model_features
from kibitz.pipeline.reranker.network import (
    BROKEN,
    CLASSES,
    OTHER_MOMENT,
    OTHER_VIDEO,
    TRUE,
    Reranker,
)
from kibitz.pipeline.reranker.phrases import PhraseCounts
from kibitz.progress import progress
from kibitz.storage.additions import read_to_extend, store_reranker
from kibitz.storage.checkpoints import build_saved
from kibitz.text import Tokenizer

logger = logging.getLogger(__name__)

_HELD_OUT = 0.25  # the share of videos that give moments; phrases are counted in the others
_DECOYS, _FOREIGN = 14, 3  # for each moment, comments of other moments and of other videos
_UNITS, _NETWORKS, _UPDATES, _BATCH_SIZE = 48, 4, 3000, 256
# With speech, the moments take turns to lose these inputs, so that one reranker serves every case.
_LEFT_OUT = ((), (COMMENTS,), (), (COMMENTS,), (SPEECH,))


@dataclass(frozen=True)
class TrainingSet:
    """A TrainingSet holds the candidates that a reranker learns from."""

    counts: PhraseCounts
    rows: np.ndarray  # [candidates, features]
    classes: np.ndarray
    # So many leading features come from a model that was trained on these very comments. They
    # look more telling here than they are on a new video.
    leaking_features: int


def fit_reranker(data: Path, checkpoint: Path, moments: int, seed: int) -> None:
    """Fit a reranker for the model on so many training moments or posts, and store it there."""
    saved, split = read_to_extend(checkpoint, data), open_split(data, "train", REACH)
    task, network = build_saved(saved, checkpoint)
    check_data(task, checkpoint, split)
    model = LoadedModel(task, network.to(default_device()))
    taught = training_set(model, split, moments, np.random.default_rng(seed))
    store_reranker(checkpoint, fitted(taught, seed).arrays(), saved)
    logger.info(
        "fitted a reranker on %d candidates, and stored it in %s", len(taught.rows), checkpoint
    )


def training_set(
    model: LoadedModel, split: Split, moments: int, rng: np.random.Generator
) -> TrainingSet:
    """Count the phrases, and compute the features and the class of each candidate.

    The counts leave out the videos of the candidates, as they will leave out a user's video.
    """
    videos = rng.permutation(np.unique(split.groups))
    if len(videos) < 2:
        raise InputError(split.folder, "needs two training videos or posts to fit a reranker")
    held_out, counted = np.split(videos, [max(1, round(_HELD_OUT * len(videos)))])
    order = split.groups.argsort(kind="stable")
    by_video = np.split(split.rows[order], np.flatnonzero(np.diff(split.groups[order])) + 1)
    is_counted = np.isin(np.sort(videos), counted)
    counted_rows = [rows for rows, wanted in zip(by_video, is_counted, strict=True) if wanted]
    counts = PhraseCounts.of(map(split.plain_texts, progress(counted_rows, "Counting phrases")))

    chosen = rng.permutation(np.flatnonzero(np.isin(split.case_groups, held_out)))[:moments]
    cases = [split[index] for index in chosen.tolist()]
    foreign = np.flatnonzero(np.isin(split.groups, held_out if len(held_out) > 1 else counted))
    tokenizer = model.task.profile.vocabulary.tokenizer
    labelled = [_candidates(split, case, foreign, tokenizer, rng) for case in cases]
    classes = np.array([each for own in labelled for each in own.values()])
    if len(np.unique(classes)) < len(CLASSES):
        raise InputError(
            split.folder,
            "cannot teach a reranker, which needs different comments of several tokens each, "
            f"from several posts or from videos well over {DECOY_GAP} seconds long",
        )

    if reads_speech := model.task.dimensions.speech:
        cases = [case.without(_LEFT_OUT[at % len(_LEFT_OUT)]) for at, case in enumerate(cases)]
    prompts, texts = [model.prompt(case, Options()) for case in cases], list(map(list, labelled))
    scores = model.scores(prompts, texts, Ranking(), lambda steps: progress(steps, "Scoring"))
    rows = [
        features(counts, prompt.context, own, own_scores, reads_speech)
        for prompt, own, own_scores in zip(prompts, texts, scores, strict=True)
    ]
    # A pretrained model knows most from elsewhere.
    leaking = 0 if model.network.is_pretrained else len(model_features(scores[0]))
    return TrainingSet(counts, np.concatenate(rows), classes, leaking)


def fitted(taught: TrainingSet, seed: int) -> Reranker:
    """Fit a few networks, and join them into one that gives the mean of their logits.

    Every second network does without the leaking features.
    """
    rows = taught.rows
    scaler = StandardScaler().fit(rows)
    scale = np.maximum(scaler.scale_, 0.01)  # a feature that hardly varies here may vary later
    epochs = int(np.clip(_UPDATES * _BATCH_SIZE / len(rows), 5, 50))
    networks = [
        MLPClassifier(
            (_UNITS,),
            alpha=0.1,
            batch_size=min(_BATCH_SIZE, len(rows)),
            max_iter=epochs,
            random_state=seed + turn,
        )
        for turn in range(_NETWORKS)
    ]
    scaled, first_layers = (rows - scaler.mean_) / scale, []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # stopping early is meant
        for turn, network in enumerate(networks):
            unread = taught.leaking_features * (turn % 2)
            network.fit(scaled[:, unread:], taught.classes)
            first_layers.append(np.pad(network.coefs_[0], [(unread, 0), (0, 0)]))
    hidden = np.hstack(first_layers) / scale[:, None]
    return Reranker(
        taught.counts,
        hidden,
        np.hstack([each.intercepts_[0] for each in networks]) - scaler.mean_ @ hidden,
        np.vstack([each.coefs_[1] for each in networks]) / _NETWORKS,
        np.mean([each.intercepts_[1] for each in networks], 0),
    )


def _candidates(
    split: Split, case: Case, foreign: np.ndarray, tokenizer: Tokenizer, rng: np.random.Generator
) -> dict[str, int]:
    """Return true and wrong comments for a case, each with its class."""

    def drawn(rows: np.ndarray, count: int) -> list[str]:
        return split.different(rng.choice(rows, 5 * count) if len(rows) else (), count)

    true = case.references[:MAX_TRUE]
    others = drawn(
        split.later_rows(case) if split.has_timeline else split.decoy_rows(case), _DECOYS
    )
    places = rng.choice(foreign, 100)  # in the split's rows
    strangers = drawn(split.rows[places[split.groups[places] != case.group]], _FOREIGN)
    broken = _broken(true, [*case.texts[-10:], *true], strangers or true, tokenizer, rng)
    wrong = dict.fromkeys(broken, BROKEN) | dict.fromkeys(strangers, OTHER_VIDEO)
    wrong |= dict.fromkeys(others, OTHER_MOMENT)
    return {k: v for k, v in wrong.items() if k not in case.references} | dict.fromkeys(true, TRUE)


def _broken(
    true: Sequence[str],
    nearby: Sequence[str],
    strangers: Sequence[str],
    tokenizer: Tokenizer,
    rng: np.random.Generator,
) -> list[str]:
    """Return a cut-off, two splices, and a stock opening that is glued to a fragment."""

    def cut(texts: Sequence[str]) -> tuple[list[str], list[str]]:
        tokens = tokenizer.encode(texts[int(rng.integers(len(texts)))])
        at = rng.integers(1, max(len(tokens), 2))
        return tokens[:at], tokens[at:]

    (start, end), opening = cut(true), cut(strangers)[0][:1]
    ending = cut(nearby)[1]
    made = [start] * bool(end) + [cut(nearby)[0] + end] * bool(end)
    made += [cut(strangers)[0] + ending, opening + ending] * bool(ending)
    return [text for text in map(tokenizer.decode, made) if text and text not in nearby]
