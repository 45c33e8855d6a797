"""This module reads each `--path` of a table, and joins the seeds of one setting into one row."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from hashlib import sha256
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from kibitz.decoding.options import Options, Ranking
from kibitz.errors import KibitzError
from kibitz.evaluation.report import Outcome
from kibitz.metrics import average
from kibitz.options import written_type
from kibitz.pipeline import Pipeline

_NOT_OF_A_ROW = ("n", "seed", "block_words", "allow", "title", "examples")
_TYPES: dict[str, Callable[[str], Any]] = {
    each.name: str.lower if written_type(each) is str else written_type(each)
    for each in (*fields(Ranking), *fields(Options))
    if each.name not in _NOT_OF_A_ROW
}
_TYPES |= {"precision": str.lower, "without": lambda text: text.lower().split("+")}
_SYNTAX = re.compile(r"(?:([^=/]+)=)?(.+?)((?:,[\w-]+=[^,]*)*)", re.DOTALL)


@dataclass(frozen=True)
class Entry:
    """An Entry is one `--path`: a checkpoint, the name of its row, and its options."""

    name: str
    path: Path
    options: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def parse(cls, text: str, shared: Mapping[str, Any]) -> "Entry":
        """Parse `[NAME=]MODEL[,option=value]`. Its own options override the `shared` ones."""
        if Path(text).exists() or not (parts := _SYNTAX.fullmatch(text)):
            return cls(text, Path(text), shared)
        name, path, listed = parts.groups()
        own = dict(_parse_option(pair) for pair in listed.split(",")[1:])
        return cls(name or text, Path(path), {**shared, **own})

    def options_of(self, config: type) -> dict[str, Any]:
        """Return those of the options that are fields of the dataclass `config`."""
        return {k.name: self.options[k.name] for k in fields(config) if k.name in self.options}


def _parse_option(pair: str) -> tuple[str, Any]:
    name, _, value = pair.partition("=")
    if (name := name.replace("-", "_")) not in _TYPES:
        raise KibitzError(f"--path has no option {name!r}; choose from {', '.join(_TYPES)}")
    try:
        return name, _TYPES[name](value)
    except ValueError as error:
        raise KibitzError(f"--path option {name} must be a number, not {value!r}") from error


@dataclass(frozen=True)
class ModelSummary:
    """A ModelSummary keeps what the checks need to know once the model has left memory."""

    entry: Entry
    design: tuple[object, ...]  # the seeds of one setting agree in this
    weights_hash: str  # and differ in this
    vocabulary_hash: int
    context_comments: int  # how many earlier comments it reads

    @classmethod
    def of(cls, entry: Entry, pipeline: Pipeline) -> "ModelSummary":
        model, digest, shapes = pipeline.model, sha256(), {}
        for name, parameter in model.network.named_parameters():
            digest.update(parameter.detach().float().cpu().numpy().tobytes())
            shapes[name] = parameter.shape
        # Context dropout decides the default scoring, and a row has one scoring.
        design = (shapes, model.sentiments, model.task.cfg.context_dropout, not pipeline.reranker)
        vocabulary_hash = hash(tuple(model.task.profile.vocabulary.symbols))
        return cls(entry, design, digest.hexdigest(), vocabulary_hash, pipeline.reach)


def group_by_name(entries: Sequence[Entry]) -> dict[str, list[Entry]]:
    """Return each row's seeds, in the order given, and refuse seeds whose options differ."""
    rows: dict[str, list[Entry]] = {}
    for entry in entries:
        rows.setdefault(entry.name, []).append(entry)
        first, own = rows[entry.name][0].options, entry.options
        if differing := [key for key in (*first, *own) if first.get(key) != own.get(key)]:
            raise KibitzError(
                f"the seeds of {entry.name} differ in the option {differing[0]}; "
                "give them the same options, or different names"
            )
    return rows


def check_seeds(summaries: Sequence[ModelSummary]) -> None:
    """Refuse a row that holds one model twice, or models that are built differently."""
    for first, second in combinations(summaries, 2):
        if (name := first.entry.name) != second.entry.name:
            continue
        paths = f"{first.entry.path} and {second.entry.path}"
        if first.weights_hash == second.weights_hash:
            raise KibitzError(
                f"the row {name} has the same checkpoint twice ({paths}); give each seed once"
            )
        if first.design != second.design:
            raise KibitzError(
                f"{paths} are both called {name}, but are not seeds of one setting: their "
                "architecture, sizes, classes, reranker or --context-dropout differ; "
                "give them two names"
            )


def merge_seeds(outcomes: Sequence[Outcome]) -> Outcome:
    """Return the mean of each measure that every seed has, with the first seed's samples."""
    first = outcomes[0]
    if len(outcomes) == 1:
        return first
    by_seed = {
        key: [outcome.measures[key] for outcome in outcomes]
        for key in first.measures
        if all(key in outcome.measures for outcome in outcomes)
    }
    confusions = [outcome.confusion for outcome in outcomes if outcome.confusion]
    return replace(
        first,
        measures={key: average(measures) for key, measures in by_seed.items()},
        confusion=np.sum(confusions, axis=0).tolist() if confusions else None,
        by_seed={key: [each.value for each in measures] for key, measures in by_seed.items()},
    )
