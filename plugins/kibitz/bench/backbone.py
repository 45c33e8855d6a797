"""This module times a pretrained backbone: ranking beside `transformers`, writing beside peers."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count, product
from pathlib import Path
from random import Random
from typing import Any

import torch

import kibitz
from kibitz.bench.backbone_peers import DRAWS, MOMENTS, TOKENS, open_peer
from kibitz.bench.suite import items_a_second
from kibitz.core.precision import AUTO, FP32, INT8, is_native
from kibitz.decoding.options import Ranking
from kibitz.errors import KibitzError
from kibitz.models.pretrained_lm.tree import shared_length
from kibitz.pipeline import Prompt
from kibitz.storage.checkpoints import UNTRAINED

_OPENINGS = ["Well done!", "Good luck.", "Oh no.", "Really?", "At last!"]
_SUBJECTS = ["You", "We", "My sister", "Nobody", "Your friends"]
_ENDINGS = ["should take a tent along.", "did that last summer.", "will miss it.", "can rest now."]
_CANDIDATES = list(map(" ".join, product(_OPENINGS, _SUBJECTS, _ENDINGS)))  # 100 of them
# Each of these is one token, so all prompts are equally long, which suits CTranslate2 best.
_WORDS = "we you they make take see find like good new old big small water fire road house game"
_LINES, _LINE_WORDS, _NEUTRAL = 4, 12, 1
_UNITS = {"ranking": "candidates", "generation": "tokens"}


def measure_backbone(
    name: str, peers: Sequence[Path], activities: Sequence[str], seconds: float
) -> dict[str, Any]:
    """Return a row for each system: candidates ranked, or tokens written, a second."""
    rows: list[dict[str, Any]] = []

    def add(activity: str, system: str, precision: str, work: Callable, **clock: Any) -> None:
        rate, unit = items_a_second(work, seconds, **clock), _UNITS[activity]
        named = {"activity": activity, "system": system, "precision": precision}
        rows.append(named | {"threads": torch.get_num_threads(), "rate": rate, "unit": unit})

    if not _UNITS.keys() & set(activities):
        raise KibitzError(f"a backbone is timed in {' and '.join(_UNITS)}; give --only one of them")
    for asked in (AUTO, INT8):
        job = _Job(kibitz.load(UNTRAINED + name, "cpu", asked))
        precision = INT8 if job.model.is_int8 else FP32
        if "ranking" in activities:
            if precision == FP32:
                add("ranking", "transformers", precision, job.rank_plainly)
            add("ranking", "kibitz", precision if job.model.is_int8 else AUTO, job.rank)
        if "generation" in activities:
            add("generation", "kibitz", precision, job.writer())
        if precision == INT8 or not is_native(INT8):
            break
    for path in peers if "generation" in activities else ():
        with open_peer(path, job.opening(), job.symbols) as peer:
            add("generation", peer.name, peer.precision, job.writer(peer.write), others=peer.busy)
    return {"rows": rows}


class _Job:
    """A Job is a run of moments that share their opening, and nothing else."""

    def __init__(self, commenter: Any) -> None:
        self._pipeline, self._prompt = commenter.pipeline, commenter.prompt
        self.model, self._vocabulary = commenter.model, commenter.task.profile.vocabulary
        self.symbols = self.model._tokenizer.convert_ids_to_tokens
        self._ranked = self._moments(seed=-1)

    def _moments(self, seed: int) -> Iterator[Prompt]:
        words = Random(seed)
        for turn in count():
            lines = [" ".join(words.choices(_WORDS.split(), k=_LINE_WORDS)) for _ in range(_LINES)]
            yield self._prompt(
                speech=lines, n=DRAWS, oversample=1, sentiment=_NEUTRAL, steering=0, seed=turn
            )

    def _ids(self, prompt: Prompt, sentiment: int | None = _NEUTRAL) -> list[int]:
        [context] = self.model.contexts(self._pipeline.model.batch([prompt.example]))
        return context + self.model.transcript.marker(sentiment)

    def opening(self) -> list[int]:
        moments = self._moments(seed=0)
        first, *others = (self._ids(next(moments)) for _ in range(MOMENTS))
        return first[: min(shared_length(first, other) for other in others)]

    def writer(self, peer: Callable[[list[list[int]]], int] | None = None) -> Callable[[], int]:
        """Return what writes for the next moments. Its first call, which is not timed, has one."""
        moments, sizes = self._moments(seed=0), iter([1])

        def write() -> int:
            prompts = [next(moments) for _ in range(next(sizes, MOMENTS))]
            if peer:
                return peer(list(map(self._ids, prompts)))
            search = self._pipeline.writer.generator(prompts[0].options).search
            search.min_len = search.max_len_b = TOKENS - 1  # the line break follows
            return TOKENS * sum(map(len, self._pipeline.writer.draw(prompts)))

        return write

    def rank(self) -> int:
        self._pipeline.rank([next(self._ranked)], [_CANDIDATES], Ranking(scoring="sum"))
        return len(_CANDIDATES)

    @torch.no_grad()
    def rank_plainly(self) -> int:
        """Use the backbone as its manual does, with one pass for each candidate."""
        prompt, scored = self._ids(next(self._ranked), None), _CANDIDATES[::11]  # all cost alike
        for text in scored:
            words = self.model.transcript.line(
                [*self._vocabulary.encode(text), self._vocabulary.eos]
            )
            tokens = torch.tensor([prompt + words[:-1]])
            logits = self.model.backbone(tokens, logits_to_keep=len(words), use_cache=False).logits
            logits[0].log_softmax(-1)[range(len(words)), words].sum()
        return len(scored)
