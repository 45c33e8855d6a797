import pytest

from kibitz.sentiment import load_labeller
from kibitz.sentiment.lexicon import DEFAULT_ADVICE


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
def test_plain_cases_in_chinese_and_english(default, index, texts):
    found = dict(zip(texts, default.label(texts, 3).index, strict=True))
    assert found == dict.fromkeys(texts, index)


@pytest.mark.parametrize(
    ("index", "texts"),
    [
        (0, ["太难看了", "不太好看", "不是很好看", "辣眼睛", "弃坑", "[汗]", "这个=_=", "SB"]),
        (1, ["这个视频", "刚好看到", "不难看", "[doge]", "1233", "666个", "www.example.com"]),
        (2, ["太好看了", "完结撒花", "YYDS", "这段awsl", "2333", "666", "hhhh", "[心]", "来了👍"]),
    ],
)
def test_the_language_of_video_comments(default, index, texts):
    found = dict(zip(texts, default.label(texts, 3).index, strict=True))
    assert found == dict.fromkeys(texts, index)


@pytest.mark.parametrize(
    ("index", "texts"),
    [
        (0, ["つまらない", "面白くない", "好きじゃない", "美味しくなかった", "最悪", "ﾋﾄﾞｲ残念"]),
        (0, ["最初は良かったけど最後がひどい", "NotLikeThis", "peepoSad", "don't like it, awful"]),
        (1, ["これは何話？", "今日は水曜日", "Kappa", "(ﾟДﾟ)"]),
        (2, ["かわいい", "ｶﾜｲｲ", "悪くない", "神回", "職人ｗｗｗ", "PogChamp", "odoLUL", "好可愛"]),
    ],
)
def test_japanese_and_the_emotes_of_streams(default, index, texts):
    found = dict(zip(texts, default.label(texts, 3).index, strict=True))
    assert found == dict.fromkeys(texts, index)


def test_texts_in_other_languages_are_counted_aloud():
    labeller = load_labeller(None)
    labeller.label(["정말 재미있어요", "очень скучно", "la película es muy mala", "ดีมากเลย"], 3)
    labeller.label(["(ﾟДﾟ)", "a trip to LA", "かわいい", "好看", "😍"], 3)
    assert labeller.advice.startswith("4 of 9 texts seem to be in a language that")


def test_a_repeated_sticker_counts_once(default):
    once, thrice = default.label(["来了[心]", "来了[心][心][心]"], 3).score
    assert once == thrice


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
    assert (default.name, default.advice) == ("default-2", DEFAULT_ADVICE)
