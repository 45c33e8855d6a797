"""What `comment` and `reply` tell their user before and while they work."""

import pytest

from kibitz.formats import Comment, read_comments, write_comments
from kibitz.text import Vocabulary
from kibitz.text.tokenizers import TOKENIZERS
from tests.commands import refusal, run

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
