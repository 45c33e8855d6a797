from collections import deque

from kibitz.pipeline import Candidate, Context, Prompt
from kibitz.pipeline.selection import Selection


def chosen(texts, count, context=(), recent=()):
    """`texts` are from the likeliest down."""
    pool = [Candidate(text, scores={"fit": -0.1 * place}) for place, text in enumerate(texts)]
    prompt = Prompt(Context(context), None, None, deque(recent), [None] * count)
    return [each.text for each in Selection().select(prompt, pool)]


def test_the_kept_are_unlike_each_other():
    assert chosen(["好好听啊", "好好听啊!", "真好听", "前方高能"], 2) == ["好好听啊", "前方高能"]


def test_a_copy_or_a_loop_is_kept_only_when_nothing_else_is_left():
    texts = ["前方高能", "不是不是不是不是不是", "哈哈哈哈哈哈", "23333"]
    assert chosen(texts, 2, context=["前方高能"]) == texts[2:]
    assert set(chosen(texts, 9, context=["前方高能"])) == set(texts)


def test_a_comment_on_the_topic_beats_a_likelier_one():
    assert chosen(["me too", "good otter"], 1, context=["look at the otter swim"]) == ["good otter"]


def test_a_track_does_not_repeat_itself():
    assert chosen(["me too", "good otter"], 1, recent=["Me too"]) == ["good otter"]


def test_each_sentiment_keeps_its_place():
    moods = {"a": "+", "bb": "+", "ccc": "-"}
    pool = [Candidate(text, mood, scores={"fit": -len(text)}) for text, mood in moods.items()]
    prompt = Prompt(Context(), None, None, wanted=["-", "+"])
    assert [each.text for each in Selection().select(prompt, pool)] == ["ccc", "a"]
