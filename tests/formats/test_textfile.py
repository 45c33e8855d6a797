import gzip

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from kibitz.errors import InputError
from kibitz.formats import textfile
from kibitz.formats.textfile import decode, read_text

SIMPLIFIED = "这个视频真的很好看\n我觉得后面的剧情会更精彩\n谢谢你们的翻译\n为什么没有人说话\n"
TRADITIONAL = "這個影片真的很好看\n我覺得後面的劇情會更精彩\n謝謝你們的翻譯\n為什麼沒有人說話\n"
JAPANESE = "この動画は本当に面白い\nここからが本番です\n字幕をありがとう\n何回見ても笑ってしまう\n"
ENGLISH = "It’s the best part of the film\nI don’t know this café\n"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (SIMPLIFIED, "gbk"),
        (TRADITIONAL, "big5"),
        (JAPANESE, "shift_jis"),
        (ENGLISH, "cp1252"),
        (JAPANESE, "euc_jp"),
        ("오늘 영상 정말 재미있어요\n다음 편도 기대할게요\n", "cp949"),
        ("Какое хорошее видео\nСпасибо за перевод\n", "cp1251"),
        ("Какое хорошее видео\nСпасибо за перевод\n", "koi8_r"),
        ("Děkuji za překlad, těším se na další díl\n", "cp1250"),
        ("Dziękuję, świetny odcinek, będę oglądać\n", "iso8859_2"),
        ("Ευχαριστώ για τη μετάφραση\n", "cp1253"),
        ("شكرا على الترجمة الرائعة\n", "cp1256"),
        (SIMPLIFIED, "utf-16-le"),
        (SIMPLIFIED, "utf-16"),
        (SIMPLIFIED, "utf-8-sig"),
    ],
)
@pytest.mark.parametrize("repeats", [3, 300])
def test_encodings(text, encoding, repeats):
    assert decode((text * repeats).encode(encoding), "input") == text * repeats


def test_a_guess_from_little_text_is_said_and_a_declaration_does_not_decide(caplog):
    text = f'<?xml version="1.0" encoding="windows-1252"?>{"a" * 300_000}{SIMPLIFIED}'
    assert decode(text.encode("gbk"), "a.xml") == text
    assert caplog.messages == [
        "a.xml: guessed the encoding gb18030; if it is wrong, save it as UTF-8"
    ]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.text().filter(lambda text: not text.startswith("\ufeff")))
@example("(╯°□°）╯︵┻━┻")
@example("口昌占戈哥欠")
@example("+/v8 charset=big5 好耶")
@example("\x1b$B\x00\x01")
def test_valid_utf8_is_never_misread(text):
    assert decode(text.encode(), "input") == text


def test_bytes_that_are_not_text():
    with pytest.raises(InputError, match=r"standard input: .*save it as UTF-8"):
        decode(bytes(range(256)), "standard input")


@pytest.mark.parametrize("name", ["a.txt", "a.txt.gz"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_gzip_is_known_by_content(tmp_path, name, pack):
    (tmp_path / name).write_bytes(pack(SIMPLIFIED.encode()))
    assert read_text(tmp_path / name) == SIMPLIFIED


@pytest.mark.parametrize("kept", [2, 12, -3])
def test_damaged_gzip(tmp_path, kept):
    (tmp_path / "a.gz").write_bytes(gzip.compress(SIMPLIFIED.encode())[:kept])
    with pytest.raises(InputError, match="damaged gzip"):
        read_text(tmp_path / "a.gz")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_size_limit_holds_after_gunzip_too(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(textfile, "MAX_BYTES", 2**20)
    (tmp_path / "a").write_bytes(pack(b"a" * (2**20 + 1)))
    with pytest.raises(InputError, match="more than 1 MiB"):
        read_text(tmp_path / "a")


@pytest.mark.parametrize("name", ["missing.txt", "."])
def test_unreadable_paths(tmp_path, name):
    with pytest.raises(InputError, match="cannot be read"):
        read_text(tmp_path / name)
