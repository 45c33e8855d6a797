import pytest

from kibitz.metrics import is_looping, tokenize


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("前方高能！", "前 方 高 能 !"),
        ("前方 高能 !", "前 方 高 能 !"),
        ("What a GOAL, wow", "what a goal , wow"),
        ("ＵＰ主666", "up 主 6 6 6"),
        ("23333 1000 2024", "2 3 3 3 3 1000 2024"),
        ("すごい cafe\u0301 привет", "す ご い café привет"),
        ("👍🏽👨\u200d👩\u200d👧", "👍🏽 👨\u200d👩\u200d👧"),
        (" \u200b\u3000\ufe0f", ""),
    ],
)
def test_tokens(text, tokens):
    assert tokenize(text) == tokens.split()


@pytest.mark.parametrize(
    "text",
    [
        "好可爱好可爱好可爱好可爱",
        "我觉得，我觉得，我觉得，我觉得",
        "其实这个视频这个视频这个视频不错",
        "the the the the",
        "I don't know, I don't know, I don't know",
        "so good so good so good so good",
    ],
)
def test_a_phrase_that_goes_round_is_a_loop(text):
    assert is_looping(text)


@pytest.mark.parametrize(
    "text",
    [
        *["", "哈哈哈哈", "哈" * 40, "23333", "233 233 233 233", "！？！？！？！？", "😂" * 9],
        *["好看好看好看", "前方高能前方高能", "ha ha ha ha ha", "hhhhhhhh", "no no no", "wwwwww"],
    ],
)
def test_laughter_and_emphasis_are_not(text):
    assert not is_looping(text)
