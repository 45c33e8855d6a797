"""This module runs a search whose beam is 1, without fairseq's bookkeeping for wider beams.

That bookkeeping copies every row's cache at each token, and waits for a GPU several times in it.
"""

from dataclasses import dataclass, replace
from typing import Any

import torch
from fairseq.sequence_generator import SequenceGenerator
from torch import Tensor

from kibitz.core import Rows
from kibitz.decoding.search import Cursor, Greedy, KeyedSampling
from kibitz.errors import KibitzError

Hypothesis = dict[str, Any]  # fairseq's dict, plus the `sentiment` that was asked for, if any

_STEPS_BETWEEN_WAITS = 4  # on a GPU, writing on past the end costs less than asking at each token


@dataclass(frozen=True)
class _Drafts(Rows):
    """This record holds what each row has written so far."""

    keys: Tensor  # [rows], of their noise
    tokens: Tensor  # [rows, 1 + steps], after the end token that a decoder reads first
    totals: Tensor  # [rows, steps], the log-probability up to each token
    attention: Tensor | None = None  # [rows, context tokens, steps]


def has_single_beam(search: SequenceGenerator) -> bool:
    """Tell whether `search_single_beam` can take the place of `search.generate`."""
    is_ours = isinstance(search.search, Greedy | KeyedSampling)
    return is_ours and search.beam_size == 1 and search.lm_model is None


def search_single_beam(
    search: SequenceGenerator, state: Rows, keys: Tensor
) -> list[list[Hypothesis]]:
    """Return what `search` would find for each row of `state`, with its tensors on the CPU."""
    cursor, rows = Cursor(state), torch.arange(len(keys))
    no_totals = keys.new_zeros(len(keys), 0, dtype=torch.float32)
    drafts = _Drafts(keys, keys.new_full((len(keys), 1), search.eos), no_totals)
    found: dict[int, Hypothesis] = {}
    steps_between_waits = 1 if keys.is_cpu else _STEPS_BETWEEN_WAITS
    for step in range(search.max_len_b + 1):
        drafts = _extended(search, cursor, drafts, step)
        if (step + 1) % steps_between_waits and step < search.max_len_b:
            continue
        has_ended = (drafts.tokens[:, 1:] == search.eos).any(1).cpu() | (step == search.max_len_b)
        if has_ended.any():
            ended, going = has_ended.nonzero()[:, 0], (~has_ended).nonzero()[:, 0]
            found.update(zip(rows[ended].tolist(), _finished(search, drafts.select(ended))))  # noqa: B905
            if not len(going):
                break
            cursor, drafts, rows = (
                Cursor(cursor.state.select(going)),
                drafts.select(going),
                rows[going],
            )
    return [[found[row]] for row in range(len(keys))]


def _extended(search: SequenceGenerator, cursor: Cursor, drafts: _Drafts, step: int) -> _Drafts:
    """Add one token to each row. The filter bans the padding and the unknown word."""
    log_probs, attention = search.model.forward_decoder(
        drafts.tokens, cursor, None, search.temperature
    )
    if step == search.max_len_b:
        log_probs[:, : search.eos] = log_probs[:, search.eos + 1 :] = -torch.inf
    elif step < search.min_len:
        log_probs[:, search.eos] = -torch.inf
    log_probs = search.repeat_ngram_blocker(drafts.tokens, log_probs, len(log_probs), 1, step)
    total, token, _ = search.search.step(
        step, log_probs.unsqueeze(1), drafts.totals.unsqueeze(1), drafts.tokens, drafts.keys
    )
    if attention is not None:
        earlier = () if drafts.attention is None else (drafts.attention,)
        attention = torch.cat([*earlier, attention.float().unsqueeze(2)], 2)
    tokens, totals = torch.cat([drafts.tokens, token], 1), torch.cat([drafts.totals, total], 1)
    return replace(drafts, tokens=tokens, totals=totals, attention=attention)


def _finished(search: SequenceGenerator, drafts: _Drafts) -> list[Hypothesis]:
    """Cut each row after its first end token, and return it in fairseq's form."""
    tokens, totals, nothing = drafts.tokens[:, 1:].cpu(), drafts.totals.cpu(), torch.empty(0)
    attention = None if drafts.attention is None else drafts.attention.cpu()
    lengths = (tokens == search.eos).byte().argmax(1) + 1
    scores = totals.gather(1, lengths.unsqueeze(1) - 1)[:, 0]
    if scores.isnan().any():
        raise KibitzError("the model's scores are not numbers; in half precision, try fp32")
    if search.normalize_scores:
        scores = scores / lengths**search.len_penalty
    each_token = totals.diff(dim=1, prepend=torch.zeros_like(totals[:, :1]))
    return [
        {
            "tokens": tokens[row, :length],
            "score": scores[row],
            "attention": nothing if attention is None else attention[row, :, :length],
            "alignment": nothing,
            "positional_scores": each_token[row, :length],
        }
        for row, length in enumerate(lengths.tolist())
    ]
