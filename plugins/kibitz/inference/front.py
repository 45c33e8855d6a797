"""This module holds what `Commenter` and `Replier` share. Both are thin fronts of a pipeline."""

import logging
from collections import Counter
from collections.abc import Sequence
from typing import Any

from kibitz.decoding.options import Ranking
from kibitz.errors import KibitzError
from kibitz.formats import clean_text
from kibitz.pipeline import Answer, Pipeline, Prompt

logger = logging.getLogger(__name__)

_CHECKED_TEXTS = 200  # a sample of so many tells whether an input is unknown


class Front:
    """A Front turns a caller's arguments into prompts, and says what the caller should know."""

    def __init__(self, pipeline: Pipeline) -> None:
        loaded, self.pipeline = pipeline.model, pipeline
        self.task, self.model, self.device = loaded.task, loaded.network, loaded.device
        self.sentiments = loaded.sentiments  # those that can be asked for, the most negative first
        self._warned: set[str] = set()

    def write(self, prompts: Sequence[Prompt]) -> list[Answer]:
        """Answer each prompt. Those whose options differ only in the seed share a batch."""
        return self.pipeline.write(prompts)

    def _rank(self, prompt: Prompt, candidates: Sequence[str], **ranking: Any) -> list[float]:
        if isinstance(candidates, str):
            raise KibitzError("candidates is a list of texts, not one string")
        asked, texts = Ranking(**ranking), list(map(clean_text, candidates))
        if not texts:
            return []
        [scores] = self.pipeline.rank([prompt], [texts], asked)
        return next(iter(scores.values())).tolist()

    def _cut_warnings(self, texts: Sequence[str], limit: int, what: str) -> list[str]:
        """Return a warning if the model reads only the start of any of the texts."""
        encode = self.task.profile.vocabulary.encode
        cut = sum(len(encode(clean_text(text))) > limit for text in texts)
        share = f"{cut:,} of {len(texts):,} {what}"
        return [f"Cut to the {limit} tokens that the model reads: {share}."] if cut else []

    def _warn_once(self, *warnings: str) -> None:
        for warning in warnings:
            if warning not in self._warned:
                logger.warning(warning)
        self._warned.update(warnings)

    def _warn_if_unknown(self, texts: Sequence[str], what: str) -> None:
        """Say so if most of the texts are outside the vocabulary, as another language would be."""
        sample = texts[:: max(1, len(texts) // _CHECKED_TEXTS)]
        if (share := self.task.profile.vocabulary.unknown_share(sample)) > 0.5:
            logger.warning(
                "This model does not know %.0f%% of the text of %s, so what it writes may not fit. "
                "Was it trained on this language?",
                100 * share,
                what,
            )


def count_refusals_aloud(answers: Sequence[Answer]) -> None:
    if refused := sum((each.refused for each in answers), Counter[str]()):
        counts = (f"{reason} {count:,}" for reason, count in refused.most_common())
        logger.warning("Refused candidates: %s.", ", ".join(counts))
    for notice in {each.notice for each in answers if each.notice}:
        logger.warning(notice)
