from functools import partial
from xml.etree import ElementTree

import pytest

from kibitz.errors import InputError
from kibitz.formats import Comment, CommentFile, write_comments

HEADER = '<?xml version="1.0" encoding="UTF-8"?>\n<i><chatid>7</chatid>\n'


def d(text: str, seconds: object = 1.5, mode: int = 1) -> str:
    return f'<d p="{seconds},{mode},25,16777215,1600000000,0,ab12cd34,99">{text}</d>\n'


def document(*elements: str) -> str:
    return HEADER + "".join(elements) + "</i>\n"


@pytest.fixture
def read(read_as):
    return partial(read_as, "video.xml")


PAIR = d("前方高能", 1) + d("好耶", 2)
SAME_AS_CLEAN = {
    "clean": document(PAIR),
    "nine fields": document(PAIR.replace(',99"', ',99,10"')),
    "byte-order mark": "\ufeff" + document(PAIR),
    "no declaration": f"<i>{PAIR}</i>",
    "no closing root": HEADER + PAIR,
    "zeros after a crash": HEADER + PAIR + "\0" * 500,
    "two roots": document(d("好耶", 2)) + "\ufeff" + document(d("前方高能", 1)),
    "windows line ends": document(PAIR).replace("\n", "\r\n"),
    "single quotes": document(PAIR.replace('"', "'")),
    "upper case": document(PAIR.replace("<d p", "<D P").replace("</d", "</D")),
    "other attributes first": document(PAIR.replace("<d p=", '<d user="a>b"\n  p = ')),
    "commented out": document("<!--", d("old"), "-->", PAIR),
    "recorder's elements": document('<gift ts="1" n="花"/><sc ts="2">hi</sc><div>x</div>', PAIR),
    "stale declaration": document(PAIR).replace("UTF-8", "GBK"),
    "utf-16": document(PAIR).encode("utf-16"),
    "external DTD": f'<!DOCTYPE i SYSTEM "missing.dtd"><i>{PAIR}</i>',
}


@pytest.mark.parametrize("content", SAME_AS_CLEAN.values(), ids=SAME_AS_CLEAN)
def test_faulty_files_read_as_the_clean_one(read, content):
    assert read(content) == CommentFile([Comment(1, "前方高能"), Comment(2, "好耶")])


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("a\x08b\x00c&#8;", "abc"),
        ("R&B & you", "R&B & you"),
        (">_< 1<2 <d <b>x</b> </i> <!-- hm", ">_< 1<2 <d <b>x</b> </i> <!-- hm"),
        ("one\r\n  two&#10;three", "one two three"),
        ("&lt;&gt;&quot;&apos;&amp;lt;", "<>\"'&lt;"),
        ("&#22909;&#x1F600;&#55357;&#56832;&#55357;", "好😀😀"),
        ("&nbsp;&copy;&#99999999;", "&nbsp;&copy;&#99999999;"),
        ("<![CDATA[a &amp; </d>]]> &amp; b", "a &amp; </d> & b"),
        ("<![CDATA[ open", "<![CDATA[ open"),
    ],
)
def test_text(read, source, text):
    found = read(document(d(source), d("next", 2)))
    assert [comment.text for comment in found.comments] == [text, "next"]


def test_a_header_alone_is_a_video_without_comments(read):
    assert read(document()) == CommentFile()


def test_times_past_a_videos_end_are_kept(read):
    assert read(document(d("late", 90000.5))).comments == [Comment(90000.5, "late")]


def test_skipped_entries_are_counted_by_reason(read):
    empty = ["<d/>", '<d p="1,1"/>', d(""), d(" \x01 ")]
    drawing = [d("[0,0]", mode=mode) for mode in (7, 8, 9)]
    impossible = [d("x", seconds) for seconds in ("NaN", "inf", -3, 2147483.647, "9" * 400)]
    found = read(document(*empty, *drawing, *impossible, d("长" * 1001), d("kept")))
    assert found.comments == [Comment(1.5, "kept")]
    assert found.skipped == {"empty": 4, "drawing code": 3, "impossible time": 5, "too long": 1}


def test_a_crash_at_any_byte_loses_only_the_last_comment(read):
    last = d("最后一条😀", 3).rstrip().encode()
    for length in range(len("<d"), len(last)):
        found = read((HEADER + PAIR).encode() + last[:length])
        assert (len(found.comments), found.skipped) == (2, {"cut off": 1})


def test_a_cut_comment_does_not_swallow_the_next_file(read):
    found = read(HEADER + '<d p="9,1">hal' + document(PAIR))
    assert (len(found.comments), found.skipped) == (2, {"cut off": 1})


def test_version_two_has_milliseconds_third_and_the_mode_fourth(read):
    second = (
        '<?xml version="2.0" encoding="UTF-8"?><i>'
        '<d p="4815162342,0,83500,1,25,16777215,1600000000,0,ab">新</d>'
        '<d p="4815162343,0,1000,7,25,16777215,1600000000,0,ab">[0,0]</d></i>'
    )
    found = read(second + document(d("旧")))
    assert found.comments == [Comment(1.5, "旧"), Comment(83.5, "新")]
    assert found.skipped == {"drawing code": 1}


def test_comments_are_stably_sorted_and_know_their_lines(read):
    comments = read(document(d("z\nz", 5), d("y", 1), d("x", 5))).comments
    assert [(each.text, each.line) for each in comments] == [("y", 5), ("z z", 3), ("x", 6)]


@pytest.mark.parametrize(
    ("content", "problem", "line"),
    [
        ('{"code":-412,"message":"请求被拦截"}', "JSON.*server's error.*请求被拦截", None),
        ("<!DOCTYPE html><html><i>404</i></html>", "a web page", None),
        ("<rss><item>w</item></rss>", "other XML", None),
        ("", "is empty", None),
        ("Not Found", "it starts: Not Found", None),
        ('<i><d p="4815162342,0,83500,1">x</d></i>', 'version="2.0"', None),
        (document(d("x", "soon")), "soon.*seconds,mode", 3),
        (document("<d>x</d>"), "p='' does not start", 3),
        (document("<d p=1,1>x</d>"), "malformed", 3),
        (document("<!--", PAIR), "never closed", 3),
        (document('<d p="1,1" generated="perhaps">x</d>'), "true or false", 3),
        ('<!DOCTYPE i [\n<!ENTITY a "aa">]>' + document(d("&a;")), "never expanded", 2),
        ('<!DOCTYPE i [<!ENTITY a SYSTEM "a.txt">]>' + document(d("&a;")), "never expanded", 1),
    ],
)
def test_errors_name_the_cause_and_the_place(read, content, problem, line):
    with pytest.raises(InputError, match=problem) as caught:
        read(content)
    assert (caught.value.path.name, caught.value.line) == ("video.xml", line)


@pytest.mark.parametrize(
    "piece",
    ["<", " ", "&#", "<d ", '<d a="', '<d p="1,1">', "<!--", "<![CDATA[", '<d p="1,1"><![CDATA['],
)
@pytest.mark.parametrize("start", ["<i>", '<i><d p="1,1">', "<i><d"])
def test_malformed_input_does_not_stall_the_scan(read, start, piece):
    try:
        read(start + piece * (200_000 // len(piece)) + "</d>")
    except InputError as error:
        assert error.line == 1


def test_output_is_strict_xml_with_text_as_text(tmp_path):
    path = tmp_path / "out.xml"
    text = '</d><d p="0,8">&amp; ]]>'
    write_comments(path, [Comment(83.5, text + "\x08\uffff", 'a"b', generated=True)])
    root = ElementTree.parse(path).getroot()
    (element,) = root.iter("d")
    assert (root.tag, element.text) == ("i", text)
    assert element.attrib == {
        "p": "83.5,1,25,16777215,0,0,0,1",
        "sentiment": 'a"b',
        "generated": "true",
    }
