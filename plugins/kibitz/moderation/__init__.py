"""This package decides which texts may not be shown, and says why."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

from kibitz.errors import KibitzError
from kibitz.moderation.contacts import find_contact
from kibitz.moderation.patterns import DATA, HAN, KANA, find, fold, readings
from kibitz.sentiment.linear import LinearLabeller

# Each category has these sections of the word lists.
_KINDS = {
    "offensive": ("abuse", "hate", "swearing", "sexual", "harm", "self-harm"),
    "personal": ("personal",),
}
CATEGORIES = tuple(_KINDS)

SELF_HARM_NOTICE = (
    "The text speaks of self-harm, so no reply is generated: it needs a person's answer. "
    "findahelpline.com lists free helplines by country."
)

# The classifier has learned from whole sentences, and takes too much from one word of a short text.
CLASSIFIER_MIN_CHARACTERS = 8
CLASSIFIER_THRESHOLD = 0.65  # chosen on texts that it was not fitted on (docs/moderation.md)
_CHINESE = re.compile(f"(?:[^{HAN}{KANA}]*[{HAN}]){{{CLASSIFIER_MIN_CHARACTERS}}}[^{KANA}]*")


@dataclass(frozen=True)
class Reason:
    """A Reason is one ground for refusing a text."""

    category: str  # one of CATEGORIES
    kind: str  # such as abuse or link
    found: str  # the words that matched, or the classifier's probability

    def __str__(self) -> str:
        return f"{self.category} ({self.kind}): {self.found}"


@dataclass(frozen=True)
class Verdict:
    """A Verdict says whether a text may be shown. It may if there is no reason against it."""

    text: str
    reasons: tuple[Reason, ...]

    @property
    def allowed(self) -> bool:
        return not self.reasons

    @property
    def categories(self) -> set[str]:
        return {reason.category for reason in self.reasons}


class Moderator:
    """A Moderator refuses offensive texts and personal details, except the categories allowed."""

    def __init__(self, allow: str | Iterable[str] = ()) -> None:
        names = allow if isinstance(allow, str) else ",".join(allow)
        self.allow = frozenset(names.lower().replace(",", " ").split())
        if unknown := sorted(self.allow - set(CATEGORIES)):
            raise KibitzError(f"--allow takes {' and '.join(CATEGORIES)}, not {unknown[0]!r}")

    def check(self, texts: Sequence[str]) -> list[Verdict]:
        """Judge each text by itself. One call for many texts is quicker than many calls."""
        if self.allow == set(CATEGORIES):
            return [Verdict(text, ()) for text in texts]
        folded = list(map(fold, texts))
        reasons: dict[str, list[Reason]] = {text: [] for text in folded}
        if "offensive" not in self.allow:
            for text, found in reasons.items():
                matches = find(readings(text), _KINDS["offensive"])
                found += [Reason("offensive", *match) for match in matches.items()]
            for text, probability in _classify(list(filter(_CHINESE.fullmatch, reasons))).items():
                if probability >= CLASSIFIER_THRESHOLD:
                    reasons[text].append(Reason("offensive", "classifier", f"{probability:.2f}"))
        if "personal" not in self.allow:
            for text, found in reasons.items():
                if contact := find_contact(text):
                    found.append(Reason("personal", *contact))
                elif matches := find(text, _KINDS["personal"]):
                    found.append(Reason("personal", "detail", matches["personal"]))
        return [Verdict(text, tuple(reasons[key])) for text, key in zip(texts, folded, strict=True)]


def speaks_of_self_harm(text: str) -> bool:
    """Tell whether a post or a comment speaks of suicide or self-harm, and not as a mere figure."""
    return bool(find(readings(fold(text)), ("self-harm",)))


def _classify(texts: list[str]) -> dict[str, float]:
    """Return the probability that each Chinese text is offensive."""
    if not texts:
        return {}
    return dict(zip(texts, _classifier().probabilities(texts)[:, 1], strict=True))


@cache
def _classifier() -> LinearLabeller:
    return LinearLabeller.load(DATA)
