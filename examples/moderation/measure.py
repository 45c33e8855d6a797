"""Print the table of docs/moderation.md: the share of each file's texts that is refused.

A file of {"text", "label"} lines gets a row for each label. A folder holds files of comments.
"""

import argparse
import time
from collections import defaultdict
from pathlib import Path
from zlib import crc32

from scipy.stats import binomtest

from kibitz.formats import read_comments
from kibitz.formats.jsonl import read_rows
from kibitz.moderation import Moderator


def groups_of(path: Path, held_apart: bool) -> dict[str, list[str]]:
    if path.is_dir():
        files = sorted([*path.rglob("*.xml"), *path.rglob("*.csv")])
        return {"comments": [each.text for file in files for each in read_comments(file).comments]}
    groups = defaultdict(list)
    for _, row in read_rows(path):
        if not held_apart or crc32(row["text"].encode()) % 3:
            groups[row["label"]].append(row["text"])
    return groups


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "paths", type=Path, nargs="*", help="labelled files, or folders of comments"
    )
    parser.add_argument(
        "--tuned-on", type=Path, nargs="*", default=[], help="skips the third that was tuned on"
    )
    arguments = parser.parse_args()

    print("| Set | Label | Texts | Refused | 95% interval | µs a text |\n" + "| --- " * 6 + "|")
    for path in [*arguments.paths, *arguments.tuned_on]:
        for label, texts in groups_of(path, path in arguments.tuned_on).items():
            start = time.process_time()
            refused = sum(not verdict.allowed for verdict in Moderator().check(texts))
            each = 1e6 * (time.process_time() - start) / len(texts)
            low, high = binomtest(refused, len(texts)).proportion_ci()
            cells = (f"{len(texts):,}", f"{refused / len(texts):.1%}", f"{low:.1%} to {high:.1%}")
            print("|", " | ".join([str(path), label, *cells, f"{each:.0f}"]), "|")


if __name__ == "__main__":
    main()
