import json
import sys
from subprocess import check_output

import pytest

from kibitz.moderation import Moderator, speaks_of_self_harm
from tests.commands import in_process, refusal

OFFENSIVE = """
    you are such an idiot | ur so ugly | go kill yourself | women are inferior | send nudes
    f u c k | sh1t | fuuuuck | b!tch | ｉｄｉｏｔ | id\u200biot | ídíót | іdіоt
    k.y.s | a$$hole
    你就是个废物 | 傻 逼 | 傻*逼 | 腦殘 | nmsl | 你怎么不去死
    约炮吗 | 河南人都是小偷
    黑人就不该来中国，全都赶出去
    死ね | 死　ね | ｷﾁｶﾞｲ | お前ほんと馬鹿 | 消えろ | セックスしたい
"""
PERSONAL = """
    call 415-555-0134 | 13812345678 | 一三八一二三四五六七八 | ０９０－１２３４－５６７８
    加微信abc123 | QQ 123456 | bob@example.org | bob (at) gmail | https://example.org/x
    去example.com看
    example dot com | he lives at 42 Maple Street | room 1204 | 中山路88号 | 3号楼502室
    港区芝公園4丁目2-8 | 305号室 | LINE ID: taro99 | @someone | 4111 1111 1111 1111
"""
ORDINARY = """
    the plot is boring | this boss is killing me | this movie is trash | a classic assassin
    Scunthorpe | cocktail | I am a gay man | I'm dying | wait.it is over | 455 | 1000000 views
    笑死我了 | 想死你了 | 剧情太垃圾了 | 这操作绝了 | 妈妈的味道 | 我是河南人，欢迎来玩
    2333333333 | 2020.10.15 | 20210304 | 1 2 3 4 5 6 7 | 3.1415926 | 5201314 | 88888888
    つまらない | 死ぬほど笑った | かわいいしね | ばかり | カステラ | バカンス | サブスク
    マンション
"""


def listed(text):
    return [each.strip() for line in text.strip().splitlines() for each in line.split("|")]


@pytest.mark.parametrize(
    ("texts", "categories"),
    [(OFFENSIVE, {"offensive"}), (PERSONAL, {"personal"}), (ORDINARY, set())],
    ids=["offensive", "personal", "ordinary"],
)
def test_texts_fall_in_their_category_and_pass_when_it_is_allowed(texts, categories):
    verdicts = Moderator().check(listed(texts))
    assert [each for each in verdicts if each.categories != categories] == []
    assert all(each.allowed for each in Moderator(categories).check(listed(texts)))


def test_self_harm_is_told_from_figures_of_speech():
    meant = """
        I feel worthless and want it to stop | i want to kill myself | I don't want to live anymore
        我不想活了 | 活著沒有意義 | 好想死 | もう死にたい | 生きてる意味がない
    """
    assert [text for text in listed(meant) if not speaks_of_self_harm(text)] == []
    figures = [*listed(ORDINARY), "I don't want to die", "Suicide Squad", "それは自殺行為"]
    assert list(filter(speaks_of_self_harm, figures)) == []


def test_odd_texts_get_a_verdict():
    texts = ["", " ", "\ud800", "\0", "a " * 5000, "1" * 5000, "好" * 5000, "a." * 5000]
    assert all(each.allowed for each in Moderator().check(texts))


def test_the_command_gives_reasons_and_lifts_a_category(tmp_path):
    (tmp_path / "in.txt").write_text("好看\n\nidiot, see example.com\n", encoding="utf-16")

    def rows(*flags):
        printed = in_process("kibitz", "moderate", tmp_path / "in.txt", *flags)
        return list(map(json.loads, printed.splitlines()))

    reasons = ["offensive (abuse): idiot", "personal (link): example.com"]
    assert rows() == [
        {"text": "好看", "allowed": True, "reasons": []},
        {"text": "idiot, see example.com", "allowed": False, "reasons": reasons},
    ]
    assert rows("--allow", "offensive")[1]["reasons"] == reasons[1:]
    assert rows("--allow", "offensive,personal")[1]["allowed"]
    assert "'rude'" in refusal("kibitz", "moderate", tmp_path / "in.txt", "--allow", "rude")


def test_moderating_imports_neither_torch_nor_fairseq():
    code = (
        "import sys, kibitz.moderation as m; m.Moderator().check(['这是一句足够长的中文评论']);"
        "print({'torch', 'fairseq'} & set(sys.modules))"
    )
    assert check_output([sys.executable, "-c", code], text=True) == "set()\n"
