"""This module holds the scorers. A pipeline has one of the four that are named `fit`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kibitz.decoding.options import MEAN, PMI, PREDICTED, REFERENCE, SUM, Ranking
from kibitz.pipeline.abilities import Scores
from kibitz.pipeline.model import LoadedModel
from kibitz.pipeline.records import FIT, Candidate, Prompt
from kibitz.pipeline.reranker.network import RETRIEVED_PRIOR, WRITTEN_PRIOR, Reranker
from kibitz.sentiment import Labeller

# A small model's long comments are often smooth from word to word, yet make no sense. The reranker
# cannot see that, so each written token costs this much of its log-odds.
_TOKEN_COST = 0.35
_LIKELIHOOD_WEIGHT = 2.0  # beside `pmi`; docs/starter.md says how it was chosen
_WRONG_SENTIMENT_COST = 10.0


@dataclass
class Likelihood:
    """This scorer gives the mean log-probability of the tokens. A draw already has it."""

    model: LoadedModel
    name = FIT

    def score(self, prompt: Prompt, candidates: Sequence[Candidate]) -> Iterable[float]:
        scores = {}
        if new := [each.text for each in candidates if FIT not in each.scores]:
            own = _model_scores(self.model, prompt, new)
            means = own.get(MEAN, next(iter(own.values())))  # a model that only ranks has no mean
            scores = dict(zip(new, means, strict=True))
        return [each.scores.get(FIT, scores.get(each.text, 0.0)) for each in candidates]


@dataclass
class Relevance:
    """This scorer gives the model's own ranking score, which is `pmi` for a pretrained one."""

    model: LoadedModel
    name = FIT

    def score(self, prompt: Prompt, candidates: Sequence[Candidate]) -> Iterable[float]:
        first, *_ = _model_scores(self.model, prompt, [each.text for each in candidates]).values()
        return first


@dataclass
class Aptness:
    """This scorer adds a comment's likelihood to its `pmi`, which alone prefers odd ones.

    Each is scored under its own sentiment, so a backbone's cache still holds it from its draw.
    """

    model: LoadedModel
    name = FIT

    def score(self, prompt: Prompt, candidates: Sequence[Candidate]) -> Iterable[float]:
        scores: dict[Candidate, float] = {}
        for index, name in [*enumerate(self.model.sentiments), (None, None)]:
            if own := [each for each in candidates if each.sentiment == name]:
                asked = replace(prompt, example=replace(prompt.example, sentiment=index))
                ranking = Ranking(PMI, rank_sentiment=REFERENCE if name else PREDICTED)
                [found] = self.model.scores([asked], [[each.text for each in own]], ranking)
                likelihood = -np.sqrt(found[SUM] * found[MEAN])  # over the root of the length
                scores.update(zip(own, found[PMI] + _LIKELIHOOD_WEIGHT * likelihood, strict=True))
        return [scores.get(each, -np.inf) for each in candidates]


@dataclass
class Reranking:
    """This scorer gives the learned reranker's log-odds, less the cost of the written tokens."""

    model: LoadedModel
    reranker: Reranker
    name = FIT

    def score(self, prompt: Prompt, candidates: Sequence[Candidate]) -> Iterable[float]:
        texts, encode = (
            [each.text for each in candidates],
            self.model.task.profile.vocabulary.encode,
        )
        priors = [RETRIEVED_PRIOR if each.retrieved else WRITTEN_PRIOR for each in candidates]
        costs = [each.generated and _TOKEN_COST * len(encode(each.text)) for each in candidates]
        own = _model_scores(self.model, prompt, texts)
        return self.reranker.scores(prompt.context, texts, own, priors) - costs


@dataclass
class SentimentCheck:
    """This scorer lowers each candidate in which a labeller finds another sentiment."""

    labeller: Labeller
    classes: Sequence[str]
    name = "sentiment"

    def score(self, prompt: Prompt, candidates: Sequence[Candidate]) -> Iterable[float]:
        found = self.labeller.label([each.text for each in candidates], len(self.classes)).index
        return [
            0.0 if each.sentiment in (None, self.classes[index]) else -_WRONG_SENTIMENT_COST
            for each, index in zip(candidates, found, strict=True)
        ]


def _model_scores(model: LoadedModel, prompt: Prompt, texts: Sequence[str]) -> Scores:
    return model.scores([prompt], [texts], Ranking())[0]
