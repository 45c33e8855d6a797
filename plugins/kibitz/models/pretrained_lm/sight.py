"""This module writes the prompt of a vision-language backbone, in that model's own chat form.

    User: [pictures] Video: Now we add the eggs.
    Write a viewer's short, happy reaction to this scene.
    Assistant:

Such a model has met pictures only in a chat. The token that ends its turn ends a comment.
"""

from collections.abc import Sequence
from hashlib import sha256
from typing import Any

import numpy as np
import torch

from kibitz.core import Batch, Dimensions
from kibitz.media.tower import request
from kibitz.models.pretrained_lm.transcript import Transcript, mood_names
from kibitz.models.pretrained_lm.tree import Embedded, shared_length

_REQUEST = "Write a viewer's short, {} reaction to this scene."
_ANY_MOOD = "casual"


class Chat(Transcript):
    """A Chat puts pictures and a transcript's lines in a user's turn, which asks for a comment."""

    def __init__(self, processor: Any, dimensions: Dimensions, shortest_pause: int) -> None:
        tokenizer = processor.tokenizer
        super().__init__(tokenizer, dimensions)
        self._processor, self._starts = processor, dict[int, list[int]]()
        self._lines = Transcript(tokenizer, dimensions, None, shortest_pause)
        self.line_break, self.with_break = _end_of_turn(processor), {}
        first, second = (self._ids(text, 0)[::-1] for text in "ab")
        closing = first[: shared_length(first, second)][::-1]
        self._markers = [
            tokenizer.encode(_REQUEST.format(mood), add_special_tokens=False) + closing
            for mood in (*mood_names(dimensions.sentiments), _ANY_MOOD)
        ]

    def contexts(self, batch: Batch) -> list[list[int]]:
        rows = zip(_pictures(batch), self._lines.contexts(batch), strict=True)
        return [self._start(pictures) + lines for pictures, lines in rows]

    def _start(self, pictures: Sequence[np.ndarray]) -> list[int]:
        """Return the user's turn up to its text, with the pictures' vectors in their places."""
        if (count := len(pictures)) not in self._starts:
            first, second = (self._ids(text, count) for text in "ab")
            self._starts[count] = first[: shared_length(first, second)]
        start, place = self._starts[count], self._processor.image_token_id
        tokens = (
            token for each in pictures for token in _embedded(each, start.count(place) // count)
        )
        return [next(tokens) if token == place else token for token in start]

    def _ids(self, text: str, pictures: int) -> list[int]:
        return request(self._processor, text, pictures)["input_ids"][0].tolist()


def _pictures(batch: Batch) -> list[list[np.ndarray]]:
    """Return the features of each row's different pictures. A scene's frames are all the same."""
    if batch.frames is None or batch.has_frame is None:
        return [[]] * len(batch.context)
    rows = zip(batch.frames.float().cpu().numpy(), batch.has_frame.cpu().numpy(), strict=True)
    return [list({each.tobytes(): each for each in row[has]}.values()) for row, has in rows]


def _embedded(features: np.ndarray, count: int) -> list[Embedded]:
    """Cut a picture into its tokens. A hash of it numbers them, so that no two pictures merge."""
    number = int.from_bytes(sha256(features.tobytes()).digest()[:16], "big") * count
    vectors = torch.tensor(features).view(count, -1)
    return [Embedded.of(number + at, vector) for at, vector in enumerate(vectors)]


def _end_of_turn(processor: Any) -> int:
    """Return the token that follows an answer. A tokenizer's own end token may be another one."""
    turns = {"user": "a", "assistant": "ANSWER"}
    chat = [{"role": r, "content": [{"type": "text", "text": text}]} for r, text in turns.items()]
    after = processor.apply_chat_template(chat).partition("ANSWER")[2].strip()
    tokenizer = processor.tokenizer
    return tokenizer.encode(after, add_special_tokens=False)[0] if after else tokenizer.eos_token_id
