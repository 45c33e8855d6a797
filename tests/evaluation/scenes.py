"""This module makes up a corpus whose comments name their own video and second."""

import random

from kibitz.corpus.danmaku import prepare_danmaku
from kibitz.corpus.preparation import Settings
from tests.commands import write_rows


def prepare_scenes(folder, test_seconds=(200, 200, 30)):
    """Two comments a second, each unique, which name their video, second and ten-second scene."""
    rng = random.Random(0)
    videos = [("train", 200)] * 3 + [("valid", 200)] + [("test", each) for each in test_seconds]
    for video, (split, seconds) in enumerate(videos):
        rows = [
            {"time": tick / 2, "text": f"v{video} s{tick // 2} scene{tick // 20} w{rng.random()}"}
            for tick in range(2 * seconds)
        ]
        write_rows(folder / "src" / split / f"{video}.jsonl", rows)
    prepare_danmaku(folder / "src", folder / "data", Settings("space", 300))
    return folder / "data"
