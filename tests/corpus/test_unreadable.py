"""One run names every file that cannot be read, and --skip-unreadable goes on without them."""

import pytest
from PIL import Image

from kibitz.corpus.arrays import Ragged, Texts
from kibitz.demo.videos import write_video
from kibitz.errors import InputError
from tests.commands import in_process, write_rows

BROKEN = ["0.xml", "e.jsonl", "gone.csv", "0.mp4", "b.mp4", "d.mp4", "c.srt.gz"]


def prepare(kind, source, *flags):
    flags += ("--tokenizer", "space", "--frame-encoder", "pixels")
    in_process("kibitz", "prepare", kind, source, "--out", source.parent / "data", *flags)
    return source.parent / "data"


@pytest.fixture
def videos(tmp_path):
    source = tmp_path / "src"
    for name in "abcd":
        write_rows(source / f"{name}.jsonl", [{"time": i, "text": name} for i in range(3)])
    for name in "ac":
        write_video(source / f"{name}.mp4", ["red"] * 2)
    (source / "a.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\nsaid\n")
    for name in ("0.xml", "0.mp4", "b.mp4"):
        (source / name).write_text("404 Not Found")
    (source / "c.srt.gz").write_bytes(b"\x1f\x8b\x08 half a download")
    for name in ("gone.csv", "d.mp4"):
        (source / name).symlink_to(tmp_path / "unplugged disk")
    write_rows(source / "e.jsonl", [{"time": 1, "text": "e", "label": "great"}])
    return source, "--videos", source, "--subtitles", source


@pytest.fixture
def posts(tmp_path):
    source = tmp_path / "src"
    images = {"a": ["good.png", "bad.png"], "b": ["gone.png"], "c": ["bad.png"]}
    rows = [{"post": post, "comment": "fine", "images": images[post]} for post in images]
    write_rows(source / "posts.jsonl", rows)
    Image.new("RGB", (8, 8)).save(source / "good.png")
    for name in ("0.xlsx", "bad.png", "z.jsonl"):
        (source / name).write_bytes(b"PK\x03\x04 half a download")
    return source


def test_every_unreadable_file_of_a_video_corpus_is_named(videos, tmp_path):
    with pytest.raises(InputError, match=r"7 files cannot be read.*--skip-unreadable") as refused:
        prepare("danmaku", *videos)
    listed = str(refused.value).splitlines()[1:]
    assert [sum(name in line for line in listed) for name in BROKEN] == [1] * 7
    assert not (tmp_path / "data").exists()


def test_a_video_corpus_is_prepared_without_them(videos, capsys):
    data = prepare("danmaku", *videos, "--skip-unreadable")
    assert "".join(Texts(data, "comments")) == "aaabbbcccddd"
    assert list(Ragged.open(data, "frames").lengths()) == [2, 0, 2, 0]
    assert list(Texts(data, "speech")) == ["said"]
    report = capsys.readouterr().err
    counts = ["3 unreadable comment files", "2 unreadable videos", "1 unreadable subtitle files"]
    for fact in {*counts, "2 of 4 videos, by pixels", *BROKEN} - {"0.mp4"}:  # it has no comments
        assert fact in report


def test_every_unreadable_post_file_and_image_is_named_once(posts):
    with pytest.raises(InputError, match="4 files cannot be read") as refused:
        prepare("posts", posts)
    for name in ("0.xlsx", "bad.png", "gone.png", "z.jsonl"):
        assert str(refused.value).count(name) == 1


def test_posts_keep_their_comments_and_their_readable_images(posts, capsys):
    data = prepare("posts", posts, "--skip-unreadable")
    assert list(Texts(data, "posts")) == ["a", "b", "c"]
    assert list(Ragged.open(data, "frames").lengths()) == [1, 0, 0]
    assert "2 unreadable post files, 2 unreadable images\n" in capsys.readouterr().err


@pytest.mark.parametrize("kind", ["danmaku", "posts"])
def test_skipping_everything_is_an_error_that_names_the_cause(tmp_path, kind):
    (tmp_path / "a.xlsx").write_bytes(b"PK\x03\x04 half a download")
    with pytest.raises(InputError, match=r"too few.*cannot be read:\n.*a\.xlsx"):
        prepare(kind, tmp_path / "a.xlsx", "--skip-unreadable")


@pytest.mark.parametrize("kind", ["danmaku", "posts"])
def test_one_wrong_label_is_skipped_and_many_are_refused(tmp_path, capsys, kind):
    def labelled(labels):
        rows = [
            {"time": i, "post": f"p{i}", "text": f"c{i}", "label": label}
            for i, label in enumerate(labels)
        ]
        write_rows(tmp_path / "a.jsonl", rows)
        return tmp_path / "a.jsonl"

    data = prepare(kind, labelled(["postive"] + ["positive"] * 19))
    assert list(Texts(data, "comments")) == [f"c{i}" for i in range(1, 20)]
    assert "1 unknown label" in capsys.readouterr().err
    with pytest.raises(InputError, match=r"line 4: .*8 of 20 labels are wrong.*--classes"):
        prepare(kind, labelled([0, 1, 2, 3, 4] * 4))
