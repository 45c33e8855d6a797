"""This module serves examples as a fairseq dataset, and pads them into batches."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from fairseq.data import FairseqDataset
from fairseq.utils import apply_to_sample
from torch import Tensor

from kibitz.core import Batch, Dimensions
from kibitz.core.rows import to_device
from kibitz.corpus.examples import Example, Examples

_DROPS = (Example.without_context, Example.without_comments, Example.without_speech)


class CommentDataset(FairseqDataset):
    """This fairseq dataset shuffles, limits and batches the examples of one split."""

    def __init__(
        self,
        examples: Examples,
        dimensions: Dimensions,
        shuffle_seed: int | None = None,
        limit: int = 0,
        context_dropout: float = 0.0,
        run_length: int = 1,
        comments_dropout: float = 0.0,
        speech_dropout: float = 0.0,
    ) -> None:
        """With a `limit`, only so many examples are served: the same ones in every run."""
        self.examples, self._dimensions, self._seed = examples, dimensions, shuffle_seed
        self._sizes = np.maximum(examples.context_sizes, examples.comment_sizes)
        self.served: np.ndarray = np.arange(len(examples))
        if limit:
            self.served = np.sort(np.random.default_rng(0).permutation(self.served)[:limit])
        self._epoch, self._run_length = 1, run_length
        self._dropouts = np.cumsum([context_dropout, comments_dropout, speech_dropout])

    def __len__(self) -> int:
        return len(self.examples)

    def __getitem__(self, index: int) -> tuple[int, Example]:
        example = self.examples[index]
        if self._dropouts[-1]:  # a function of the example, so that a resumed run is the same
            draw = np.random.default_rng([self._seed or 0, self._epoch, index]).random()
            if draw < self._dropouts[-1]:
                example = _DROPS[self._dropouts.searchsorted(draw, "right")](example)
        return int(index), example

    def num_tokens(self, index: int) -> int:
        return self._sizes[index]

    size = num_tokens

    def num_tokens_vec(self, indices: np.ndarray) -> np.ndarray:
        return self._sizes[indices]

    def filter_indices_by_size(
        self, indices: np.ndarray, max_sizes: Any
    ) -> tuple[np.ndarray, list]:
        return indices, []  # the window has already cut every example to size

    @property
    def can_reuse_epoch_itr_across_epochs(self) -> bool:
        return self._seed is None

    def set_epoch(self, epoch: int) -> None:
        self._epoch = epoch

    def ordered_indices(self) -> np.ndarray:
        """Sort by context length, to avoid padding. In training, shuffle within each length.

        With a `run_length`, runs of consecutive examples are shuffled instead, and stay whole.
        """
        order = self.served
        if self._seed is not None and self._run_length > 1:
            rng = np.random.default_rng([self._seed, self._epoch])
            order = np.roll(order, rng.integers(self._run_length))
            whole, rest = np.split(order, [len(order) - len(order) % self._run_length])
            return np.append(rng.permutation(whole.reshape(-1, self._run_length)), rest)
        if self._seed is not None:
            order = np.random.default_rng([self._seed, self._epoch]).permutation(order)
        return order[np.argsort(self.examples.context_sizes[order], kind="stable")]

    def collater(self, samples: list[tuple[int, Example]]) -> dict[str, Any]:
        return collate(samples, self._dimensions) if samples else {}


class ExampleList(list[Example]):
    """This list holds examples in memory for inference, so they have no comments."""

    def __init__(self, examples: Sequence[Example]) -> None:
        super().__init__(examples)
        self.context_sizes = np.array([len(example.context) for example in examples])
        self.comment_sizes = np.zeros_like(self.context_sizes)


def collate(samples: Sequence[tuple[int, Example]], dimensions: Dimensions) -> dict[str, Any]:
    """Return a fairseq sample, with the longest context first, as fairseq's LSTM needs."""
    ids, examples = zip(*sorted(samples, key=lambda pair: -len(pair[1].context)), strict=True)
    return _sample(ids, examples, dimensions)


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
