"""These functions build small site exports and workbooks from (seconds, text) pairs."""

import csv
import io
import json

import openpyxl

PAIRS = [(1.5, "前方高能"), (83.25, "so good")]


def pairs(found):
    return [(comment.time, comment.text) for comment in found.comments]


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def protobuf(rows, mode=1):
    entries = (
        b"\x08\x07\x10%b\x18%b\x3a%b%b"
        % (varint(round(time * 1000)), varint(mode), varint(len(text.encode())), text.encode())
        for time, text in rows
    )
    return b"".join(b"\x0a" + varint(len(entry)) + entry for entry in entries)


def niconico(rows, fork="main"):
    thread = {"fork": fork, "comments": [{"vposMs": t * 1000, "body": text} for t, text in rows]}
    return _json({"meta": {"status": 200}, "data": {"threads": [thread]}})


def niconico_xml(rows):
    chats = "".join(f'<chat no="1" vpos="{t * 100:.0f}">{text}</chat>\n' for t, text in rows)
    return f'<?xml version="1.0"?>\n<packet><thread resultcode="0"/>\n{chats}</packet>\n'.encode()


def twitch(rows):
    entries = [{"content_offset_seconds": t, "message": {"body": text}} for t, text in rows]
    return _json({"streamer": {"name": "s"}, "comments": entries})


def youtube_line(time, runs, kind="liveChatTextMessageRenderer"):
    action = {"addChatItemAction": {"item": {kind: {"message": {"runs": runs}}}}}
    replay = {"actions": [action], "videoOffsetTimeMsec": str(round(time * 1000))}
    return _json({"replayChatItemAction": replay})


def youtube(rows):
    return b"".join(youtube_line(time, [{"text": text}]) for time, text in rows)


def twitch_text(rows):
    lines = (f"[0:{t // 60:02.0f}:{t % 60:05.2f}] ann: {text}\n" for t, text in rows)
    return "".join(lines).encode()


def table(rows):
    """Return a CSV file of dicts that all have the same keys."""
    saved = io.StringIO()
    csv.writer(saved).writerows([rows[0], *(row.values() for row in rows)])
    return saved.getvalue()


def workbook(*sheets, number_format=None):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for index, rows in enumerate(sheets):
        sheet = book.create_sheet() if index else book.active
        for row in rows:
            sheet.append(row)
        if number_format:
            sheet["A2"].number_format = number_format
    book.save(saved)
    return saved.getvalue()


def _json(value):
    return json.dumps(value, ensure_ascii=False).encode() + b"\n"


SITES = {
    "a.pb": protobuf,
    "niconico.json": niconico,
    "niconico.xml": niconico_xml,
    "twitch.json": twitch,
    "b.live_chat.json": youtube,
}
