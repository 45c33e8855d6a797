import json

import pytest

from kibitz.errors import InputError
from kibitz.formats import is_comment_file, strip_format_suffix
from tests.formats import exports
from tests.formats.exports import pairs, table

SAID = [(0, "第一"), (2.5, "nice one"), (912.3, "晚安")]


def count(seconds, per_second):
    return round(seconds * per_second)


# Each has the key of its time, its row, and the document around the rows.
LAYOUTS = {
    "yt-dlp's niconico": ("vposMs", lambda t, s: {"vposMs": count(t, 1000), "body": s}, list),
    "older niconico": (
        "vpos",
        lambda t, s: {"vpos": count(t, 100), "date": 1500000000, "content": s},
        lambda rows: [{"ping": {"content": "rs:0"}}, *({"chat": row} for row in rows)],
    ),
    "chat-downloader": (
        "time_in_seconds",
        lambda t, s: {"timestamp": 17 * 10**14, "time_in_seconds": t, "message": s},
        list,
    ),
    "dandanplay": (
        "p",
        lambda t, s: {"cid": 9, "p": f"{t},1,255,u", "m": s},
        lambda rows: {"count": 3, "comments": rows},
    ),
    "older AcFun": ("c", lambda t, s: {"c": f"{t},7,1,25", "m": s}, lambda rows: [[], rows]),
    "AcFun": (
        "position",
        lambda t, s: {"danmakuId": 9, "position": count(t, 1000), "mode": 1, "body": s},
        lambda rows: {"danmakus": rows},
    ),
    "Tencent": (
        "time_offset",
        lambda t, s: {"time_offset": str(count(t, 1000)), "content": s},
        lambda rows: {"barrage_list": rows},
    ),
    "Bilibili": (
        "progress",
        lambda t, s: {"progress": count(t, 1000), "midHash": "ab", "content": s},
        lambda rows: {"elems": [{k: v for k, v in row.items() if v != 0} for row in rows]},
    ),
    "Bahamut": (
        "time",
        lambda t, s: {"text": s, "position": 0, "time": count(t, 10), "sn": 9},
        lambda rows: {"data": {"danmu": rows}},
    ),
    "CommentCoreLibrary": ("stime", lambda t, s: {"stime": count(t, 1000), "text": s}, list),
    "DPlayer": (
        "time",
        lambda t, s: {"time": t, "type": 0, "color": 255, "author": "u", "text": s},
        lambda rows: {"code": 0, "data": [list(row.values()) for row in rows]},
    ),
}


@pytest.mark.parametrize(("key", "row", "document"), LAYOUTS.values(), ids=LAYOUTS)
def test_a_known_layout_is_read_in_its_own_unit_however_it_is_saved(read_as, key, row, document):
    rows = [row(*pair) for pair in SAID]
    files = {
        "a.json": json.dumps(document(rows), indent=1),
        "a.jsonl": "\n".join(map(json.dumps, rows)),
        "a.csv": table(rows),
    }
    for name, content in files.items():
        found = read_as(name, content)
        assert (pairs(found), found.skipped) == (SAID, {})
        assert pairs(read_as(name, content, time_column=key)) == SAID
        assert pairs(read_as(name, content, time_unit="cs")) == SAID


def test_a_column_given_by_number_keeps_its_known_unit(read_as):
    found = read_as("a.csv", "content,vpos\na,250", time_column="2", text_column="1")
    assert pairs(found) == [(2.5, "a")]


@pytest.mark.parametrize(("unit", "time"), [("s", 250), ("ds", 25), ("cs", 2.5), ("ms", 0.25)])
def test_a_stated_unit_is_for_plain_numbers(read_as, unit, time):
    found = read_as("a.csv", "time,text\n250,a\n9:00,b", time_unit=unit)
    assert pairs(found) == [(time, "a"), (540, "b")]


def test_a_known_name_over_other_units_is_not_misread(read_as):
    content = "stime,text\n2.5,a\n7.25,b"
    with pytest.raises(InputError, match=r"line 2: .*has decimals.*--time-unit"):
        read_as("a.csv", content)
    assert pairs(read_as("a.csv", content, time_column="stime", time_unit="s"))[0] == (2.5, "a")
    assert pairs(read_as("a.csv", "vpos,time,text\n100,7,a")) == [(7, "a")]


def test_a_trimmed_twitch_chat_starts_with_its_video(read_as):
    chat = json.loads(exports.twitch([(3599, "early"), *((3600 + t, s) for t, s in SAID)]))
    found = read_as("a.json", json.dumps(chat | {"video": {"start": 3600}}))
    assert (pairs(found), found.skipped) == (SAID, {"impossible time": 1})


def test_youtube_chat_from_before_the_stream_is_counted(read_as):
    shown = b'{"timestampText": {"simpleText": "%b"}, "message"'
    lines = (
        exports.youtube([(0, t.decode())]).replace(b'{"message"', shown % t)
        for t in (b"-4:10", b"-0:02", b"0:00")
    )
    found = read_as("a.live_chat.json", b"".join(lines))
    assert (pairs(found), found.skipped) == ([(0, "0:00")], {"before the stream": 2})


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.bin", exports.protobuf(SAID)),
        ("a.txt", exports.twitch_text(SAID)),
        ("a.TXT", exports.twitch_text(SAID).decode().encode("utf-16")),
    ],
    ids=["bin", "txt", "utf-16"],
)
def test_a_common_suffix_counts_only_with_comments_inside(read_as, tmp_path, name, content):
    assert pairs(read_as(name, content)) == SAID
    assert is_comment_file(tmp_path / name)
    assert strip_format_suffix(tmp_path / name) == tmp_path / "a"
    with pytest.raises(InputError, match="Notes on these"):
        read_as(name, "Notes on these files")
    assert not is_comment_file(tmp_path / name)


@pytest.mark.parametrize("header", ["time_offset,text", "stime,comment", "vpos,text"])
def test_a_layout_needs_its_own_text_key(read_as, header):
    found = read_as("a.csv", f"{header}\n5,a\n700,b", time_column=header.split(",")[0])
    assert pairs(found) == [(5, "a"), (700, "b")]


@pytest.mark.parametrize("flag", ["time_column", "text_column"])
def test_a_mistyped_column_is_named_though_a_layout_fits(read_as, flag):
    rows = [{"stime": 5000, "text": "a", "shown": 9}]
    for name, content in (("a.json", json.dumps(rows)), ("a.csv", table(rows))):
        with pytest.raises(InputError, match='has no "shwn"'):
            read_as(name, content, **{flag: "shwn"})


@pytest.mark.parametrize("export", [exports.twitch, exports.niconico])
def test_the_first_releases_sites_still_ignore_named_columns(read_as, export):
    assert pairs(read_as("a.json", export(SAID), time_column="at", text_column="said")) == SAID


def test_a_stated_unit_that_is_not_used_gets_a_warning(read_as, caplog):
    content = "time,type,color,author,text\n1500,0,1,a,x"
    assert pairs(read_as("a.csv", content, time_column="time", time_unit="ms")) == [(1.5, "x")]
    assert not caplog.text
    assert pairs(read_as("a.csv", content, time_unit="ms")) == [(1500, "x")]
    assert "--time-unit needs --time-column" in caplog.text


def test_an_empty_progress_is_zero(read_as):
    found = read_as("a.csv", "progress,midHash,content\n,aa,zero\n1500,bb,one")
    assert pairs(found) == [(0, "zero"), (1.5, "one")]


@pytest.mark.parametrize("status", [{"code": -404}, {"error": "gone"}, {"status": "failed"}])
@pytest.mark.parametrize("key", ["data", "comments"])
def test_a_servers_error_with_an_empty_list_is_refused(read_as, status, key):
    assert not read_as("a.json", json.dumps({"code": 0, key: []})).comments
    with pytest.raises(InputError, match="server's error"):
        read_as("a.json", json.dumps(status | {key: []}))
