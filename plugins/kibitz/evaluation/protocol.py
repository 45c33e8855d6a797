"""A whole evaluation: one exam, any number of models, and the trivial baselines."""

import gc
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from kibitz.corpus.profile import read_meta
from kibitz.errors import KibitzError
from kibitz.evaluation.baselines import BASELINES, rank_trivially, viewers, write_trivially
from kibitz.evaluation.candidates import (
    CANDIDATES,
    LATER,
    LIVEBOT,
    PROTOCOLS,
    SAME_VIDEO,
    Exam,
    set_exam,
)
from kibitz.evaluation.entry import Entry, Identity, check_seeds, group_by_name, merge_seeds
from kibitz.evaluation.examinee import Examinee
from kibitz.evaluation.judge import Judge
from kibitz.evaluation.report import Outcome, Report, signature
from kibitz.evaluation.splits import RECENT, Split, open_split
from kibitz.evaluation.splits.videos import FAR
from kibitz.metrics import TOKENIZATION, WordVectors, fit_vectors, read_vectors
from kibitz.metrics.bootstrap import FEW_GROUPS, RESAMPLES
from kibitz.metrics.rouge import ROUGE_VARIANT
from kibitz.metrics.vectors import MAX_TEXTS
from kibitz.sentiment import Labeller, load_labeller

RANKING, WRITING, LATENTS = PARTS = ("ranking", "writing", "latents")
_REPLIES = 5


@dataclass(frozen=True)
class Protocol:
    split: str = "test"
    limit: int = 2000
    candidates: str = LATER
    parts: Sequence[str] = PARTS
    count: int | None = None  # comments written for a case
    labeller: str | None = None
    vectors: Path | None = None
    seed: int = 1


@dataclass(frozen=True)
class _Checked:
    """What a table needs to know of a model that is no longer in memory."""

    identity: Identity
    reach: int  # the comments that it reads
    vocabulary_hash: int


def evaluate(
    data: Path, entries: Sequence[Entry], baseline: str | None, protocol: Protocol
) -> Report:
    """Return a table with a row for each name; entries that share a name are its seeds.

    The rows are tested against `baseline` if one is named, or else against the first model.
    One model is in memory at a time, so each is loaded twice: to check it, and to measure it.
    """
    _check(entries, baseline, protocol)
    seed, parts = protocol.seed, set(protocol.parts)
    rows = group_by_name(entries)
    split = open_split(data, protocol.split)
    count = protocol.count or (
        len(split.profile.sentiments) if split.unit == "moment" else _REPLIES
    )
    checked = [_check_model(entry, Judge(Exam(split), seed), count) for entry in entries]
    check_seeds([each.identity for each in checked])
    if (reach := max((each.reach for each in checked), default=0)) > RECENT:
        split = open_split(data, protocol.split, reach)
    exam, notes = _exam(split, protocol)
    judge = Judge(exam, seed)
    if WRITING in parts:
        judge.labeller = _labeller(data, protocol.labeller, notes)
        judge.vectors = _vectors(split, protocol.vectors)

    trivial = {name: Outcome(name) for name in sorted(BASELINES, key=lambda n: n != baseline)}
    if exam.candidates:
        rank_trivially(judge, trivial)
    if WRITING in parts:
        write_trivially(judge, trivial, count)
        trivial["real comments"] = viewers(judge, count)
    models, row_settings = [], {}
    for name, seeds in rows.items():
        outcomes, used = zip(*(_measure(each, judge, count, parts) for each in seeds), strict=True)
        models.append(merge_seeds(outcomes))
        row_settings[name] = used[0] | ({"seeds": len(seeds)} if len(seeds) > 1 else {})

    anchor = trivial[baseline] if baseline else models[0]
    settings = {
        "split": protocol.split,
        f"{split.unit}s": len(exam.cases),
        "cases": _fingerprint(exam),
        "candidates": exam.protocol,
        "context": "the file's" if not split.profile.timed and split.unit == "moment" else None,
        "n": count if WRITING in parts else None,
        "tok": TOKENIZATION,
        "rouge": ROUGE_VARIANT if WRITING in parts else None,
        "labeller": judge.labeller and judge.labeller.name,
        "vectors": None if judge.vectors is None else judge.vectors.name,
        "resamples": RESAMPLES,
        "seed": seed,
        **{
            name: ",".join(f"{key}={value}" for key, value in own.items())
            for name, own in row_settings.items()
        },
    }
    return Report(
        signature(settings),
        [outcome.row(anchor, exam.groups, seed) for outcome in models],
        [outcome.row(anchor, exam.groups, seed) for outcome in trivial.values()],
        anchor.name,
        split.profile.sentiments,
        [*notes, *_warnings(exam, checked, row_settings), *_seed_notes(models)],
    )


def _check(entries: Sequence[Entry], baseline: str | None, protocol: Protocol) -> None:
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


def _check_model(entry: Entry, judge: Judge, count: int) -> _Checked:
    """Refuse a model that cannot take the exam, before any model has worked on it."""
    examinee = _load(entry, judge, count)
    symbols = tuple(examinee.writer.task.profile.vocabulary.symbols)
    return _Checked(Identity.of(entry, examinee.writer), examinee.reach, hash(symbols))


def _measure(
    entry: Entry, judge: Judge, count: int, parts: set[str]
) -> tuple[Outcome, dict[str, Any]]:
    """Return what one model achieved, and its settings for the signature."""
    examinee = _load(entry, judge, count)
    if judge.exam.candidates:
        examinee.rank()
    if WRITING in parts and examinee.writes:
        examinee.write()
    if LATENTS in parts:
        examinee.weigh_latents()
    return examinee.outcome, examinee.settings


def _load(entry: Entry, judge: Judge, count: int) -> Examinee:
    gc.collect()  # a writer refers to itself, so only this frees the model before
    examinee = Examinee(entry, judge.seed)
    examinee.sit(judge, count)
    return examinee


def _exam(split: Split, protocol: Protocol) -> tuple[Exam, list[str]]:
    candidates = protocol.candidates if RANKING in protocol.parts else None
    exam, notes = set_exam(split, candidates, protocol.limit, protocol.seed), []
    lack = f"fewer than {CANDIDATES} different comments to rank"
    if exam.protocol == LATER and not exam.cases:
        exam = set_exam(split, SAME_VIDEO, protocol.limit, protocol.seed)
        if exam.cases:
            notes.append(
                f"No moment has enough different comments over {FAR} seconds later, so the decoys "
                f"are those of --candidates {SAME_VIDEO}, which a long context can hold."
            )
    elif exam.protocol == LATER:
        lack += f" when decoys come from over {FAR} seconds later"
    if not exam.cases:
        notes.append(f"Nothing is ranked: every {split.unit} has {lack}.")
        if set(protocol.parts) == {RANKING}:
            raise KibitzError(f"every {split.unit} has {lack}")
        exam = set_exam(split, None, protocol.limit, protocol.seed)
    if exam.skipped:
        notes.append(f"Skipped {exam.skipped:,} {split.unit}s, which have {lack}.")
    if len(exam.cases) + exam.skipped < len(split):
        notes.append(f"This is a sample of the {len(split):,} {split.unit}s; --limit 0 takes all.")
    return exam, notes


def _warnings(
    exam: Exam, checked: list[_Checked], row_settings: dict[str, dict[str, Any]]
) -> Iterator[str]:
    if exam.protocol == LIVEBOT:
        yield (
            "This protocol leaks: its decoys are training comments and its true comments are not, "
            "so `rarest` does well without reading anything. Prefer the default --candidates."
        )
    if exam.split.unit == "moment" and not exam.split.profile.timed:
        yield "A benchmark's contexts hold comments from after the moment, as a live one cannot."
    if (groups := len(set(exam.groups))) < FEW_GROUPS:
        yield f"With only {groups} videos or posts to resample, the intervals are too narrow."
    if len({each.vocabulary_hash for each in checked}) > 1:
        yield "The models have different vocabularies, so their perplexities do not compare."
    for name, settings in row_settings.items():
        if "pmi" in settings:
            yield f"{name} was trained without --context-dropout, so its pmi is crude."


def _seed_notes(models: list[Outcome]) -> Iterator[str]:
    if any(each.by_seed and each.samples for each in models):
        yield "Where a row has several seeds, saved and shown comments come from the first seed."


def _labeller(data: Path, spec: str | None, notes: list[str]) -> Labeller | None:
    """By default the one that labelled the data, since another would disagree with it."""
    if spec is not None:
        return load_labeller(spec)
    made_with = (read_meta(data) or {}).get("made_with", {})
    if made_with and made_with.get("labeller") is None:
        notes.append("The data came with its own labels; Control is judged by another labeller.")
    try:
        return load_labeller(made_with.get("labeller_source"))
    except KibitzError:
        notes.append(f"Control is left out: give {made_with['labeller']} as --labeller.")
        return None


def _vectors(split: Split, file: Path | None) -> WordVectors | None:
    """The embedding metrics are SARN's, so only posts get them unasked."""
    if file is not None:
        return read_vectors(file)
    if split.unit != "post":
        return None
    rows = np.random.default_rng(0).permutation(split.training_rows)[:MAX_TEXTS]
    return fit_vectors(map(split.text, rows))


def _fingerprint(exam: Exam) -> str:
    texts = [case.references for case in exam.cases], exam.candidates
    return sha256(repr(texts).encode()).hexdigest()[:8]
