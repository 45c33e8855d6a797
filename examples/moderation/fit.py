"""Fit the Chinese classifier that ships in kibitz/moderation/data (docs/moderation.md)."""

import argparse
import json
from pathlib import Path
from zlib import crc32

from kibitz.formats.textfile import read_text
from kibitz.moderation.patterns import DATA, fold
from kibitz.sentiment.linear import LinearLabeller

MAX_FEATURES = 30_000  # all 235,000 did no better on the tenth that is held apart
REPEATS = 5  # a harmless comment counts as this many texts, since COLD has none like them


def harmless_texts() -> list[str]:
    """Return mentions of groups and talk of plots, which COLD alone would teach it to refuse."""
    _, groups, *lines = read_text(Path(__file__).with_name("harmless.txt")).splitlines()
    of_groups = [line.format(group) for line in lines if "{}" in line for group in groups.split()]
    return of_groups + REPEATS * [line for line in lines if "{}" not in line]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cold", type=Path, help='COLD\'s training set as {"text", "label"} lines')
    parser.add_argument("--out", type=Path, default=DATA)
    arguments = parser.parse_args()

    rows = map(json.loads, read_text(arguments.cold).strip().split("\n"))
    # A tenth is held apart, for choosing the threshold.
    pairs = [(r["text"], r["label"] == "toxic") for r in rows if crc32(r["text"].encode()) % 10]
    pairs += [(text, False) for text in harmless_texts()]
    texts, labels = [fold(text) for text, _ in pairs], [int(toxic) for _, toxic in pairs]
    LinearLabeller.fit(texts, labels, MAX_FEATURES).save(arguments.out)


if __name__ == "__main__":
    main()
