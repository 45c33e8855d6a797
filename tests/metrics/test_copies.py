import pytest

from kibitz.metrics.copies import holds_stock_phrase, is_copy

CONTEXT = [
    "世界远比你想象的还要黑暗",
    "好聪明的机器人",
    "魔王",
    "This is snake oil, right?",
    "？？？",
]


@pytest.mark.parametrize(
    "text",
    [
        "好聪明的机器人！！",
        "世界远比你想象",
        "哈哈哈哈哈好聪明的机器人啊",
        "机器人好聪明",
        "SNAKE OIL",
        "lol this is snake oil right guys",
        "？",
    ],
)
def test_a_shortened_padded_or_reordered_comment_is_a_copy(text):
    assert is_copy(text, CONTEXT)


@pytest.mark.parametrize(
    "text",
    [
        "机器人也会做梦吗",
        "魔王城的工具都很耐用",
        "好",
        "right is this",
        "who would buy that oil",
        "！",
    ],
)
def test_one_that_only_takes_up_the_subject_is_not(text):
    assert not is_copy(text, CONTEXT)


def test_stock_phrases_are_the_ten_commonest():
    common = [f"so good{number} word{number}x{turn}" for number in range(10) for turn in range(2)]
    assert holds_stock_phrase([*common, "a rare one"]) == [True] * 20 + [False]
