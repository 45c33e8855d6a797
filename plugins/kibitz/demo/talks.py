"""This module writes toy cooking shows: subtitles, with comments that follow what is said.

The cook names a dish, and viewers judge that dish until the next line. They are far busier after
a surprise. So the words and the pace of the comments can both be told from the speech alone.
"""

import random
from pathlib import Path

from kibitz.formats import Comment, write_comments

DISHES = ("soup", "bread", "noodles", "salad", "curry", "cake")
CALM, SURPRISE = "now we make the {}", "oh no the {} is on fire"
VERDICTS = {
    "negative": ("looks awful", "needs salt", "is ruined", "bores me"),
    "neutral": ("takes an hour", "is on the stove", "serves four", "comes next"),
    "positive": ("looks tasty", "is perfect", "made my day", "smells great"),
}
LINE_SECONDS = 8
_LINES = 15
_SHOWS = {"train": 24, "valid": 4, "test": 4}
_VIEWERS = {CALM: 3, SURPRISE: 14}  # comments after a line


def write_shows(folder: Path, seed: int = 1) -> None:
    """Write each show's comments and its subtitles side by side, in a folder for each split."""
    rng = random.Random(seed)
    for split, shows in _SHOWS.items():
        for number in range(shows):
            lines, comments = [], []
            for start in range(0, _LINES * LINE_SECONDS, LINE_SECONDS):
                dish, line = rng.choice(DISHES), rng.choice([CALM, CALM, SURPRISE])
                lines.append(Comment(start, line.format(dish)))
                for _ in range(_VIEWERS[line]):
                    time = start + 1 + rng.randrange(LINE_SECONDS * 10) / 10
                    sentiment = rng.choice(list(VERDICTS))
                    text = f"that {dish} {rng.choice(VERDICTS[sentiment])}"
                    comments.append(Comment(time, text, sentiment))
            write_comments(folder / split / f"{split}-{number:02}.srt", lines)
            write_comments(folder / split / f"{split}-{number:02}.jsonl", comments)
