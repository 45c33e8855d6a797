"""This module draws more latents than were asked for, and keeps the likeliest different comments.

One draw from the prior often lands where the decoder has learnt no sentence. The comment is then
likely only under that draw, so each is judged again under the prior's mean, by the same model.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np
import torch
from scipy.special import log_softmax

from kibitz.core import Batch, CommentModel, Draw
from kibitz.core.collation import batch_in_order
from kibitz.core.noise import Noise
from kibitz.core.rows import to_device
from kibitz.core.task import ModelTask
from kibitz.corpus.examples import Example
from kibitz.decoding.generator import Generator, Hypothesis
from kibitz.decoding.likelihood import log_likelihoods
from kibitz.metrics.copies import is_copy
from kibitz.metrics.tokens import tokenize

# These weights, like those of each `Choice`, were chosen by reading comments on validation inputs.
_SENTIMENT_WEIGHT = 10.0  # of the log-probability that it has the sentiment asked for
_REWARDED_WORDS = 7
_REPEAT_COST = 8.0  # a small model's commonest fault is to write a word twice
_RUN = re.compile(r"(.)\1{2,}")  # such as 哈哈哈 or 23333, which is no fault


@dataclass
class LikeliestGenerator:
    """This generator keeps one in `oversample` of another's hypotheses, the best first."""

    generator: Generator
    task: ModelTask
    model: CommentModel
    oversample: int

    def __post_init__(self) -> None:
        self.eos = self.generator.eos
        self.hypotheses = self.generator.hypotheses // self.oversample

    @torch.no_grad()
    def generate(
        self, models: Any, sample: dict[str, Any], **options: Any
    ) -> list[list[Hypothesis]]:
        batch, found = Batch.from_sample(sample), self.generator.generate(models, sample, **options)
        return [self._choose(batch.inputs([row]), drawn) for row, drawn in enumerate(found)]

    def _choose(self, context: Batch, drawn: list[Hypothesis]) -> list[Hypothesis]:
        """Fill each place with the best comment of its sentiment that is unlike those before it."""
        decode = self.task.profile.vocabulary.decode
        pool = {(decode(each["tokens"].tolist()), each["sentiment"]): each for each in drawn}
        keys = list(pool)
        scores = self._scores(context, list(pool.values()))
        scores += [_form(text, self.model.choice.word_reward) for text, _ in keys]
        ranked = [keys[at] for at in np.argsort(-scores, kind="stable")]
        places = [each["sentiment"] for each in drawn[:: self.oversample]]
        best = {
            sentiment: _unlike([text for text, own in ranked if own == sentiment], count)
            for sentiment, count in Counter(places).items()
        }
        # One hypothesis can fill several places, and fairseq changes its scores in place.
        return [deepcopy(pool[next(best[sentiment]), sentiment]) for sentiment in places]

    def _scores(self, context: Batch, pool: list[Hypothesis]) -> np.ndarray:
        """Return each comment's likelihood, and the evidence that it fits context and sentiment."""
        comments = [each["tokens"].cpu().numpy() for each in pool]
        asked, places = np.array([each["sentiment"] or 0 for each in pool]), np.arange(len(pool))
        classes = np.arange(self.task.dimensions.sentiments if self.model.takes_sentiment else 1)
        encoded = self.model.encode(context)
        every_class = classes.repeat(len(pool))
        by_class = self._likelihoods(encoded, comments * len(classes), every_class)
        by_class = by_class.reshape(len(classes), -1)
        scores = likelihoods = by_class[asked, places]
        if self.model.takes_sentiment:
            prior = self.model.predict_sentiment(encoded).float().cpu().numpy().T
            scores = scores + _SENTIMENT_WEIGHT * log_softmax(by_class + prior, 0)[asked, places]
        if self.task.cfg.context_dropout:  # only then has the model learnt to write with no context
            nothing = [Example(np.empty(0)).without_context()]
            empty = batch_in_order(nothing, self.task.dimensions, context.context.device)
            anywhere = self._likelihoods(self.model.encode(empty), comments, asked)
            scores = scores + self.model.choice.context_weight * (likelihoods - anywhere)
        return scores

    def _likelihoods(
        self, encoded: Any, comments: Sequence[np.ndarray], classes: np.ndarray
    ) -> np.ndarray:
        """Score comments on one encoded context, each at the mean of its class's prior."""
        present, rows = np.unique(classes, return_inverse=True)
        keys = to_device(present, next(self.model.parameters()).device)
        draw = Draw(Noise(keys), 0.0, keys if self.model.takes_sentiment else None)
        state = self.model.draw(encoded.select(torch.zeros(len(present), dtype=torch.long)), draw)
        return log_likelihoods(self.model, state, comments, rows, self.eos)


def _unlike(ranked: list[str], count: int) -> Iterator[str]:
    """Return the best texts that are no copies of each other, then the rest, then all again."""
    texts = list(filter(None, ranked)) or ranked
    kept: list[str] = []
    for text in texts:
        if len(kept) < count and not is_copy(text, kept):
            kept.append(text)
    return cycle(dict.fromkeys(kept + texts))


def _form(text: str, word_reward: float) -> float:
    """Return the reward for a comment's length, less the cost of its repeats."""
    if not text:  # moderation has refused it
        return -np.inf
    words = [word for word in tokenize(_RUN.sub(r"\1", text)) if word.isalnum()]
    repeats = len(words) - len(set(words))
    return word_reward * min(len(words), _REWARDED_WORDS) - _REPEAT_COST * repeats
