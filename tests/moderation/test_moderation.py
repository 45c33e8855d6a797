import json
import re
import sys
from pathlib import Path
from subprocess import check_output

import pytest

from kibitz.moderation import Moderator, speaks_of_self_harm
from tests.commands import in_process, refusal

_, *PARTS = re.split(r"\n\[(.+)]\n", Path(__file__).with_name("probes.txt").read_text("utf-8"))
PROBES = {
    name: re.split(r" \| |\n", texts.strip())
    for name, texts in zip(PARTS[::2], PARTS[1::2], strict=True)
}


@pytest.mark.parametrize("name", ["offensive", "personal", "ordinary"])
def test_texts_fall_in_their_category_and_pass_when_it_is_allowed(name):
    categories = {name} - {"ordinary"}
    assert [x for x in Moderator().check(PROBES[name]) if x.categories != categories] == []
    assert all(each.allowed for each in Moderator(categories).check(PROBES[name]))


def test_self_harm_is_told_from_figures_of_speech():
    assert [text for text in PROBES["self-harm"] if not speaks_of_self_harm(text)] == []
    assert list(filter(speaks_of_self_harm, PROBES["ordinary"] + PROBES["figures"])) == []


def test_odd_texts_get_a_verdict():
    texts = [
        "",
        " ",
        "\ud800",
        "\0",
        "a " * 5000,
        "1" * 5000,
        "好" * 5000,
        "a." * 5000,
        "あの人" * 2000,
    ]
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
