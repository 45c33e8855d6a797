import gzip
import json

import pytest

from kibitz.errors import InputError
from tests.formats import exports
from tests.formats.exports import PAIRS, SITES, pairs

every_site = pytest.mark.parametrize(("name", "export"), SITES.items(), ids=SITES)


@every_site
def test_an_export_reads_plain_gzipped_and_joined(read_as, name, export):
    assert pairs(read_as(name, export(PAIRS))) == PAIRS
    assert pairs(read_as(f"{name}.gz", gzip.compress(export(PAIRS)))) == PAIRS
    mark = b"" if name == "a.pb" else "\ufeff".encode()
    assert pairs(read_as(name, mark + export(PAIRS[1:]) + mark + export(PAIRS[:1]))) == PAIRS


@every_site
def test_odd_texts_are_cleaned_and_the_rest_counted(read_as, name, export):
    rows = [(1, "a\x08 &\r\n<b"), (2, " "), (-3, "early"), (4, "长" * 1001), (90000, "late")]
    found = read_as(name, export(rows))
    assert pairs(found) == [(1, "a & <b"), (90000, "late")]
    assert found.skipped == {"empty": 1, "impossible time": 1, "too long": 1}


@pytest.mark.parametrize("name", ["a.pb", "niconico.json", "niconico.xml", "twitch.json"])
def test_a_video_without_comments(read_as, name):
    assert read_as(name, SITES[name]([])).comments == []


@pytest.mark.parametrize("suffix", ["pb", "xml", "json", "ass", "srt", "vtt", "csv", "xlsx"])
@pytest.mark.parametrize("answer", ['\n{"code":-404,"message":"啥都木有"}', "<html>404</html>"])
def test_a_servers_error_is_called_so(read_as, suffix, answer):
    with pytest.raises(InputError, match=r"server's error.*404"):
        read_as(f"a.{suffix}", answer)


def test_protobuf_drawing_modes_are_not_text(read_as):
    drawings = b"".join(exports.protobuf([(1, "[0,0]")], mode) for mode in (7, 8))
    found = read_as("a.pb", drawings + exports.protobuf(PAIRS, mode=5))
    assert (pairs(found), found.skipped) == (PAIRS, {"drawing code": 2})


def test_protobuf_that_starts_like_json(read_as):
    data = exports.protobuf([(1, "x" * 114)])
    assert data.startswith(b"\n{")
    assert pairs(read_as("a.pb", data)) == [(1, "x" * 114)]


def test_a_niconico_owners_scripts_are_not_comments(read_as):
    rows = [(1, "@デフォルト"), (2, "字幕")]
    found = read_as("a.json", exports.niconico(rows, "owner") + exports.niconico([(3, "@3")]))
    assert (pairs(found), found.skipped) == ([(2, "字幕"), (3, "@3")], {"player command": 1})


def test_youtube_runs_join_and_notices_are_counted(read_as):
    runs = [
        {"text": "so "},
        {"emoji": {"emojiId": "😀", "shortcuts": [":grinning:"]}},
        {"emoji": {"emojiId": "UC/x", "shortcuts": [":_wave:"], "isCustomEmoji": True}},
    ]
    chat = exports.youtube_line(0, [{"text": "Welcome"}], "liveChatViewerEngagementMessageRenderer")
    chat += exports.youtube_line(2, runs, "liveChatPaidMessageRenderer")
    found = read_as("a.jsonl", chat + exports.youtube(PAIRS)[:50])
    assert pairs(found) == [(2, "so 😀:_wave:")]
    assert found.skipped == {"not a viewer's text": 1, "cut off": 1}


def test_youtube_while_live_has_the_time_beside_the_action(read_as):
    line = json.loads(exports.youtube(PAIRS[:1]))
    line["videoOffsetTimeMsec"] = line["replayChatItemAction"].pop("videoOffsetTimeMsec")
    assert pairs(read_as("a.json", json.dumps(line))) == PAIRS[:1]


def test_a_json_array_of_rows(read_as):
    rows = json.dumps([{"at": time, "Text": text} for time, text in PAIRS], indent=1)
    assert pairs(read_as("a.json", rows, time_column="at")) == PAIRS


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("a.pb", exports.protobuf(PAIRS)[:-2], "cut off or damaged"),
        ("a.pb", exports.protobuf(PAIRS[1:]).replace(b"so", b"\xff\xff"), "comment 1 is damaged"),
        ("a.pb", exports.protobuf([(-1, "a")]), "no time between"),
        ("a.json", exports.twitch(PAIRS)[:-9], "line 1: is cut off"),
        ("a.json", exports.twitch([("soon", "b")]), r"comments\[0\] .soon. is not a time"),
        (
            "a.json",
            exports.niconico([(1, ["a"])]),
            r"threads\[0\].comments\[0\] .*must be a string",
        ),
        ("a.json", b'{"replayChatItemAction": 1}\n' * 2, "line 1: replay"),
        ("a.json", '{"title": "a"}', 'no "time".*--time-column'),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.json", "[" * 900 + "]" * 900, "not an object|nested too deeply"),
        ("a.json", "", "is empty"),
        ("a.xml", "<packet>\n<chat>a</chat></packet>", "line 2: a missing value is not a time"),
        ("a.xml", '<!DOCTYPE p [<!ENTITY a "b">]><packet/>', "never expanded"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_errors_name_the_cause_and_the_place(read_as, name, content, problem):
    with pytest.raises(InputError, match=problem):
        read_as(name, content)
