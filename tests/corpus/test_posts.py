import random

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from kibitz.corpus.arrays import Texts, open_array
from kibitz.corpus.posts import prepare_posts
from kibitz.corpus.preparation import Settings
from kibitz.corpus.profile import Profile
from kibitz.corpus.threads import prepared_pairs
from kibitz.errors import InputError
from kibitz.text import tfidf
from tests.commands import run, write_rows

SPACE = Settings(tokenizer="space")


def pairs(data, split, **options):
    decode, found = (
        Profile.read(data).vocabulary.decode,
        prepared_pairs(data, split, 99, 99, **options),
    )
    return [(decode(found[i].context), decode(found[i].comment)) for i in range(len(found))]


def test_the_three_layouts_give_one_folder_which_is_split_by_post(tmp_path):
    threads = {f"post {i}": [f"reply {i} {j}" for j in range(3)] for i in range(20)}
    flat = [(post, reply) for post, replies in threads.items() for reply in replies]
    write_rows(tmp_path / "a" / "x.jsonl", [{"post": p, "comments": c} for p, c in threads.items()])
    write_rows(tmp_path / "b" / "x.jsonl", [{"post": p, "comment": c} for p, c in flat])
    (tmp_path / "c").mkdir()
    (tmp_path / "c" / "x.tsv").write_text("".join(f"{p}\t{c}\n" for p, c in flat))

    run(
        "kibitz",
        "prepare",
        "posts",
        tmp_path / "a",
        "--out",
        tmp_path / "a-data",
        "--tokenizer",
        "space",
    )
    for name in "bc":
        prepare_posts(tmp_path / name, tmp_path / f"{name}-data", SPACE)
    folders = [
        {p.name: p.read_bytes() for p in (tmp_path / f"{n}-data").glob("*.npy")} for n in "abc"
    ]
    assert folders[0] == folders[1] == folders[2]

    data = tmp_path / "a-data"
    posts, comments = Texts(data, "posts"), Texts(data, "comments")
    owners, splits = open_array(data, "owners"), open_array(data, "splits")
    assert list(zip(map(posts.__getitem__, owners), comments, strict=True)) == flat
    assert [len(set(owners[splits == split])) for split in range(3)] == [18, 1, 1]
    assert len(pairs(data, "test")) == 3 and len(pairs(data, "test", every_comment=False)) == 1


def test_scattered_rows_of_one_post_stay_together_and_overlap_is_reported(tmp_path):
    rows = [{"post": post, "comment": f"on {post}"} for post in "abab"]
    write_rows(tmp_path / "src" / "train.jsonl", rows)
    write_rows(tmp_path / "src" / "valid.jsonl", rows[:1])
    summary = prepare_posts(tmp_path / "src", tmp_path / "data", SPACE)
    assert list(open_array(tmp_path / "data", "owners")) == [0, 1, 0, 1, 2]
    assert "more than one of the given splits: 1" in str(summary)


@pytest.mark.parametrize("products_at_once", [5_000_000, 50])
def test_neighbours_match_a_dense_search_and_stay_within_training(
    tmp_path, monkeypatch, products_at_once
):
    monkeypatch.setattr(tfidf, "_PRODUCTS_AT_ONCE", products_at_once)
    rng, words = random.Random(0), [f"w{i}" for i in range(25)]
    threads = {
        " ".join(rng.choices(words, k=12)): [" ".join(rng.choices(words, k=6)) for _ in range(4)]
        for _ in range(30)
    }
    write_rows(
        tmp_path / "src/train.jsonl", [{"post": p, "comments": c} for p, c in threads.items()]
    )
    near = [{"post": f"{post} w0", "comments": [post]} for post in threads]  # the nearest of all
    write_rows(tmp_path / "src/valid.jsonl", near)
    prepare_posts(tmp_path / "src", tmp_path / "data", SPACE, neighbours=3)

    posts = list(threads)
    vectorizer = TfidfVectorizer(analyzer=str.split).fit(posts)
    vectors = vectorizer.transform(posts).toarray()
    expected = [(post, comment) for post in posts for comment in threads[post]]
    for post, vector in zip(posts, vectors, strict=True):
        for neighbour in np.argsort(-(vectors @ vector))[1:4]:
            offer = threads[posts[neighbour]]
            expected.append((post, offer[np.argmax(vectorizer.transform(offer) @ vector)]))
    assert pairs(tmp_path / "data", "train") == expected
    assert len(pairs(tmp_path / "data", "valid")) == 30


@pytest.mark.parametrize("posts", [0, 2])
def test_too_few_posts_are_refused(tmp_path, posts):
    write_rows(tmp_path / "x.jsonl", [{"post": f"p{i}", "comment": "c"} for i in range(posts)])
    with pytest.raises(InputError, match="too few posts"):
        prepare_posts(tmp_path / "x.jsonl", tmp_path / "data", SPACE)
