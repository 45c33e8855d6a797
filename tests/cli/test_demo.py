import re

from kibitz.demo.videos import VERDICTS
from tests.commands import refusal


def test_it_says_what_it_is_and_what_it_ran(demo):
    assert "synthetic" in demo.printed.splitlines()[0]
    for command in (
        "kibitz prepare danmaku",
        "fairseq-train data",
        "kibitz index",
        "kibitz comment",
    ):
        assert f"\n$ {command} " in demo.printed


def test_its_comments_fit_the_picture_and_each_sentiment(demo):
    moments = re.findall(r"the ball is (\w+)\.\n.*\n((?:  generated.*\n)+)", demo.printed)
    assert len(moments) == 3
    for colour, block in moments:
        rows = [line.split(maxsplit=2)[1:] for line in block.splitlines()]
        assert {sentiment for sentiment, _ in rows} == set(VERDICTS)
        assert all(
            colour in text and text.endswith(VERDICTS[sentiment]) for sentiment, text in rows
        )


def test_it_shows_different_replies_that_fit_the_post(demo):
    replies = re.findall(r"\[generated\] (.*)", demo.printed)
    assert len(replies) == 5 and len(set(replies)) > 1
    assert sum("pancakes" in reply for reply in replies) >= 4


def test_it_leaves_a_folder_in_use_alone(demo):
    assert "not empty" in refusal("kibitz", "demo", "--out", demo.folder)


def test_it_shows_comments_that_follow_what_is_said(demo):
    scenes = re.findall(r"said at \S+ +.* the (\w+).*\n.*such as: (.*)", demo.printed)
    assert len(scenes) == 5
    assert sum(dish in comments for dish, comments in scenes) >= 4
