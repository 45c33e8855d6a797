"""This module builds the report that `kibitz prepare` prints when it ends."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path

import numpy as np

from kibitz.corpus.arrays import Ragged, Texts
from kibitz.corpus.splits import SPLITS
from kibitz.sentiment import Labeller
from kibitz.text import Vocabulary
from kibitz.text.vocabulary import UNK

_NEARLY_EMPTY = 0.1  # a class with less than this fraction of an even share gets a warning
_AGREEMENT_SAMPLE = 2000


@dataclass
class Summary:
    """A Summary collects one line of facts for each topic, and warnings."""

    facts: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        lines = [f"  {topic:<11}{fact}" for topic, fact in self.facts.items()]
        return "\n".join(lines + [f"warning: {warning}" for warning in self.warnings])

    def add_splits(self, topic: str, splits: np.ndarray) -> None:
        sizes = np.bincount(splits, minlength=len(SPLITS))
        self.facts[topic] = ", ".join(
            f"{n:,} {name}" for name, n in zip(SPLITS, sizes, strict=True)
        )

    def add_overlap(self, things: str, keys: np.ndarray, splits: np.ndarray) -> None:
        """Report the items that occur in two splits. Equal rows of `keys` are the same item."""
        numbers = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
        held = {SPLITS[split]: np.unique(numbers[splits == split]) for split in np.unique(splits)}
        found = []
        for earlier, later in combinations(held, 2):
            if shared := len(np.intersect1d(held[earlier], held[later], assume_unique=True)):
                found.append(f"{shared:,} of {len(held[later]):,} in {later} are also in {earlier}")
        if found:
            self.warnings.append(f"the splits share {things}: {', '.join(found)}")
        fact = f"{'some' if found else 'no'} shared {things}"
        self.facts["overlap"] = "; ".join(filter(None, [self.facts.get("overlap"), fact]))

    def add_files(self, splits: Sequence[Path], optional: Mapping[str, object]) -> None:
        """Report a benchmark's files. `optional` says whether each other file was found."""
        read = [path.name for path in splits] + [name for name in optional if optional[name]]
        self.facts["files"] = ", ".join(read)
        missing = [name for name in optional if not optional[name]]
        missing += [f"a {name} file" for name in SPLITS[len(splits) :]]
        if missing:
            self.warnings.append(f"prepared without {', '.join(missing)}: not found")

    def add_tokenizer_agreement(self, vocabulary: Vocabulary, texts: Texts, tokens: Ragged) -> None:
        """Report how often the tokenizer for new text splits a comment as the corpus does."""
        rows = range(0, len(texts), max(1, len(texts) // _AGREEMENT_SAMPLE))
        same = np.mean([vocabulary.encode(texts[row]) == tokens[row].tolist() for row in rows])
        self.facts["words"] = (
            f"the files' own; typed anew, {same:.1%} of {len(rows):,} comments get the same tokens"
        )

    def add_skipped(self, skipped: Counter[str]) -> None:
        reasons = [f"{count:,} {reason}" for reason, count in skipped.most_common() if count]
        self.facts["skipped"] = ", ".join(reasons) or "nothing"

    def add_vocabulary(self, vocabulary: Vocabulary, tokens: np.ndarray) -> None:
        unknown = np.count_nonzero(tokens == UNK) / len(tokens)
        self.facts["vocabulary"] = (
            f"{len(vocabulary):,} {vocabulary.tokenizer.name} tokens; "
            f"{unknown:.1%} of the comments' tokens are unknown"
        )

    def add_classes(self, names: Sequence[str], training_labels: np.ndarray) -> None:
        counts = np.bincount(training_labels, minlength=len(names))
        shares = dict(zip(names, counts / counts.sum(), strict=True))
        self.facts["classes"] = ", ".join(f"{name} {share:.1%}" for name, share in shares.items())
        self.warnings += [
            f"class {name} is nearly empty ({share:.1%} of the training comments), so a model "
            "will hardly learn it; try another --labeller or fewer --classes"
            for name, share in shares.items()
            if share < _NEARLY_EMPTY / len(names)
        ]

    def add_labels(self, given: int, model_labelled: int, labeller: Labeller) -> None:
        self.facts["labels"] = f"{given:,} from the input"
        if model_labelled:
            self.facts["labels"] += f", {model_labelled:,} model-labelled by {labeller.name}"
            self.warnings += [labeller.advice] if labeller.advice else []
