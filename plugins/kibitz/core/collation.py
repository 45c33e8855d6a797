"""This module pads examples into fairseq's samples, and into batches."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from fairseq.utils import apply_to_sample
from torch import Tensor

from kibitz.core.batch import Batch, Dimensions
from kibitz.core.rows import to_device
from kibitz.corpus.examples import Example


def collate(
    samples: Sequence[tuple[int, Example]], dimensions: Dimensions, shares_contexts: bool = False
) -> dict[str, Any]:
    """Return a fairseq sample, with the longest context first, as fairseq's LSTM needs."""
    ids, examples = zip(*sorted(samples, key=lambda pair: -len(pair[1].context)), strict=True)
    sample = _sample(ids, examples, dimensions)
    if shares_contexts:
        inputs = np.array([_inputs(example) for example in examples], object)
        sample["moment"]["context_index"] = np.append(0, np.cumsum(inputs[1:] != inputs[:-1]))
    return sample


def _inputs(example: Example) -> bytes:
    """Return bytes that are equal for two examples only if a model reads the same in both."""
    parts = (example.context, example.token_ages(), example.frames)
    return b"%d " % example.spoken + b"|".join(each.tobytes() for each in parts if each is not None)


def batch_in_order(
    examples: Sequence[Example], dimensions: Dimensions, device: torch.device
) -> Batch:
    return Batch.from_sample(on_device(_sample(range(len(examples)), examples, dimensions), device))


def on_device(sample: dict[str, Any], device: torch.device) -> dict[str, Any]:
    return apply_to_sample(partial(to_device, device=device), sample)


def _sample(
    ids: Sequence[int], examples: Sequence[Example], dimensions: Dimensions
) -> dict[str, Any]:
    """Pad examples into a sample. Its `net_input` holds only what fairseq's own models take."""
    pad = partial(_pad, value=dimensions.pad)
    net_input = {
        "src_tokens": pad([example.context for example in examples]),
        "src_lengths": torch.tensor([len(example.context) for example in examples]),
    }
    moment: dict[str, Any] = {
        "seconds": torch.tensor([example.second for example in examples]),
        "groups": torch.tensor([example.group for example in examples]),
        "ages": pad([example.token_ages() for example in examples]),
        "seeds": [example.seed for example in examples],
    }
    if dimensions.speech:
        spoken = torch.tensor([example.spoken for example in examples])
        moment["is_speech"] = torch.arange(net_input["src_tokens"].shape[1]) < spoken.unsqueeze(1)
    if dimensions.frames:
        moment["frames"], moment["has_frame"] = _frames(examples, dimensions)
    for name in ("sentiment", "following"):
        if getattr(examples[0], name) is not None:
            moment[name] = torch.tensor([getattr(example, name) for example in examples])
    comments = [example.comment for example in examples if example.comment is not None]
    if comments:
        moment["comment_lengths"] = np.array([len(comment) for comment in comments])
        net_input["prev_output_tokens"] = pad(
            [[dimensions.eos, *each[:-1].tolist()] for each in comments]
        )
    target = pad(comments) if comments else None
    tokens = (net_input["src_tokens"], target)
    moment["host_tokens"] = tuple(each.numpy() for each in tokens if each is not None)
    if any(example.cache for example in examples):
        moment["caches"] = [example.cache for example in examples]
    if any(example.preface for example in examples):
        moment["prefaces"] = [example.preface for example in examples]
    return {
        "id": torch.tensor(ids),
        "nsentences": len(ids),
        "ntokens": sum(map(len, comments)),
        "net_input": net_input,
        "target": target,
        "moment": moment,
    }


def _pad(sequences: Sequence[Any], value: int) -> Tensor:
    padded = np.full((len(sequences), max(map(len, sequences))), value, np.int64)
    for row, tokens in zip(padded, sequences, strict=True):
        row[: len(tokens)] = tokens
    return torch.from_numpy(padded)


def _frames(examples: Sequence[Example], dimensions: Dimensions) -> tuple[Tensor, Tensor]:
    """Return the frames and their mask. The latest frame is always in the last slot."""
    frames = np.zeros((len(examples), dimensions.frames, dimensions.frame_dim), np.float32)
    has_frame = np.zeros(frames.shape[:2], bool)
    for row, example in enumerate(examples):
        if example.frames is not None and len(example.frames):
            frames[row, -len(example.frames) :] = example.frames
            has_frame[row, -len(example.frames) :] = True
    return torch.from_numpy(frames), torch.from_numpy(has_frame)
