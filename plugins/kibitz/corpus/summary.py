"""What `prepare` tells the user when it ends."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from kibitz.corpus.splits import SPLITS
from kibitz.sentiment import Labeller
from kibitz.text import Vocabulary
from kibitz.text.vocabulary import UNK

_NEARLY_EMPTY = 0.1  # of an even share


@dataclass
class Summary:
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
