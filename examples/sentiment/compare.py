"""Print the table of docs/sentiment.md: macro-F1 of labellers beside two trivial baselines.

    python examples/sentiment/compare.py TEST.jsonl[.gz]... [--labellers SPEC ...]

Rows are {"text", "label"}, in three classes. Each "source" gets its own column.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score

from kibitz.formats.jsonl import read_rows
from kibitz.sentiment import class_index

LABEL = [sys.executable, "-m", "kibitz", "label"]
RESAMPLES = 200


def predict(spec: str, texts: list[str]) -> np.ndarray:
    lines = "\n".join(" ".join(text.split()) for text in texts).encode()
    printed = subprocess.check_output([*LABEL, "--labeller", spec], input=lines)
    return np.array([class_index(json.loads(row)["label"], 3) for row in printed.splitlines()])


def macro_f1(truth: np.ndarray, guess: np.ndarray) -> str:
    """The score with its 95% bootstrap interval."""
    samples = np.random.default_rng(0).integers(len(truth), size=(RESAMPLES, len(truth)))
    scores = [f1_score(truth[rows], guess[rows], average="macro") for rows in samples]
    low, high = np.percentile(scores, [2.5, 97.5])
    return f"{f1_score(truth, guess, average='macro'):.3f} ({low:.2f} to {high:.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tests", type=Path, nargs="+")
    parser.add_argument("--labellers", nargs="*", default=[], help="more labellers to compare")
    args = parser.parse_args()

    rows = [row for test in args.tests for _, row in read_rows(test) if row["text"].strip()]
    texts = [row["text"] for row in rows]
    truth = np.array([class_index(row["label"], 3) for row in rows])
    sources = np.array([row.get("source", "all") for row in rows])
    commonest = {source: np.bincount(truth[sources == source]).argmax() for source in set(sources)}

    guesses = {
        "The set's commonest class": np.array([commonest[source] for source in sources]),
        "Random, uniform": np.random.default_rng(0).integers(3, size=len(rows)),
        **{f"`{spec}`": predict(spec, texts) for spec in ["default", *args.labellers]},
    }

    columns = {source: sources == source for source in dict.fromkeys(sources)}
    heads = (f"`{source}` ({mask.sum():,} texts)" for source, mask in columns.items())
    print("| Labeller |", " | ".join(heads), "|")
    print("| --- " * (1 + len(columns)) + "|")
    for name, guess in guesses.items():
        cells = (macro_f1(truth[mask], guess[mask]) for mask in columns.values())
        print(f"| {name} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
