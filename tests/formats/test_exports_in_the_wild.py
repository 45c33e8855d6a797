"""Chat and danmaku as further sites and tools save them, and times of a doubtful unit."""

import json

import pytest

from kibitz.errors import InputError
from tests.formats.exports import pairs

PAIRS = [(3, "first"), (60, "ann again")]


def rows(time, text, scale, **more):
    return [{time: t * scale, text: said, **more} for t, said in PAIRS]


def ass(name, lead):
    times = ("0:00:03.00", "0:00:60.00")
    return "[Events]\n" + "".join(
        f"Dialogue: 0,{time},0:09:00.00,,{name},0,0,0,,{lead}{text}\n"
        for time, (_, text) in zip(times, PAIRS, strict=True)
    )


def youtube(time, text):
    item = {"liveChatTextMessageRenderer": {"message": {"simpleText": text}}}
    action = {
        "actions": [{"addChatItemAction": {"item": item}}],
        "videoOffsetTimeMsec": time * 1000,
    }
    return json.dumps({"replayChatItemAction": action}) + "\n"


CHZZK = rows("playerMessageTime", "content", 1000, messageTypeCode=1)
FILES = {
    "chzzk.json": {
        "code": 200,
        "content": {"videoChats": [*CHZZK, CHZZK[0] | {"messageTypeCode": 30}]},
    },
    "youku.json": {"code": 1, "data": {"result": rows("playat", "content", 1000)}},
    "tencent.json": {"comments": rows("timepoint", "content", 1)},
    "unknown.json": {"status": 0, "data": {"page": {"items": rows("time", "content", 1)}}},
    "iqiyi.xml": "<danmu><list>{}</list></danmu>".format(
        "".join(
            f"<bulletInfo><content>{text}</content><showTime>{time}</showTime></bulletInfo>"
            for time, text in PAIRS
        )
    ),
    "a.live_chat.json": "".join(youtube(*pair) for pair in PAIRS),
    "colour.ssa": ass("ann", r"{\c&HFF&}ann {\c&HFFFFFF&}"),
    "colon.ass": ass("ann", "ann: "),
    "apart.ass": ass("ann", ""),
}


@pytest.mark.parametrize("name", FILES)
def test_each_export_gives_the_viewers_words_at_their_times(read_as, name):
    content = FILES[name]
    assert pairs(read_as(name, content if type(content) is str else json.dumps(content))) == PAIRS


@pytest.mark.parametrize("start", ["# Start logging at noon\n[00:10:00]", "[09:15:00]"])
def test_a_chat_clients_log_is_refused(read_as, start):
    with pytest.raises(InputError, match="times of day"):
        read_as("a.txt", f"{start} ann: hello\n")


def test_a_table_that_may_give_times_of_day_is_warned_of(read_as, caplog):
    read_as("a.csv", "time,text\n20:00:05,hello")
    assert "starts 20 hours in" in caplog.text


def table(times, heading="time"):
    return f"{heading},text\n" + "".join(f"{time},a\n" for time in times)


def test_milliseconds_are_told_by_the_heading_or_the_video_or_else_asked_for(read_as, caplog):
    times = range(1500, 90_000, 1500)
    with pytest.raises(InputError, match=r"up to 88,500.*give --time-unit ms"):
        read_as("a.csv", table(times))
    assert read_as("a.csv", table(times, "time (ms)")).comments[0].time == 1.5
    assert read_as("a.csv", table(times), time_unit="s").comments[0].time == 1500
    assert read_as("a.csv", table(times), video_seconds=90_000).comments[0].time == 1500
    assert not caplog.messages
    assert read_as("a.csv", table(times), video_seconds=90).comments[0].time == 1.5
    assert "read the times as milliseconds" in caplog.text


def test_a_short_clips_milliseconds_do_not_pass_for_seconds_in_silence(read_as, caplog):
    read_as("film.csv", table(range(0, 7200, 20)))
    assert not caplog.messages
    for times in ([1500, 4200, 9000], range(100, 12_000, 150)):
        read_as("clip.csv", table(times))
    assert caplog.text.count("if they are milliseconds, give --time-unit ms") == 2


@pytest.mark.parametrize("times", [range(0, 40_000, 20), [5, 900, 7000], [1, 2, 3, 500_000]])
def test_a_long_stream_a_quiet_film_and_a_stray_time_stay_in_seconds(read_as, times):
    assert [each.time for each in read_as("a.csv", table(times)).comments] == list(times)
