"""What `comment` and `reply` tell their user before and while they work."""

import pytest

from kibitz.formats import Comment, read_comments, write_comments
from kibitz.text import Vocabulary
from kibitz.text.tokenizers import TOKENIZERS
from tests.commands import in_process, refusal, run
from tests.media.recordings import write_recording
from tests.serve.servers import serving

UNKNOWN = "does not know 100% of the text"


@pytest.mark.parametrize("name", TOKENIZERS)
def test_the_unknown_share_counts_characters_with_every_tokenizer(name):
    tokenizer = TOKENIZERS[name].fit(iter(["abc abc", "abc"] * 20), 20)
    vocabulary = Vocabulary(tokenizer, dict.fromkeys(tokenizer.encode("abc abc"), 1))
    assert vocabulary.unknown_share(["abc", "приветмир"]) == 0.75
    assert vocabulary.unknown_share([]) == 0


def test_a_known_language_gets_no_warning(commenter, replier, caplog):
    commenter.comment([Comment(1, "fox your red ball is great")])
    replier.reply("my neighbour made pancakes")
    assert not caplog.messages


def test_comment_warns_of_another_language_and_shows_progress(demo, tmp_path):
    (viewers := tmp_path / "viewers.csv").write_text("time,text\n3000,前方高能\n")
    flags = ["--comments", viewers, "--time-unit", "ms", "--out", tmp_path / "track.jsonl", "-n", 1]
    said = run("kibitz", "comment", demo.checkpoint, *flags).stderr
    assert UNKNOWN in said and "Commenting" in said
    assert [each.time for each in read_comments(tmp_path / "track.jsonl").comments] == [4]


def test_reply_warns_of_another_language_and_shows_progress(demo):
    said = run("kibitz", "reply", demo.post_checkpoint, input="前方高能\nпривет\n").stderr
    assert UNKNOWN in said and "Replying" in said


def test_out_is_checked_before_the_model_is_opened(tmp_path):
    write_comments(viewers := tmp_path / "viewers.jsonl", [Comment(1, "hello")])
    line = refusal(
        "kibitz", "comment", "no-model", "--comments", viewers, "--out", viewers / "a.ass"
    )
    assert "a.ass" in line and "no-model" not in line


def test_cut_texts_are_counted_by_the_commands_and_the_server(demo, replier, tmp_path, caplog):
    long = "the soup is hot " * 50
    in_process("kibitz", "reply", demo.post_checkpoint, long, "-n", 1)
    with serving(replier) as server:
        *_, warning = server.call("/v1/replies", {"post": long, "n": 1})["warnings"]
    assert warning.endswith("model reads: 1 of 1 posts.") and warning in caplog.messages

    write_comments(said := tmp_path / "a.srt", [Comment(1, long), Comment(9, "the soup")])
    flags = ["--subtitles", said, "-n", 1, "--out", tmp_path / "track.jsonl"]
    in_process("kibitz", "comment", demo.speech_checkpoint, *flags)
    assert "model reads: 1 of 2 lines." in caplog.text


def test_the_video_shows_late_subtitles_and_times_in_milliseconds(demo, tmp_path, caplog):
    video = write_recording(tmp_path / "v.mkv", [0, 0, 0])
    write_comments(said := tmp_path / "a.srt", [Comment(3600, "the soup")])
    (viewers := tmp_path / "viewers.csv").write_text("time,text\n500,tasty\n2100,tasty\n")
    flags = ["--video", video, "--subtitles", said, "--comments", viewers, "-n", 1]
    in_process("kibitz", "comment", demo.speech_checkpoint, *flags, "--out", tmp_path / "t.xml")
    assert "begin at 3600 s, after the video's end at 3 s" in caplog.text
    assert "read the times as milliseconds" in caplog.text

    for split in ("train", "valid", "test"):
        write_comments(tmp_path / "src" / split / f"{split}.xml", [Comment(1, "tasty")])
    video.rename(tmp_path / "src/train/train.mkv"), said.rename(tmp_path / "src/train/train.srt")
    flags = ["--videos", tmp_path / "src", "--subtitles", tmp_path / "src", "--out", tmp_path / "d"]
    flags += ["--frame-encoder", "pixels", "--tokenizer", "space"]
    printed = run("kibitz", "prepare", "danmaku", tmp_path / "src", *flags).stderr
    assert "the subtitles of 'train/train' begin after its video's end" in printed
