"""This module holds what `Commenter` and `Replier` share. Both are thin fronts of a pipeline."""

import logging
from collections import Counter
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from kibitz.decoding.options import Options, Ranking
from kibitz.errors import KibitzError
from kibitz.formats import clean_text
from kibitz.pipeline import Answer, Prompt
from kibitz.pipeline.abilities import Engine

logger = logging.getLogger(__name__)

NO_TITLE = "This model cannot use a title. Only a general language model can."
NO_EXAMPLES = "This model cannot follow examples. Only a general language model can."


class Front:
    """A Front turns a caller's arguments into prompts, and says what the caller should know."""

    def __init__(self, pipeline: Engine) -> None:
        self.pipeline, self.abilities = pipeline, pipeline.model.abilities
        self.sentiments = self.abilities.sentiments
        self._warned: set[str] = set()

    # Only a model with one network has these three.
    task = property(attrgetter("pipeline.model.task"))
    model = property(attrgetter("pipeline.model.network"))
    device = property(attrgetter("pipeline.model.device"))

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

    def text_warnings(self, texts: Sequence[str] = (), speech: Sequence[str] = ()) -> list[str]:
        """Say which comments, posts or lines the model cuts, and which it does not know."""
        return self.pipeline.model.warnings(texts, speech)

    def ignored_options(self, options: Options) -> list[str]:
        """Return a warning for a title and for examples, if the model cannot use them."""
        given = {NO_TITLE: options.title, NO_EXAMPLES: options.examples}
        return [] if self.abilities.is_general else list(filter(given.get, given))

    def _warn_once(self, *warnings: str) -> None:
        for warning in warnings:
            if warning not in self._warned:
                logger.warning(warning)
        self._warned.update(warnings)


def count_refusals_aloud(answers: Sequence[Answer]) -> None:
    if refused := sum((each.refused for each in answers), Counter[str]()):
        counts = (f"{reason} {count:,}" for reason, count in refused.most_common())
        logger.warning("Refused candidates: %s.", ", ".join(counts))
    for notice in {each.notice for each in answers if each.notice}:
        logger.warning(notice)
