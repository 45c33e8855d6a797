"""This module builds the benchmark's untrained models, and random inputs of real lengths."""

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from unittest import mock

import numpy as np
import torch
from fairseq import options
from fairseq.dataclass.utils import convert_namespace_to_omegaconf
from torch import Tensor, nn

import kibitz.plugins  # noqa: F401
from kibitz.corpus.examples import Example
from kibitz.corpus.moments import TASK
from kibitz.corpus.profile import Profile
from kibitz.sentiment import class_names
from kibitz.text import TOKENIZERS, Vocabulary
from kibitz.text.vocabulary import EOS, SPECIALS
from kibitz.training.allocator import reuse_freed_memory
from kibitz.training.dataset import ExampleList
from kibitz.training.video_commenting import VideoCommentingTask

_FIRST_WORD = len(SPECIALS) + 1
_MEAN_CONTEXT, MEAN_COMMENT, _MAX_COMMENT = 28, 6, 19  # lengths in tokens
_MEAN_COMMENTS = 3  # on one moment, as in real danmaku
_BATCHES = 16  # in the training split


class Workload:
    """A Workload draws a model's inputs: words by Zipf's law, lengths by a gamma distribution."""

    def __init__(self, flags: Sequence[str], vocabulary: int, frame_dim: int) -> None:
        """Build the model that fairseq-train would build from `flags`."""
        reuse_freed_memory()  # as the commands do
        fresh = ["--task", TASK, "--save-dir", os.devnull]  # a run in this folder would be resumed
        with mock.patch.object(sys, "argv", ["bench", "none", *fresh, *flags]):
            parsed = options.parse_args_and_arch(options.get_training_parser())
        self.cfg = convert_namespace_to_omegaconf(parsed)
        counts = dict.fromkeys((f"w{index}" for index in range(vocabulary)), 1)
        words = Vocabulary.most_common(TOKENIZERS["space"](), counts, vocabulary)
        profile = Profile(TASK, words, class_names(3), frame_dim=frame_dim)
        self.task = VideoCommentingTask(self.cfg.task, profile)
        # Training then batches these as it would a corpus, by the architecture's recipe.
        size = _BATCHES * self.cfg.dataset.batch_size
        self.task.examples = lambda *_: ExampleList(self._corpus(size))  # type: ignore
        torch.manual_seed(1)
        self.model = self.task.build_model(self.cfg.model)
        self._rng = np.random.default_rng(1)
        self._frames = self._rng.normal(size=(5, frame_dim)).astype(np.float32)
        self._zipf = np.cumsum(1 / np.arange(1, vocabulary - _FIRST_WORD + 1))

    def comments(self, count: int) -> list[np.ndarray]:
        """Return random comments as token ids, without the end token."""
        return list(map(self._words, self.comment_lengths(count)))

    def comment_lengths(self, count: int) -> np.ndarray:
        lengths = self._rng.gamma(2.5, MEAN_COMMENT / 2.5, count)
        return lengths.round().clip(1, _MAX_COMMENT).astype(int)

    def moments(self, count: int) -> list[Example]:
        lengths = self._rng.gamma(8, _MEAN_CONTEXT / 8, count).astype(int).clip(max=99)
        return list(map(self._example, lengths, range(count)))

    def _corpus(self, size: int) -> list[Example]:
        """Return examples whose contexts have one length, as in a batch of a sorted corpus."""
        examples: list[Example] = []
        while len(examples) < size:
            moment = self._example(_MEAN_CONTEXT, len(examples))
            comments = self.comments(self._rng.geometric(1 / _MEAN_COMMENTS))
            examples += [replace(moment, comment=np.append(each, EOS)) for each in comments]
        return examples[:size]

    def _example(self, length: int, group: int) -> Example:
        return Example(
            context=np.append(self._words(length - 1), EOS),
            frames=self._frames,
            group=group,
            comment=np.append(self.comments(1)[0], EOS),
            sentiment=group % 3,
        )

    def _words(self, count: int) -> np.ndarray:
        return _FIRST_WORD + np.searchsorted(self._zipf, self._rng.random(count) * self._zipf[-1])


class StreamWorkload(Workload):
    """This workload's contexts are whole comments, as many as the architecture reads."""

    def moments(self, count: int) -> list[Example]:
        return [replace(self._corpus(1)[0], group=group) for group in range(count)]

    def _corpus(self, size: int) -> list[Example]:
        """Return consecutive comments, each in the context of those before it."""
        window, separator = self.task.cfg.context_comments, self.task.dimensions.separator
        comments = [np.append(each, separator) for each in self.comments(window + size)]
        return [
            replace(
                self._example(1, 0),
                context=np.append(np.concatenate(comments[at : at + window])[:-1], EOS),
                comment=np.append(comments[at + window][:-1], EOS),
            )
            for at in range(size)
        ]


class ForcedLengths(nn.Module):
    """An untrained model never ends a comment, so this n-gram blocker ends them at `lengths`."""

    def __init__(self, blocker: Callable[..., Tensor], lengths: np.ndarray) -> None:
        super().__init__()
        self._blocker, self._lengths, self._batch_size = blocker, lengths, 0

    def forward(self, tokens: Tensor, scores: Tensor, bsz: int, beam: int, step: int) -> Tensor:
        self._batch_size = self._batch_size if step else bsz
        unfinished = round(self._batch_size * float(np.mean(self._lengths > step))) * beam
        scores = self._blocker(tokens, scores, bsz, beam, step)
        scores[:unfinished, EOS] = -torch.inf
        scores[unfinished:, EOS] = 1000
        return scores
