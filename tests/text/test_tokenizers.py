import io

import pytest
from fairseq.data import Dictionary
from hypothesis import given, settings
from hypothesis import strategies as st

from kibitz.errors import KibitzError
from kibitz.text import TOKENIZERS, Vocabulary
from kibitz.text.vocabulary import BOS, EOS, PAD, UNK

TEXTS = ["前方高能，请注意！", "hello, big world", "这个 UP 主 so cool", "哈哈哈哈 23333"]


@pytest.fixture(scope="module", params=list(TOKENIZERS))
def tokenizer(request):
    return TOKENIZERS[request.param].fit(iter(TEXTS * 5), 100)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.text("前方高能哈，！abZ3<>/😀龘", min_size=1), min_size=1).map(" ".join))
def test_tokens_join_back_into_the_text(tokenizer, text):
    tokens = tokenizer.encode(text)
    assert tokenizer.decode(tokens) == text
    assert " ".join(tokens).split() == tokens  # fairseq splits on spaces


def test_a_saved_model_splits_alike(tokenizer):
    again = TOKENIZERS[tokenizer.name](tokenizer.model)
    assert [again.encode(text) for text in TEXTS] == [tokenizer.encode(text) for text in TEXTS]


def test_jieba_finds_words():
    assert TOKENIZERS["jieba"]().encode("我喜欢北京 ok") == ["我", "喜欢", "北京", "▁ok"]


def test_too_few_pieces_for_the_characters_is_explained():
    with pytest.raises(KibitzError, match="--vocab-size"):
        TOKENIZERS["spm"].fit(iter(TEXTS), 16)


def test_ids_are_fairseqs():
    counts = {"b": 2, "a": 2, "#fairseq:overwrite": 5, "rare": 1, "unseen": 0}
    vocabulary = Vocabulary.most_common(TOKENIZERS["space"](), counts, size=8)
    dictionary = Dictionary.load(io.StringIO(vocabulary.listing()))
    assert vocabulary.symbols[4:] == ["<sep>", "#fairseq:overwrite", "a", "b"]
    assert dictionary.symbols == vocabulary.symbols
    assert [
        dictionary.bos(),
        dictionary.pad(),
        dictionary.eos(),
        dictionary.unk(),
    ] == [BOS, PAD, EOS, UNK]


def test_typed_markers_are_unknown_words():
    typed = ["</s>", "<pad>", "<sep>", "<s>"]
    vocabulary = Vocabulary.most_common(TOKENIZERS["space"](), dict.fromkeys(typed, 9), size=50)
    assert vocabulary.encode(" ".join(typed)) == [UNK] * 4


def test_the_chat_tokenizer_keeps_emotes_whole():
    filler = [f"the cat saw jam number {number} and stared" for number in range(200)]
    chat = [*filler, *["catJAM nice", "Stare"] * 5]
    tokenizer = TOKENIZERS["chat"].fit(iter(chat), 60)
    tokens = tokenizer.encode("catJAM the cat Stare catJAM")
    assert (tokens.count("▁catJAM"), tokens.count("▁Stare")) == (2, 1)
    assert tokenizer.decode(tokens) == "catJAM the cat Stare catJAM"
