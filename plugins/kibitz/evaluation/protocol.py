"""A whole evaluation: one exam, any number of models, and the trivial baselines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

import numpy as np

from kibitz.corpus.profile import read_meta
from kibitz.errors import KibitzError
from kibitz.evaluation.baselines import BASELINES, rank_trivially, viewers, write_trivially
from kibitz.evaluation.candidates import CANDIDATES, LIVEBOT, PROTOCOLS, SAME_VIDEO, Exam, set_exam
from kibitz.evaluation.entry import Entry
from kibitz.evaluation.examinee import Examinee
from kibitz.evaluation.judge import Judge
from kibitz.evaluation.outcome import Outcome, signature
from kibitz.evaluation.report import Report
from kibitz.evaluation.splits import Split, open_split
from kibitz.metrics import TOKENIZATION, WordVectors, fit_vectors, read_vectors
from kibitz.metrics.bootstrap import FEW_GROUPS, RESAMPLES
from kibitz.metrics.fitted_vectors import MAX_TEXTS
from kibitz.sentiment import Labeller, load_labeller

RANKING, WRITING, LATENTS = PARTS = ("ranking", "writing", "latents")
_REPLIES = 5


@dataclass(frozen=True)
class Protocol:
    split: str = "test"
    limit: int = 2000
    candidates: str = SAME_VIDEO
    parts: Sequence[str] = PARTS
    count: int | None = None  # comments written for a case
    labeller: str | None = None
    vectors: Path | None = None
    seed: int = 1


def evaluate(
    data: Path, entries: Sequence[Entry], baseline: str | None, protocol: Protocol
) -> Report:
    """The rows are tested against `baseline` if one is named, or else against the first model."""
    _check(entries, baseline, protocol)
    seed, parts = protocol.seed, set(protocol.parts)
    examinees = [Examinee(entry, seed) for entry in entries]
    split = open_split(data, protocol.split, max((each.reach for each in examinees), default=0))
    exam, notes = _exam(split, protocol)
    count = protocol.count or (
        len(split.profile.sentiments) if split.unit == "moment" else _REPLIES
    )
    judge = Judge(exam, seed)
    if WRITING in parts:
        judge.labeller = _labeller(data, protocol.labeller, notes)
        judge.vectors = _vectors(split, protocol.vectors)
    for examinee in examinees:
        examinee.sit(judge, count)

    trivial = {name: Outcome(name) for name in sorted(BASELINES, key=lambda n: n != baseline)}
    if exam.candidates:
        rank_trivially(judge, trivial)
    if WRITING in parts:
        write_trivially(judge, trivial, count)
        trivial["real comments"] = viewers(judge, count)
    for examinee in examinees:
        if exam.candidates:
            examinee.rank()
        if WRITING in parts and examinee.writes:
            examinee.write()
        if LATENTS in parts:
            examinee.weigh_latents()

    models = [examinee.outcome for examinee in examinees]
    anchor = trivial[baseline] if baseline else models[0]
    settings = {
        "split": protocol.split,
        f"{split.unit}s": len(exam.cases),
        "cases": _fingerprint(exam),
        "candidates": protocol.candidates if exam.candidates else None,
        "context": "the file's" if not split.profile.timed and split.unit == "moment" else None,
        "n": count if WRITING in parts else None,
        "tok": TOKENIZATION,
        "labeller": judge.labeller and judge.labeller.name,
        "vectors": None if judge.vectors is None else judge.vectors.name,
        "resamples": RESAMPLES,
        "seed": seed,
        **{
            each.outcome.name: ",".join(f"{key}={value}" for key, value in each.settings.items())
            for each in examinees
        },
    }
    return Report(
        signature(settings),
        [outcome.row(anchor, exam.groups, seed) for outcome in models],
        [outcome.row(anchor, exam.groups, seed) for outcome in trivial.values()],
        anchor.name,
        split.profile.sentiments,
        [*notes, *_warnings(exam, examinees, protocol)],
    )


def _check(entries: Sequence[Entry], baseline: str | None, protocol: Protocol) -> None:
    names = [*BASELINES, *(entry.name for entry in entries)]
    if not entries and not baseline:
        raise KibitzError("give a model with --path, or a trivial one with --baseline")
    if baseline not in (None, *BASELINES):
        raise KibitzError(f"no baseline {baseline!r}; choose from {', '.join(BASELINES)}")
    if protocol.candidates not in PROTOCOLS:
        raise KibitzError(f"--candidates is {' or '.join(PROTOCOLS)}, not {protocol.candidates!r}")
    if twice := [name for name in names if names.count(name) > 1]:
        raise KibitzError(f"two rows are called {twice[0]}; name each with --path NAME=MODEL")
    if unknown := set(protocol.parts) - set(PARTS):
        raise KibitzError(f"no part {min(unknown)!r}; --only takes {', '.join(PARTS)}")


def _exam(split: Split, protocol: Protocol) -> tuple[Exam, list[str]]:
    candidates = protocol.candidates if RANKING in protocol.parts else None
    exam, notes = set_exam(split, candidates, protocol.limit, protocol.seed), []
    lack = f"fewer than {CANDIDATES} different comments to rank"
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


def _warnings(exam: Exam, examinees: list[Examinee], protocol: Protocol) -> Iterator[str]:
    if exam.candidates and protocol.candidates == LIVEBOT:
        yield (
            "This protocol leaks: its decoys are training comments and its true comments are not, "
            "so `rarest` does well without reading anything. Prefer --candidates same-video."
        )
    if exam.split.unit == "moment" and not exam.split.profile.timed:
        yield "A benchmark's contexts hold comments from after the moment, as a live one cannot."
    if (groups := len(set(exam.groups))) < FEW_GROUPS:
        yield f"With only {groups} videos or posts to resample, the intervals are too narrow."
    if len({tuple(each.writer.task.profile.vocabulary.symbols) for each in examinees}) > 1:
        yield "The models have different vocabularies, so their perplexities do not compare."
    for each in examinees:
        if "pmi" in each.settings:
            yield f"{each.outcome.name} was trained without --context-dropout, so its pmi is crude."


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
