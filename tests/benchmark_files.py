"""Tiny folders in the layouts of the benchmarks, with made-up records.

Each has train, dev and test files, a dictionary and features. Held-out video records have five true
comments among `CANDIDATES`.
"""

import json
import pickle
import random
from itertools import product
from unittest import mock

import numpy as np
import torch

from tests.commands import write_rows

FEATURES = 16
SECONDS = 12
CANDIDATES = 20
SPLIT_VIDEOS = {"train": (0, 1, 2, 3), "dev": (4, 5), "test": (6, 7)}
HELD_OUT_SECONDS = (3, 6, 9)

_SUBJECTS = ("小猫", "音乐", "画面", "故事", "主角", "结局", "字幕", "开头")
_VERDICTS = {"太 好看 了": 0, "真 可爱": 2, "来 了": 4, "在 这里": 6, "真 无聊": 7, "太 难看 了": 9}
SKEP = {f"{subject} {v}": _VERDICTS[v] for subject, v in product(_SUBJECTS, _VERDICTS)}
_TEXTS = list(SKEP)
WORDS = sorted({word for text in _TEXTS for word in text.split()} | {"今天", "新闻", "报道"})


def frame(video, second):
    """Its first two features say whose it is."""
    features = np.random.default_rng([video, second]).random(FEATURES, np.float32)
    features[:2] = video, second
    return features


def write_dictionary(path, words=WORDS):
    symbols = ["<PAD>", "<BOS>", "<EOS>", "<UNK>", "<&&&>", *words]
    ids = {symbol: index for index, symbol in enumerate(symbols)}
    path.write_text(json.dumps({"word2id": ids, "id2word": dict(enumerate(symbols))}))


def save_from_cuda(content, path, zipped=False):
    with mock.patch("torch.serialization.location_tag", return_value="cuda:0"):
        torch.save(content, path, _use_new_zipfile_serialization=zipped)


def write_livebot(folder, skep=True):
    """With `skep`, the files are So-TVAE's, which have sentiment labels."""
    for split, videos in SPLIT_VIDEOS.items():
        rows = []
        for row in _rows(split, videos):
            context = [text for texts in row["context"].values() for text in texts][:5]
            first = row["comment"] if split == "train" else row["comment"][0]
            row |= {"time": row["time"] + 1, "context": " <&&&> ".join(context)}
            rows.append(row | {"skep": SKEP[first]} if skep else row)
        kind = "context" if split == "train" else "candidate"
        write_rows(folder / f"{split}-{kind}{'-skep10' if skep else ''}.json", rows)
    write_dictionary(folder / "dicts-30000.json")
    save_from_cuda(_frames(int, torch.from_numpy), folder / "res18.pkl")
    return folder


def write_videoic(folder):
    for split, videos in SPLIT_VIDEOS.items():
        rows = _rows(split, videos)
        for row in rows:
            own = [row["comment"]] if split == "train" else row["comment"]
            row["context"][row["time"]] = own
            row["video"] = str(row["video"])
        write_rows(folder / f"{split}.json", rows)
    write_dictionary(folder / "dict.json")
    torch.save(_frames(str, np.asarray), folder / "image.pkl", _use_new_zipfile_serialization=False)
    return folder


def write_cmac(folder):
    """Article `n` has `1 + n % 4` images, and three comments."""
    folder.mkdir(parents=True, exist_ok=True)
    rng = random.Random(0)
    for split, articles in {
        "train": range(16),
        "valid": range(16, 20),
        "test": range(20, 24),
    }.items():
        rows, images = [], []
        for article in articles:
            body = f"今天 新闻 报道 {_TEXTS[2 * article]}"
            own = np.stack([frame(article, image) for image in range(1 + article % 4)])
            rows += [{"src": body, "tgt": text} for text in rng.sample(_TEXTS, 3)]
            images += [own] * 3
        (folder / f"{split}.json").write_text(json.dumps(rows, indent=1))
        (folder / f"{split}.img").write_bytes(pickle.dumps(images, protocol=3))
    write_dictionary(folder / "dict_50000.json")
    return folder


def _rows(split, videos):
    rng, rows = random.Random(split), []
    for video, second in product(videos, range(SECONDS) if split == "train" else HELD_OUT_SECONDS):
        texts = rng.sample(_TEXTS, CANDIDATES)
        near = [second + step for step in (-1, 1, -2, 2) if second + step >= 0]
        context = {each: rng.sample(_TEXTS, 2) for each in near}
        row = {"video": video, "time": second, "context": context, "comment": texts[0]}
        if split != "train":
            marks = {text: 1 if i < 5 else 2 if i < 10 else 3 for i, text in enumerate(texts)}
            row |= {"comment": texts[:5], "candidate": dict(sorted(marks.items()))}
        rows.append(row)
    return rows


def _frames(name, vector):
    videos = [video for videos in SPLIT_VIDEOS.values() for video in videos]
    return {name(v): {s: vector(frame(v, s)) for s in range(SECONDS)} for v in videos}
