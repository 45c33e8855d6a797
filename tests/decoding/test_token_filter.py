import re

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from kibitz.decoding.blocklist import contains_any, read_block_words
from kibitz.decoding.token_filter import TokenFilter
from kibitz.errors import InputError, KibitzError
from kibitz.text import TOKENIZERS, Vocabulary
from kibitz.text.vocabulary import EOS, PAD

PIECES = ["a", "b", "AB", "▁a", "ba", "笨", "蛋", "蛋糕", "▁", "\u200d", "ｂ"]
VOCABULARY = Vocabulary.most_common(TOKENIZERS["jieba"](), dict.fromkeys(PIECES, 1), 99)


def allowed_after(pieces, ngram=0, words=(), vocabulary=VOCABULARY):
    ids = [vocabulary.word_ids[piece] for piece in pieces]
    tokens = torch.tensor([[EOS, *ids, PAD, PAD]])  # fairseq hands over its whole buffer
    token_filter = TokenFilter(vocabulary, 20, ngram, words)
    scores = token_filter(tokens, torch.zeros(1, len(vocabulary)), 1, 1, len(ids))
    return {vocabulary.symbols[i] for i in scores[0].isfinite().nonzero().flatten()}


def test_markers_never_come_and_a_comment_starts_with_something_visible():
    assert allowed_after([]) == set(PIECES) - {"▁", "\u200d"}
    assert allowed_after(["a"]) == {*PIECES, "</s>"}


@settings(max_examples=80, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from("ab笨"), min_size=1, max_size=8), st.integers(1, 4))
def test_exactly_the_repeated_ngrams_are_blocked(pieces, size):
    grams = [pieces[i : i + size] for i in range(len(pieces) - size + 1)]
    repeats = {piece for piece in PIECES if [*pieces, piece][-size:] in grams}
    assert allowed_after(pieces, ngram=size) == {*PIECES, "</s>"} - repeats


@settings(max_examples=120, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(PIECES[:8]), min_size=1, max_size=4),
    st.lists(st.sampled_from(["笨蛋", "aBa", "b a", "糕", "bb", "a"]), min_size=1, max_size=3),
)
def test_exactly_the_tokens_that_would_finish_a_blocked_word_are_blocked(pieces, words):
    def whole(word):
        edges = ("(?<![a-z])" * word[0].islower(), "(?![a-z])" * word[-1].islower())
        return re.compile(word.join(edges))

    def ends_a_word(piece):
        before, text = (
            "".join(p).replace("▁", " ").replace("ｂ", "b").lower()
            for p in (pieces, [*pieces, piece])
        )
        return any(
            found.end() > len(before)
            for word in map(str.lower, words)
            for start in range(len(text))
            if (found := whole(word).match(text, start))
        )

    expected = {"</s>", *(p for p in PIECES if not ends_a_word(p))}
    assert allowed_after(pieces, words=words) == expected


@pytest.mark.parametrize(
    ("piece", "written", "goes_on"),
    [("哈", 4, True), ("3", 4, True), ("！", 3, True), ("哈", 10, False), ("我", 2, False)],
)
def test_laughter_is_no_loop_but_a_stutter_is(piece, written, goes_on):
    counts = dict.fromkeys(["哈", "哈哈哈", "3", "！", "我"], 1)
    vocabulary = Vocabulary.most_common(TOKENIZERS["jieba"](), counts, 99)
    assert (piece in allowed_after([piece] * written, 2, vocabulary=vocabulary)) == goes_on


def test_a_blocked_word_is_a_whole_word_only_where_words_have_spaces():
    blocked = contains_any(["ass", "笨蛋", "バカ", "кот", "cafe"])
    assert all(map(blocked, ["ASS!", "my ａｓｓ", "你是ass吧", "大笨蛋啊", "大バカー", "Кот."]))
    assert not any(map(blocked, ["class", "assume", "который", "café"]))


def test_blocking_everything_is_refused():
    with pytest.raises(KibitzError, match="no word"):
        allowed_after([], words=[*"ab笨蛋", "ab", "ba"])


def test_a_list_is_read_as_people_save_it(tmp_path):
    (tmp_path / "words.txt").write_bytes(" 笨蛋 \r\n\r\nbad  word\r\n".encode("utf-16"))
    assert read_block_words(tmp_path / "words.txt") == ["笨蛋", "bad word"]
    (tmp_path / "words.txt").write_text("fine\n" + "word" * 50)
    with pytest.raises(InputError, match="line 2"):
        read_block_words(tmp_path / "words.txt")
