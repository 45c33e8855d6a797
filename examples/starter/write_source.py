"""Writes the starter's corpus as subtitles and comment files: write_source.py LANGUAGE... OUT

A post is written as a video with one spoken line. One scene in 25 is held out for validation.
"""

import json
import sys
from itertools import count, groupby
from pathlib import Path

from kibitz.media.subtitles import Line, write_subtitles
from kibitz.starter.corpus import read_corpus

*languages, out = sys.argv[1:]
for language in languages:
    for scene, beats in groupby(read_corpus(language), lambda beat: beat.scene):
        path = Path(out, "train" if scene % 25 else "valid", f"{language}-{scene:04}")
        path.parent.mkdir(parents=True, exist_ok=True)
        seconds, lines, rows = count(0, 2), [], []
        for beat in beats:
            lines += [Line(time := next(seconds), text, time + 2) for text in beat.lines]
            rows += [
                json.dumps({"time": time + 1, "text": text, "sentiment": sentiment}) + "\n"
                for text, sentiment in beat.reactions.items()
            ]
        write_subtitles(path.with_suffix(".srt"), lines)
        path.with_suffix(".jsonl").write_text("".join(rows))
