import json
from pathlib import Path

import pytest

from kibitz.errors import InputError
from kibitz.formats import Comment, CommentFile, read_comments, write_comments
from kibitz.formats.jsonl import read_rows

GOOD = '{"time": 1, "text": "a"}'


@pytest.fixture
def path(tmp_path: Path) -> Path:
    return tmp_path / "comments.jsonl"


def read(path: Path, *rows: dict | str) -> CommentFile:
    lines = (row if isinstance(row, str) else json.dumps(row) for row in rows)
    path.write_bytes("\n".join(lines).encode())
    return read_comments(path)


@pytest.mark.parametrize(
    "time", [83.5, "83.5", " 83.5s", "83,5", "1:23.5", "00:01:23,500", "１：２３.５", "8.35e1"]
)
def test_spellings_of_a_time(path, time):
    assert read(path, {"time": time, "text": "a"}).comments == [Comment(83.5, "a")]


def test_clock_times_are_exact(path):
    found = read(
        path, *({"time": time, "text": "a"} for time in ("1:08.107", "1,234.5", "90:00", "2:00:01"))
    )
    assert [comment.time for comment in found.comments] == [68.107, 1234.5, 5400, 7201]


@pytest.mark.parametrize(
    "keys",
    [
        ("time", "text", "sentiment", "video"),
        (" Time", "TEXT ", "Label", "Video"),
        ("Start Time", "comment", "label", "video_id"),
        ("时间", "弹幕内容", "情感", "视频"),
    ],
)
def test_key_names(path, keys):
    row = dict(zip(keys, (2, "好", 0, "ep1"), strict=True))
    assert read(path, row).comments == [Comment(2, "好", sentiment=0, video="ep1")]


def test_a_fields_own_name_wins_over_a_synonym(path):
    row = {"timestamp": 1600000000, "time": 2, "text": "a", "label": 0, "sentiment": "negative"}
    assert read(path, row).comments == [Comment(2, "a", "negative")]


@pytest.mark.parametrize(
    ("label", "sentiment"),
    [(2, 2), (2.0, 2), ("2", 2), (-1, -1), ("Joy ", "Joy"), ("", None), (float("nan"), None)],
)
def test_labels(path, label, sentiment):
    (comment,) = read(path, "", {"time": 1, "text": "a", "label": label}).comments
    assert (comment.sentiment, comment.line) == (sentiment, 2)


def test_a_score_is_kept_as_it_was_written(path):
    path.write_text('{"time": 1, "text": "a", "label": 0.7}')
    assert read_comments(path).comments[0].sentiment == "0.7"


def test_values_as_spreadsheets_export_them(path):
    rows = [{"time": 1, "text": text, "video": 7, "generated": "TRUE"} for text in (2333, None)]
    found = read(path, *rows)
    assert found.comments == [Comment(1, "2333", generated=True, video="7")]
    assert found.skipped == {"empty": 1}


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ('{"time": 1, "text": "a', "not JSON at column"),
        ("{", "one whole"),
        (f"[{GOOD},", "JSON array"),
        ('"a"', "not an object"),
        ({"time": None, "text": "a"}, "missing value is not a time"),
        pytest.param('{"a":' * 100_000, "nested too deeply", id="deep"),
        ('{"time": 1, "Time": 2, "text": "a"}', "differ"),
        ({"code": -404, "message": "啥都木有"}, 'no "time" among .code'),
        ({"time": 1}, 'no "text"'),
        ({"start": 1, "offset": 2, "text": "a"}, 'rename one to "time"'),
        ({"time": 1, "text": ["a"]}, "must be a string"),
        ({"time": 1, "text": "a", "label": True}, "must be a string or a number"),
        ({"time": "1,234", "text": "a"}, "1.234 or 1234"),
        *(({"time": t, "text": "a"}, "not a time") for t in (True, "", "1:75", "1:60:00")),
        *(
            ({"time": t, "text": "a"}, "not between 0 and")
            for t in (float("nan"), float("inf"), -1, 1600000000, 10**400, "1e999")
        ),
    ],
)
def test_an_odd_row_is_skipped_and_many_are_an_error_with_cause_and_line(path, row, problem):
    with pytest.raises(InputError, match=problem) as caught:
        read(path, GOOD, "", row, row, "")
    assert (caught.value.path, caught.value.line) == (path, 3)
    found = read(path, GOOD, row, GOOD)
    assert (len(found.comments), found.skipped.total()) == (2, 1)


def test_rows_end_at_real_line_ends_only(path):
    path.write_bytes('\ufeff{" A ": "x\u2028\x85y"}\r\n \n\ufeff{"b": "\t"}\r{}\n\x1a'.encode())
    assert list(read_rows(path)) == [(1, {"a": "x\u2028\x85y"}), (3, {"b": "\t"}), (4, {})]


def test_only_set_fields_are_written(path):
    write_comments(path, [Comment(2, "好"), Comment(1, "b", 0, True, "ep1", line=4)])
    assert path.read_text(encoding="utf-8").splitlines() == [
        '{"time": 2.0, "text": "好"}',
        '{"time": 1.0, "text": "b", "sentiment": 0, "generated": true, "video": "ep1"}',
    ]
