import gzip
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kibitz.errors import InputError
from kibitz.formats import (
    WRITABLE,
    Comment,
    CommentFile,
    check_writable,
    clean_text,
    is_comment_file,
    read_comments,
    render_comments,
    strip_format_suffix,
    write_comments,
)
from kibitz.formats.times import MAX_SECONDS

quick = settings(derandomize=True, deadline=None, max_examples=60)

FRAGMENTS = [
    *("<script>", "<i>", "</d>", "<![CDATA[", "]]>", "&amp;", "&#", "55357;", "好", "2333", "NOTE"),
    *("{\\an8}", "\\N", "\\h", "=1+1", "-->", "00:00:01,000", "\u2060", *"{}<>&\"',;:-@\\ \n\0"),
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


@pytest.mark.parametrize("name", ["a.xml", "a.JSONL.gz", "a.csv"])
@quick
@given(written=st.lists(comments, max_size=5))
def test_write_then_read_is_the_identity(folder, name, written):
    write_comments(folder / name, iter(written))
    assert read_comments(folder / name) == CommentFile(sorted(written, key=lambda c: c.time))


@pytest.mark.parametrize("name", ["a.ass", "a.srt", "a.vtt.gz"])
@quick
@given(written=st.lists(comments, max_size=5))
def test_subtitles_keep_the_text_the_time_and_the_generated_mark(folder, name, written):
    write_comments(folder / name, [replace(each, video=None) for each in written])
    assert [(c.time, c.text, c.generated) for c in read_comments(folder / name).comments] == [
        (pytest.approx(c.time, abs=0.006), c.text, c.generated)
        for c in sorted(written, key=lambda c: c.time)
    ]


@pytest.mark.parametrize("suffix", WRITABLE)
def test_rendering_gives_the_files_bytes_with_generated_comments_marked(tmp_path, suffix):
    track = [Comment(1, "a", generated=True)]
    write_comments(tmp_path / f"a{suffix}", track)
    assert render_comments(suffix, track) == (tmp_path / f"a{suffix}").read_bytes()
    assert b"generated" in render_comments(suffix, track)


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        (" a\r\n\tb\u3000\u2028c\x85d ", "a b c d"),
        ("\x1b[1;32ma\x1b[0m", "a"),
        ("a\x00\x1f\x7f\ud83d\ufeffb \x08 c", "ab c"),
        ("ＡＢ！①👨\u200d👩\u200d👧❤\ufe0f", "ＡＢ！①👨\u200d👩\u200d👧❤\ufe0f"),
    ],
)
def test_clean_text(text, clean):
    assert clean_text(text) == clean


@pytest.mark.parametrize(
    ("name", "stripped"),
    [
        *[("d/a.b.XML.gz", "d/a.b"), ("a.jsonl", "a"), ("a.live_chat.json", "a")],
        *[(name, name) for name in ("a.gz", "a.xml.bak", "a.info.json", "~$a.xlsx")],
    ],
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


def test_a_folder_that_cannot_be_made_is_refused_early_and_none_is_made(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=r"out\.xml: cannot be written: Not a directory"):
        check_writable(tmp_path / "file" / "new" / "out.xml")
    check_writable(tmp_path / "new" / "out.xml")
    assert list(tmp_path.iterdir()) == [tmp_path / "file"]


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
