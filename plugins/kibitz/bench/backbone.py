"""This module times a pretrained backbone in Kibitz, beside plain use of `transformers`."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import partial
from itertools import count, product
from typing import Any

import torch

import kibitz
from kibitz.bench.suite import items_a_second
from kibitz.core import Batch
from kibitz.core.collation import batch_in_order
from kibitz.core.precision import BF16, FP32, INT8, is_native
from kibitz.decoding.options import Options
from kibitz.storage.checkpoints import UNTRAINED

_POST = (
    "I finally handed in my thesis this morning. My supervisor says that the defence will be in "
    "May, so I have six weeks with nothing to do. I am thinking of cycling along the coast."
)
_OPENINGS = ["Well done!", "Good luck.", "Oh no.", "Really?", "At last!"]
_SUBJECTS = ["You", "We", "My sister", "Nobody", "Your friends"]
_ENDINGS = ["should take a tent along.", "did that last summer.", "will miss it.", "can rest now."]
_CANDIDATES = list(map(" ".join, product(_OPENINGS, _SUBJECTS, _ENDINGS)))  # 100 of them
# Reading the prompt costs as much as several tokens, so both systems write replies of one length.
_REPLIES, _TOKENS = 5, 16
_OPTIONS = Options(n=_REPLIES, oversample=1)


def measure_backbone(name: str, seconds: float) -> dict[str, Any]:
    """Return candidates ranked and tokens written a second, by each system on the same prompt."""
    rates = {}
    for precision in filter(is_native, (FP32, BF16, INT8)):
        replier: Any = kibitz.load(UNTRAINED + name, "cpu", precision, replies=True)
        search = replier.pipeline.writer.generator(_OPTIONS).search
        search.min_len = search.max_len_b = _TOKENS
        writing = partial(_write, replier)
        jobs: dict[str, Any] = {f"kibitz, {precision}": (partial(_rank, replier), writing)}
        if precision == FP32:
            plain = _Plain(replier)
            jobs = {"transformers, fp32": (plain.rank, plain.write)} | jobs
        for system, (rank, write) in jobs.items():
            rates[system] = {"candidates": _rate(rank, seconds), "tokens": _rate(write, seconds)}
    return {"threads": torch.get_num_threads(), "a_second": rates}


def _rate(job: Callable[[int], int], seconds: float) -> float:
    seeds = count()
    return round(items_a_second(lambda: job(next(seeds)), seconds), 1)


def _rank(replier: Any, seed: int) -> int:
    return len(replier.rank(_POST, _CANDIDATES, scoring="sum"))


def _write(replier: Any, seed: int) -> int:
    prompt = replace(replier.prompt(_POST), options=replace(_OPTIONS, seed=seed))
    return _TOKENS * len(replier.pipeline.writer.draw([prompt])[0])


class _Plain:
    """This uses the backbone as its manual does: one pass for each candidate, and `generate`."""

    def __init__(self, replier: Any) -> None:
        self._model, self._transcript = replier.model.backbone, replier.model.transcript
        shared = {id(weight): weight for weight in self._model.parameters()}
        self._model = deepcopy(self._model, shared)
        self._model.set_attn_implementation("sdpa")  # the library's default
        self._vocabulary = replier.task.profile.vocabulary
        example = replier.prompt(_POST).example
        batch: Batch = batch_in_order([example], replier.task.dimensions, replier.device)
        self._prompt = replier.model.contexts(batch)[0] + self._transcript.marker(None)

    @torch.no_grad()
    def rank(self, seed: int) -> int:
        scored = _CANDIDATES[seed % 10 :: 10]  # each costs the same, so a tenth gives the rate
        for text in scored:
            words = self._transcript.line([*self._vocabulary.encode(text), self._vocabulary.eos])
            tokens = torch.tensor([self._prompt + words[:-1]])
            logits = self._model(tokens, logits_to_keep=len(words), use_cache=False).logits[0]
            logits.log_softmax(-1)[range(len(words)), words].sum()
        return len(scored)

    def write(self, seed: int) -> int:
        torch.manual_seed(seed)
        end, prompt = self._transcript.line_break, torch.tensor([self._prompt])
        written = self._model.generate(
            prompt,
            attention_mask=torch.ones_like(prompt),
            do_sample=True,
            temperature=0.5,
            top_k=10,
            num_return_sequences=_REPLIES,
            min_new_tokens=_TOKENS,
            max_new_tokens=_TOKENS,
            eos_token_id=end,
            pad_token_id=end,
        )
        return written[:, len(self._prompt) :].numel()
