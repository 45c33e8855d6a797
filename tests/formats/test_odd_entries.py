import pytest

from kibitz.errors import InputError
from kibitz.formats import Comment, MissingColumn, render_comments
from kibitz.formats.posts import read_posts
from tests.formats import exports
from tests.formats.exports import pairs

SAID = [(1, "one"), (22, "two"), (33, "three")]


def written(suffix):
    return lambda rows: render_comments(suffix, [Comment(*pair) for pair in rows])


# Each has a writer, the bytes to change in the entry at 22 s, their odd form, and the reason.
FAULTS = [
    ("a.xml", written(".xml"), b'"22.0,', b'"soon,', "unreadable time"),
    ("a.xml", written(".xml"), b'"22.0,', b"22.0,", "malformed"),
    ("a.xml", exports.niconico_xml, b'vpos="2200"', b"", "unreadable time"),
    ("a.pb", exports.protobuf, b"two", b"\xff\xff\xff", "malformed"),
    ("a.ass", written(".ass"), b"0:00:22.00", b"soon", "unreadable time"),
    ("a.srt", written(".srt"), b"00:00:22,", b"00:00:2x,", "unreadable time"),
    ("a.vtt", written(".vtt"), b"00:00:22.", b"00:00:82.", "unreadable time"),
    ("a.txt", exports.twitch_text, b"[0:00:22.00]", b"", "malformed"),
    ("a.csv", written(".csv"), b"22.0", b"", "unreadable time"),
    ("a.csv", written(".csv"), b"22.0", b"1700000000", "impossible time"),
    ("a.csv", written(".csv"), b"two", b'"two', "malformed"),
    ("a.csv", written(".csv"), b"two", b"t,w,o,!,!", "malformed"),
    ("a.jsonl", written(".jsonl"), b'"two"}', b'"tw', "malformed"),
    ("a.json", exports.twitch, b'"content_offset_seconds": 22,', b"", "missing field"),
    ("a.json", exports.niconico, b'"two"', b"[2]", "malformed"),
    ("a.json", exports.youtube, b'"22000"', b"null", "unreadable time"),
    ("a.json", exports.youtube, b'"22000"}}', b'"22', "malformed"),
]


@pytest.mark.parametrize(("name", "write", "old", "new", "reason"), FAULTS)
def test_one_odd_entry_is_counted_and_most_are_refused(
    read_as, caplog, name, write, old, new, reason
):
    found = read_as(name, write(SAID).replace(old, new))
    assert (pairs(found), found.skipped) == (SAID[::2], {reason: 1})
    assert name in caplog.text and "1 of 3 entries" in caplog.text
    with pytest.raises(InputError, match=r"3 of 5 entries cannot be read"):
        read_as(name, write([SAID[0], *[SAID[1]] * 3, SAID[2]]).replace(old, new))


def test_an_odd_cell_of_a_workbook_is_counted(read_as):
    found = read_as("a.xlsx", exports.workbook([("time", "text"), *SAID, ("#REF!", "lost")]))
    assert (pairs(found), found.skipped) == (SAID, {"unreadable time": 1})


def test_quotes_that_were_not_doubled_are_text(read_as):
    texts = ['a "big" jump', '"yes", she said', 'say "hi"']
    content = "time,text,id\n" + "".join(f'1,"{text}",9\n' for text in texts) + '2,"two\nlines",9'
    assert [text for _, text in pairs(read_as("a.csv", content))] == [*texts, "two lines"]


def test_quotes_that_never_close_do_not_stall_the_reader(read_as):
    with pytest.raises(InputError, match="line 2: has a quote out of place"):
        read_as("a.csv", "time,text\n" + 'a","\n' * 20_000)


def test_an_event_on_the_format_line_is_read(read_as):
    content = written(".ass")(SAID).replace(b"Text\nDialogue", b"TextDialogue")
    assert pairs(read_as("a.ass", content)) == SAID


@pytest.mark.parametrize(
    ("times", "problem"),
    [
        ("900 45000 300000 590000 610000", "give --time-unit"),
        ("1500 2500 700250 900250 5000", "line 4: .*give --time-unit"),
        ("1 5 900 1,234 1,300", "line 5: .*two ways"),
    ],
)
def test_a_few_times_that_put_their_column_in_doubt_are_refused(read_as, times, problem):
    with pytest.raises(InputError, match=problem):
        read_as("a.csv", "time;text\n" + "".join(f"{time};a\n" for time in times.split()))


def test_rows_of_something_else_still_lack_a_column(read_as):
    with pytest.raises(MissingColumn, match='line 1: has no "time"'):
        read_as("a.jsonl", '{"title": "a", "status": "done"}\n' * 2)


@pytest.mark.parametrize("suffix", [".xml", ".jsonl", ".csv", ".srt", ".vtt", ".ass"])
@pytest.mark.parametrize("text", ["很好看", "café très bien \ufffd"])
def test_a_cut_character_loses_only_its_entry(read_as, suffix, text):
    whole = [(second, text) for second in range(10)]
    content = written(suffix)([*whole, (20, "ok 😀")]).replace("😀".encode(), "😀".encode()[:-1])
    found = read_as(f"a{suffix}", content)
    assert (pairs(found), found.skipped) == (whole, {"malformed": 1})


def test_a_cut_character_loses_only_its_reply(tmp_path):
    (tmp_path / "a.tsv").write_bytes(("今天下雨\t记得带伞\n" * 3).encode()[:-2])
    found = read_posts(tmp_path / "a.tsv")
    assert [reply.text for reply in found.replies] == ["记得带伞"] * 2
    assert found.skipped == {"not UTF-8": 1}
