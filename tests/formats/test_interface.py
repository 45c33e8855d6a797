import gzip
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kibitz.errors import InputError
from kibitz.formats import (
    Comment,
    CommentFile,
    check_writable,
    clean_text,
    is_comment_file,
    read_comments,
    strip_format_suffix,
    write_comments,
)
from kibitz.formats.times import MAX_SECONDS

quick = settings(derandomize=True, deadline=None, max_examples=60)

FRAGMENTS = [
    *("<i>", "</i>", "<d", ' p="', '<d p="1,1">', "</d>", "/>", "<!--", "-->", "<![CDATA[", "]]>"),
    *('<?xml version="2.0"?>', ' sentiment="', "&#", "&amp;", "55357;", "nan", "1e999", "好"),
    *('{"time":', ',"text":', ',"label":', '"\\ud83d"', "null", *"{}[]<>&\"',:1 \n\0"),
]
markup = st.lists(st.sampled_from(FRAGMENTS), max_size=20).map("".join)
texts = (st.text() | markup).map(clean_text).filter(bool)
comments = st.builds(
    Comment,
    time=st.floats(0, MAX_SECONDS),
    text=texts,
    sentiment=st.none() | st.integers(-1, 9) | st.sampled_from(["positive", '<"喜" & 怒>']),
    generated=st.booleans(),
    video=st.none() | texts,
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory) -> Path:
    return tmp_path_factory.mktemp("comments")


@pytest.mark.parametrize("name", ["a.xml", "a.JSONL.gz"])
@quick
@given(written=st.lists(comments, max_size=5))
def test_write_then_read_is_the_identity(folder, name, written):
    write_comments(folder / name, iter(written))
    assert read_comments(folder / name) == CommentFile(sorted(written, key=lambda c: c.time))


@pytest.mark.parametrize("name", ["fuzz.xml", "fuzz.jsonl"])
@settings(quick, max_examples=150)
@given(noise=markup.map(str.encode) | st.binary(), start=st.integers(0, 300), cut=st.integers(0, 9))
def test_damage_gives_clean_comments_or_our_error(folder, name, noise, start, cut):
    path = folder / name
    write_comments(path, [Comment(1.5, "好 <3", 2, True, "ep1")] * 3)
    data = path.read_bytes()
    path.write_bytes(data[:start] + noise + data[start + cut :])
    with suppress(InputError):
        for comment in read_comments(path).comments:
            assert 0 <= comment.time <= MAX_SECONDS
            assert comment.text == clean_text(comment.text) != ""


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        (" a\r\n\tb\u3000\u2028c\x85d ", "a b c d"),
        ("a\x00\x1f\x7f\ud83d\ufeffb \x08 c", "ab c"),
        ("ＡＢ！①👨\u200d👩\u200d👧❤\ufe0f", "ＡＢ！①👨\u200d👩\u200d👧❤\ufe0f"),
    ],
)
def test_clean_text(text, clean):
    assert clean_text(text) == clean


@pytest.mark.parametrize(
    ("name", "stripped"),
    [("d/a.b.XML.gz", "d/a.b"), ("a.jsonl", "a"), ("a.gz", "a.gz"), ("a.xml.bak", "a.xml.bak")],
)
def test_suffixes(name, stripped):
    assert strip_format_suffix(Path(name)) == Path(stripped)
    assert is_comment_file(Path(name)) == (name != stripped)


def test_unwritable_names_are_refused_early(tmp_path):
    with pytest.raises(InputError, match=r"must end in \.xml, \.jsonl"):
        check_writable(tmp_path / "out.doc")
    (tmp_path / "out.xml").mkdir()
    with pytest.raises(InputError, match="is a folder"):
        check_writable(tmp_path / "out.xml")


def test_a_failed_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "out.jsonl"
    path.write_text("old")
    with pytest.raises(InputError, match="at nan seconds"):
        write_comments(path, [Comment(1, "a"), Comment(float("nan"), "b")])
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_a_gz_name_is_written_gzipped(tmp_path):
    write_comments(tmp_path / "a.xml.GZ", [])
    assert gzip.decompress((tmp_path / "a.xml.GZ").read_bytes()).startswith(b"<?xml")


def test_formats_import_without_torch():
    code = "import sys, kibitz.formats; assert not {'torch', 'fairseq'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
