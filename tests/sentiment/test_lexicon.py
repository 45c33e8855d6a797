import pytest

from kibitz.sentiment import DEFAULT_ADVICE, load_labeller


@pytest.fixture(scope="module")
def default():
    return load_labeller(None)


@pytest.mark.parametrize(
    ("index", "texts"),
    [
        (0, ["垃圾", "不喜欢", "好无聊", "恶心", "so boring", "not good", "😭", "I hate this 番"]),
        (1, ["今天星期三", "前方高能", "it is Wednesday", "12:30", "", "\ud800"]),
        (2, ["好看", "好可爱", "不，喜欢", "喜欢这个BGM", "I love it", "not bad", "😍"]),
    ],
)
def test_plain_cases_in_both_languages(default, index, texts):
    found = dict(zip(texts, default.label(texts, 3).index, strict=True))
    assert found == dict.fromkeys(texts, index)


@pytest.mark.parametrize("classes", [3, 5, 10])
@pytest.mark.parametrize(
    "texts",
    [
        ["非常恶心，讨厌", "无聊", "星期三", "好看", "非常喜欢，好可爱"],
        ["awful, I hate it!!", "dull", "a table", "nice", "wonderful, I love it!!"],
    ],
)
def test_stronger_words_give_outer_classes(default, texts, classes):
    labels = default.label(texts, classes)
    assert labels.score.tolist() == sorted(set(labels.score))
    assert labels.index.tolist() == sorted(labels.index)
    assert (labels.index[0], labels.index[-1]) == (0, classes - 1)
    assert abs(labels.score).max() <= 1


def test_no_texts(default):
    assert default.label([], 3).index.shape == (0,)


def test_it_admits_its_weakness(default):
    assert (default.name, default.advice) == ("default", DEFAULT_ADVICE)
