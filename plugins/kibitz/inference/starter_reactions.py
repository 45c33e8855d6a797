"""This module proposes the corpus's reactions to the lines that are nearest in meaning."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch

from kibitz import starter
from kibitz.hub import fetch_weights
from kibitz.media.cache import cached_array
from kibitz.outputs import cache_folder
from kibitz.pipeline import Candidate, Prompt
from kibitz.process import host_left_alone
from kibitz.progress import progress
from kibitz.starter.corpus import read_corpus
from kibitz.text.pretrained import load_pretrained

_BATCH, _MOST_TOKENS = 64, 64
_FOR_EACH, _FEWEST = 3, 8  # candidates for each wanted comment, and in all
_NEARNESS_WEIGHT = 40.0  # beside the backbone's score; docs/starter.md says how these were chosen
_NEAR_ENOUGH = 0.75  # a cosine. A track passes over a line that has no nearer one


class NearestReactions:
    """This proposer offers model-written reactions, so they are marked as generated."""

    def __init__(self, language: str, posts: bool) -> None:
        # A scene's reactions lean on its story, so they are left to the adapter.
        replies = [each for each in read_corpus(language) if each.is_post] if posts else []
        self._beats, self._posts = read_corpus(f"{language}-lines") + replies, posts
        self._vectors = _stored_vectors([" ".join(each.lines) for each in self._beats])

    def propose(self, prompt: Prompt) -> Iterator[Candidate]:
        context = prompt.context
        latest = context.texts if self._posts else context.speech or context.texts
        cosines = (
            self._vectors @ _vectors([latest[-1] if latest else prompt.options.title or ""])[0]
        )
        lowest = _NEAR_ENOUGH if prompt.shown.maxlen else -1
        room = max(_FEWEST, _FOR_EACH * len(prompt.wanted))
        left = dict.fromkeys(prompt.wanted, room // len(set(prompt.wanted)))
        seen = set(prompt.shown)
        for at in np.argsort(-cosines):
            if cosines[at] < lowest or not any(left.values()):
                return
            for text, sentiment in self._beats[at].reactions.items():
                if text not in seen and left.get(kind := None if None in left else sentiment):
                    left[kind] -= 1
                    seen.add(text)
                    nearness = _NEARNESS_WEIGHT * float(cosines[at])
                    yield Candidate(text, sentiment, scores={"nearness": nearness})


def _stored_vectors(texts: Sequence[str]) -> np.ndarray:
    """Return the texts' vectors, which take about half a minute the first time."""
    key = hashlib.sha256(repr((starter.ENCODER, texts)).encode()).hexdigest()
    return cached_array(cache_folder("starter"), key, lambda: _in_batches(texts))


def _in_batches(texts: Sequence[str]) -> np.ndarray:
    order = np.argsort(list(map(len, texts)))  # so that a batch has little padding
    batches = progress(range(0, len(texts), _BATCH), "Reading the starter's corpus")
    found = [_vectors([texts[at] for at in order[start : start + _BATCH]]) for start in batches]
    return np.concatenate(found)[order.argsort()]


@torch.no_grad()
def _vectors(texts: Sequence[str]) -> np.ndarray:
    tokenizer, model = _encoder(starter.ENCODER)
    inputs = tokenizer(
        texts, padding=True, truncation=True, max_length=_MOST_TOKENS, return_tensors="pt"
    ).to(model.device)
    totals = (model(**inputs).last_hidden_state * inputs["attention_mask"].unsqueeze(2)).sum(1)
    return torch.nn.functional.normalize(totals).cpu().numpy()


@lru_cache(1)
@host_left_alone()
def _encoder(name: str) -> tuple[Any, Any]:
    fetch_weights(name)
    return load_pretrained(name, "AutoModel", "encoder")[:2]
