"""A video or a post that comes twice must not be both learned and tested on."""

import numpy as np
import pytest
from PIL import Image

from kibitz.corpus.arrays import Texts, open_array
from kibitz.media import pictures
from tests.commands import in_process, write_rows
from tests.corpus.test_danmaku import video, words_by_split

ORIGINAL = video("a", 40)


def prepare(kind, folder, *flags):
    flags = "--out", folder / "data", "--tokenizer", "space", *flags
    in_process("kibitz", "prepare", kind, folder / "src", *flags)
    return folder / "data"


def write_splits(folder, copy):
    for name, rows in {"train/a": ORIGINAL, "valid/b": video("b"), "test/c": video("c")}.items():
        write_rows(folder / f"src/{name}.jsonl", rows)
    write_rows(folder / "src/test/again.jsonl", copy)


@pytest.mark.parametrize(
    "copy",
    [
        ORIGINAL,
        ORIGINAL[::2],
        [row | {"time": row["time"] + 0.4} for row in ORIGINAL] + video("a later", 60),
        [row | {"time": row["time"] + 90} for row in ORIGINAL[10:]],
    ],
    ids=["exact", "thinned", "downloaded later", "cut and shifted"],
)
def test_a_training_video_copied_into_test_stays_in_training(tmp_path, capsys, copy):
    write_splits(tmp_path, copy)
    assert words_by_split(prepare("danmaku", tmp_path)) == [{"a"}, {"b"}, {"c"}]
    report = capsys.readouterr().err
    assert "copies of each other: 2, such as test/again and train/a" in report
    assert "1 left the split that you gave; these two are in train" in report


def test_the_same_frames_with_other_comments_are_a_copy(tmp_path):
    write_splits(tmp_path, video("other", 40))
    for name in ("train/a", "test/again"):
        np.save(tmp_path / f"src/{name}.npy", np.eye(40))
    data = prepare("danmaku", tmp_path, "--features", tmp_path / "src")
    assert words_by_split(data) == [{"a", "other"}, {"b"}, {"c"}]


def test_videos_that_only_share_their_phrases_are_no_copies(tmp_path, capsys):
    write_splits(tmp_path, [row | {"time": 7 * row["time"] % 41} for row in ORIGINAL])
    assert words_by_split(prepare("danmaku", tmp_path))[2] == {"a", "c"}
    assert "copies" not in capsys.readouterr().err


def test_copies_are_held_out_together(tmp_path):
    for word in "abcd":
        for name in (word, f"{word} (1)"):
            write_rows(tmp_path / f"src/{name}.jsonl", video(word))
    assert list(map(len, words_by_split(prepare("danmaku", tmp_path)))) == [2, 1, 1]


def test_validating_on_all_the_training_videos_is_allowed_with_a_warning(tmp_path, capsys):
    for name in ("train/a", "valid/a"):
        write_rows(tmp_path / f"src/{name}.jsonl", ORIGINAL)
    assert words_by_split(prepare("danmaku", tmp_path)) == [{"a"}, {"a"}, set()]
    assert "figures will be too good" in capsys.readouterr().err


def thread(word, post=None, **fields):
    comments = [f"{word} {number}" for number in range(6)]
    return {"post": f"On {word}!" if post is None else post, "comments": comments, **fields}


def test_a_copied_thread_moves_but_a_known_post_with_new_comments_stays(tmp_path, capsys):
    write_rows(tmp_path / "src/train.jsonl", [thread("a"), thread("b")])
    write_rows(tmp_path / "src/valid.jsonl", [thread("c")])
    write_rows(tmp_path / "src/test.jsonl", [thread("a", "RT on a"), thread("new", "on B")])
    assert words_by_split(prepare("posts", tmp_path)) == [{"a", "b"}, {"c"}, {"new"}]
    report = capsys.readouterr().err
    assert "such as test.jsonl line 1 and train.jsonl line 1" in report
    assert "more than one of the given splits: 1" in report


def test_pictures_alone_are_held_out_by_content_and_decoded_once(tmp_path, monkeypatch):
    rows = [thread(f"p{n % 4} n{n}", "", images=[f"{n}.png"]) for n in range(8)]
    write_rows(tmp_path / "src/x.jsonl", [*rows, thread("lost", "", images=["lost.png"])])
    for number in range(8):
        Image.new("L", (9, 9), 50 * (number % 4)).save(tmp_path / f"src/{number}.png")
    decode, decoded = pictures.decode_picture, []
    monkeypatch.setattr(pictures, "decode_picture", lambda *a: decoded.append(a) or decode(*a))
    data = prepare("posts", tmp_path, "--frame-encoder", "pixels", "--skip-unreadable")
    assert list(map(len, words_by_split(data))) == [2, 1, 1]
    assert list(Texts(data, "posts")) == [""] * 8 and len(decoded) == 8
    assert np.ptp(open_array(data, "frames")[:4, 0]) > 1
