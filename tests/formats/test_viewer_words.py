import json

import pytest

from kibitz.formats import Comment, render_comments
from tests.formats import exports
from tests.formats.exports import pairs, table


def ass(*events):
    lines = (
        f"Dialogue: 0,0:00:01.00,0:00:09.00,{style},,0,0,0,,{text}\n" for style, text in events
    )
    return "[Events]\n" + "".join(lines)


def srt(texts):
    return "".join(f"1\n00:00:01,000 --> 00:00:09,000\n{text}\n\n" for text in texts)


def twitch(rows):
    entry = {"content_offset_seconds": 1}
    entries = [entry | {"commenter": {"name": n}, "message": {"body": s}} for n, s in rows]
    return json.dumps({"comments": entries})


def texts(found):
    return [text for _, text in pairs(found)]


WITH_SENDERS = {
    "a.json": twitch,
    "a.txt": lambda rows: "".join(f"[0:00:01] {name}: {text}\n" for name, text in rows),
    "a.csv": lambda rows: table([{"time": 1, "user_name": n, "message": s} for n, s in rows]),
    "a.srt": lambda rows: srt(f"{name}: {text}" for name, text in rows),
    "a.ass": lambda rows: ass(*(("Default", f"{{\\b1}}{n}:{{\\b0}}{s}") for n, s in rows)),
}
NOTICES = [
    ("ann", "Ann subscribed with Prime."),
    ("bo", "Bo subscribed at Tier 2. They've subscribed for 9 months, on a 2 month streak!"),
    ("cy", "Cy gifted a Tier 1 sub to Di! This is their first Gift Sub in the channel!"),
    ("cy", "Cy is gifting 5 Tier 1 Subs to Di's community!"),
    ("ananonymousgifter", "An anonymous user gifted a Tier 1 sub to Di!"),
    ("ed", "12 raiders from Ed have joined!"),
]


@pytest.mark.parametrize(("name", "export"), WITH_SENDERS.items(), ids=WITH_SENDERS)
def test_notices_and_names_are_left_out_and_the_viewers_words_kept(read_as, name, export):
    own = ["Ann subscribed with Prime.", "I subscribed at last", "note: 12:30"]
    renewal = ("fay", "Fay subscribed at Tier 1. They've subscribed for 3 months! hi all")
    found = read_as(name, export([*NOTICES, renewal, *(("gus", text) for text in own)] * 2))
    assert (texts(found), found.skipped) == (["hi all", *own] * 2, {"not a viewer's text": 12})


LOOK_ALIKES = [
    "I subscribed with Prime just for this emote!",
    "I gifted a Tier 1 sub to my brother and he never watches",
    "I subscribed at Tier 3 by accident. help",
    "I subscribed with Prime.",
    "Just subscribed with Prime!",
    "who gifted a Tier 1 sub to me? thanks",
    "Bobby subscribed with Prime just for this emote!",
]


@pytest.mark.parametrize("name", ["a.json", "a.txt", "a.csv"])
def test_a_notice_needs_its_senders_whole_name_and_its_exact_wording(read_as, name):
    said = [
        *LOOK_ALIKES,
        "Bob subscribed with Prime.",
        "name subscribed with Prime.",
        NOTICES[4][1],
    ]
    assert texts(read_as(name, WITH_SENDERS[name]([("bobby", text) for text in said]))) == said


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".xml", ".ass"])
def test_kibitzs_own_files_keep_names_and_notices(read_as, suffix):
    said = [*(f"user_{number}: hi" for number in range(20)), NOTICES[0][1]]
    content = render_comments(suffix, [Comment(*pair) for pair in enumerate(said)])
    assert texts(read_as(f"a{suffix}", content)) == said


@pytest.mark.parametrize(
    "said",
    [
        ["hero: run", "villain: no", "me: wow"],
        ["导演：加鸡腿", "猫：我太难了", "柯南：真相只有一个"],
        [*(f"user_{number}: hi" for number in range(20)), "so", "very", "good"],
    ],
)
def test_a_colon_in_a_few_comments_or_in_a_part_of_them_is_not_a_name(read_as, said):
    assert texts(read_as("a.srt", srt(said))) == said


def test_names_are_removed_aloud_and_never_from_speech(read_as, caplog):
    said = ["user_1: hi", "user_2: user_2 subscribed at Tier 1.", "user_3: bye"]
    assert texts(read_as("a.srt", srt(said), as_written=True)) == said
    assert not caplog.text
    assert texts(read_as("a.srt", srt(said))) == ["hi", "bye"]
    assert 'a.srt: removed the "name:"' in caplog.text


def test_chat_downloaders_notices_are_counted(read_as):
    typed = ["paid_message", "membership_item", "send_message_in_subscriber_only_mode"]
    kinds = [*typed, "ticker_paid_message_item"]
    rows = [{"time_in_seconds": 1, "message_type": kind, "message": kind} for kind in kinds]
    found = read_as("a.json", json.dumps([*rows, rows[1] | {"message": None}]))
    assert (texts(found), found.skipped) == (typed, {"not a viewer's text": 1, "empty": 1})


def test_boxes_of_gifts_and_paid_messages_are_left_out(read_as):
    boxes = [("message_box", "SuperChat CNY 50"), ("MSG", "某人: 辣条 x2"), ("SP", "★")]
    found = read_as("a.ass", ass(("R2L", "好耶"), *boxes))
    assert texts(found) == ["好耶"]
    assert found.skipped == {"not a viewer's text": 2, "drawing code": 1}
    assert texts(read_as("a.ass", ass(("MSG", "a line of a film")))) == ["a line of a film"]


ANY_TEXT = {
    "a.xml": lambda said: "<i>" + "".join(f'<d p="1,1">{text}</d>' for text in said),
    "a.pb": lambda said: exports.protobuf([(1, text) for text in said]),
    "a.json": lambda said: exports.niconico([(1, text) for text in said]),
    "a.csv": lambda said: table([{"time": 1, "text": text} for text in said]),
    "a.ass": lambda said: ass(*(("Default", text) for text in said)),
    "a.srt": srt,
}


@pytest.mark.parametrize(("name", "export"), ANY_TEXT.items(), ids=ANY_TEXT)
def test_code_line_breaks_and_guards_are_left_out_of_every_format(read_as, name, export):
    plain = ["y/n", "1/n", "a.tv/news", "[1,2,3]"]
    marked = ["/n上/n/n下/n", "\\\u200bN\u200b", "/n/n", "\u200b \u200b", '[9,0.5,"1-0",4,"字"]']
    found = read_as(name, export(plain + marked))
    assert texts(found) == [*plain, "上 下", "\\N"]
    assert found.skipped == {"empty": 2, "drawing code": 1}


@pytest.mark.parametrize(("name", "export"), ANY_TEXT.items(), ids=ANY_TEXT)
def test_notices_and_invisible_comments_are_left_out_of_every_format(read_as, name, export):
    hidden = ["\u200c", "\u2060 \u200e", "\U000e0000", "bob subscribed at Tier 1."]
    found = read_as(name, export([*LOOK_ALIKES, *hidden, "again \U000e0000", "می\u200cرود"]))
    assert texts(found) == [*LOOK_ALIKES, "again", "می\u200cرود"]
    assert found.skipped == {"empty": 3, "not a viewer's text": 1}


def test_slash_n_is_a_line_break_only_outside_fractions_words_and_addresses(read_as):
    plain = ["概率是1/n啊", "y/n？", "m/n等于几", "(a+b)/n", "yes/no", "pc/npc", "b.tv/nline"]
    broken = {"one/nline two": "one line two", "2333333/n": "2333333", "/ntest": "test"}
    found = read_as("a.xml", ANY_TEXT["a.xml"]([*plain, *broken]))
    assert texts(found) == [*plain, *broken.values()]


@pytest.mark.parametrize(
    "row",
    [
        {"c": "1,255,7,25", "m": "code"},
        {"p": "1,8,255", "m": "code"},
        {"progress": 1, "midHash": "ab", "mode": 7, "content": "code"},
    ],
)
def test_a_layouts_drawing_modes_are_counted(read_as, row):
    assert read_as("a.json", json.dumps([row])).skipped == {"drawing code": 1}
    assert read_as("a.csv", table([row])).skipped == {"drawing code": 1}
