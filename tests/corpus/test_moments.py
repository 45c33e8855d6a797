import random

import numpy as np
import pytest

from kibitz.corpus.danmaku import prepare_danmaku
from kibitz.corpus.moments import Moments, Window
from kibitz.corpus.preparation import Settings
from kibitz.corpus.profile import Profile
from kibitz.errors import InputError
from tests.commands import write_rows


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("moments"), random.Random(0)
    videos = [
        [
            {"time": time, "text": " ".join(rng.choices("abcde", k=rng.randint(1, 6))), "label": 1}
            for time in sorted(rng.randrange(seconds * 4) / 4 for _ in range(25))
        ]
        for seconds in (1, 1, 12, 40)
    ]
    for split in ("train", "valid"):
        for number, rows in enumerate(videos):
            write_rows(folder / "src" / split / f"{number}.jsonl", rows)
    prepare_danmaku(folder / "src", folder / "data", Settings(tokenizer="space"))
    return folder / "data", videos


@pytest.mark.parametrize("split", ["train", "valid"])
@pytest.mark.parametrize(("comments", "context_tokens"), [(3, 100), (0, 100), (50, 9)])
def test_examples_match_a_plain_reading_of_the_files(corpus, split, comments, context_tokens):
    data, videos = corpus
    vocabulary = Profile.read(data).vocabulary
    expected = []
    for rows in videos:
        for index, row in enumerate(rows):
            earlier = [r["text"].split()[:4] for r in rows if r["time"] < int(row["time"])]
            if split == "train" or len(earlier) == index:
                latest = earlier[-comments:] if comments else []
                context = [*" <sep> ".join(map(" ".join, latest)).split(), "</s>"]
                expected.append((context[-context_tokens:], [*row["text"].split(), "</s>"][:5]))

    moments = Moments(
        data, split, Window(comments, 0, 4, context_tokens, vocabulary.separator), split == "train"
    )
    symbols = np.array(vocabulary.symbols)
    examples = [moments[i] for i in range(len(moments))]
    assert [(list(symbols[e.context]), list(symbols[e.comment])) for e in examples] == expected
    assert list(moments.context_sizes) == [len(context) for context, _ in expected]
    assert list(moments.comment_sizes) == [len(comment) for _, comment in expected]


@pytest.mark.parametrize(("second", "frames"), [(0, [0]), (4, [2, 3, 4]), (99, [3, 4, 5])])
def test_a_clip_never_looks_ahead(second, frames):
    assert list(Window(5, 3, 20, 100, 4).clip(np.arange(6), second)) == frames


def test_a_missing_split_lists_the_others(corpus):
    with pytest.raises(InputError, match="no test split, only train, valid"):
        Moments(corpus[0], "test", Window(5, 0, 20, 100, 4))
