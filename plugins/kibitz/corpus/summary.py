"""This module builds the report that `kibitz prepare` prints when it ends."""

import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from kibitz.corpus.arrays import Ragged, Texts
from kibitz.corpus.splits import SPLITS, TRAIN
from kibitz.sentiment import Labeller
from kibitz.text import Vocabulary
from kibitz.text.tokenizers import SPACE, JiebaTokenizer
from kibitz.text.vocabulary import UNK

_NEARLY_EMPTY = 0.1  # a class with less than this fraction of an even share gets a warning
_AGREEMENT_SAMPLE = 2000
_MANY_LONE_LETTERS = 0.15  # of all tokens; Chinese comments have a few, in faces and loan words
# A comment is far past the end of its video if it is late by both of these.
_FAR_PAST_SECONDS, _FAR_PAST_SHARE = 10, 0.1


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

    def check_training_share(self, splits: np.ndarray) -> None:
        """Warn if most comments are held out. `splits` has each comment's split."""
        if (share := np.mean(splits == TRAIN)) < 0.5:
            self.warnings.append(
                f"only {share:.1%} of the comments are for training, as each video or post goes "
                "whole to one split; add more of them, or choose them with train/ and valid/"
            )

    def add_vocabulary(
        self, vocabulary: Vocabulary, tokens: Ragged, in_training: np.ndarray
    ) -> None:
        """Report unknown tokens on held-out comments, since training text flatters the figure."""
        held_out = tokens.values[np.repeat(~in_training, tokens.lengths())]
        self.facts["vocabulary"] = f"{len(vocabulary):,} {vocabulary.tokenizer.name} tokens; " + (
            f"{np.mean(held_out == UNK):.1%} of the held-out comments' tokens are unknown"
            if len(held_out)
            else "no comments are held out to try them on"
        )

    def add_lengths(self, training_lengths: np.ndarray, limit: int) -> None:
        self.facts["length"] = (
            f"training will cut {np.mean(training_lengths > limit):.1%} of its comments, which are "
            f"longer than {limit} tokens (--max-comment-tokens)"
        )

    def check_for_cut_words(self, vocabulary: Vocabulary) -> None:
        """Warn if jieba, which knows only Chinese and ASCII words, has cut many into letters."""
        if vocabulary.tokenizer.name != JiebaTokenizer.name:
            return
        scripts: Counter[str] = Counter()
        for token, count in vocabulary.counts.items():
            if script := _script_of_lone_letter(token.removeprefix(SPACE)):
                scripts[script] += count
        share = scripts.total() / max(1, sum(vocabulary.counts.values()))
        if share > _MANY_LONE_LETTERS:
            self.warnings.append(
                f"jieba cuts these words into letters ({share:.0%} of the tokens, most of them "
                f"{scripts.most_common(1)[0][0]}), so a model will read and write few whole words; "
                "prepare again with --tokenizer spm"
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


def late_comment_warnings(videos: Mapping[str, tuple[ArrayLike, int]]) -> list[str]:
    """Return a warning if comments run far past the end of their video, and else nothing.

    `videos` gives, by each video's name, its comments' times and its length in seconds.
    """
    late = {
        name: int(np.greater(times, end + max(_FAR_PAST_SECONDS, end * _FAR_PAST_SHARE)).sum())
        for name, (times, end) in videos.items()
    }
    if not any(late.values()):
        return []
    worst = max(late, key=late.__getitem__)
    times, end = videos[worst]
    among = f", in {sum(map(bool, late.values())):,} of {len(late):,} videos" * (len(late) > 1)
    return [
        f"comments far past the end of their video: {sum(late.values()):,}{among}. {worst} lasts "
        f"{end:,} s, and has comments up to {np.max(times):,.0f} s. Check that the video is whole "
        "and the right one, and give --time-unit if the times are not seconds"
    ]


def _script_of_lone_letter(token: str) -> str | None:
    """Return a name such as Thai if the token is one letter, and neither ASCII nor Chinese."""
    if len(token) != 1 or token.isascii() or unicodedata.category(token)[0] not in "LM":
        return None
    script = unicodedata.name(token, "CJK").split()[0]
    return None if script in ("CJK", "VARIATION") else script.title()  # the second follows emoji
