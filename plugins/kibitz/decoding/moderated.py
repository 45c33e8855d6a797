"""This module applies moderation to what fairseq's own commands print."""

import logging
from dataclasses import dataclass
from typing import Any

import torch

from kibitz.decoding.generator import Generator, Hypothesis
from kibitz.moderation import SELF_HARM_NOTICE, Moderator, speaks_of_self_harm
from kibitz.text import Vocabulary
from kibitz.text.vocabulary import SEPARATOR

logger = logging.getLogger(__name__)


@dataclass
class ModeratedGenerator:
    """This generator empties each refused hypothesis, since fairseq needs one in every place."""

    generator: Generator
    vocabulary: Vocabulary
    moderator: Moderator

    def __post_init__(self) -> None:
        self.eos, self.hypotheses = self.generator.eos, self.generator.hypotheses

    def generate(
        self, models: Any, sample: dict[str, Any], **options: Any
    ) -> list[list[Hypothesis]]:
        found, decode = self.generator.generate(models, sample, **options), self.vocabulary.decode
        texts = [[decode(each["tokens"].tolist()) for each in own] for own in found]
        verdicts = self.moderator.check(list({text for own in texts for text in own}))
        refused = {verdict.text for verdict in verdicts if not verdict.allowed}
        if refused:
            logger.warning("Moderation refused %d of %d texts.", len(refused), len(verdicts))
        for row, context in enumerate(sample["net_input"]["src_tokens"].tolist()):
            if is_silent := any(map(speaks_of_self_harm, decode(context).split(SEPARATOR))):
                logger.warning("Input %d: %s", sample["id"][row], SELF_HARM_NOTICE)
            found[row] = [
                self._emptied(each) if is_silent or text in refused else each
                for each, text in zip(found[row], texts[row], strict=True)
            ]
        return found

    def _emptied(self, hypothesis: Hypothesis) -> Hypothesis:
        return hypothesis | {
            "tokens": torch.tensor([self.eos]),
            "score": torch.tensor(-torch.inf),
            "positional_scores": torch.tensor([-torch.inf]),
            "alignment": torch.empty(0),
        }
