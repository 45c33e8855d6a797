import csv
import io
import zipfile
from datetime import time, timedelta

import pytest

from kibitz.errors import InputError
from kibitz.formats import Comment, render_comments, textfile
from tests.formats.exports import PAIRS, pairs, workbook

HEADER = ("time", "text")
SAME_AS_CLEAN = {
    "clean": "time,text\n1.5,前方高能\n83.25,so good\n",
    "tabs": "text\ttime\r\n前方高能\t1.5\r\nso good\t1:23.25\r\n",
    "chinese": '\ufeff编号,出现时间（秒）,弹幕内容\n1,1.5,前方高能\n2,"00:01:23,250",so good',
    "semicolons": "sep=;\nTime;Text\n1,5;前方高能\n83,250;so good",
    "title and margins": "My, video\n,,\n,time,text,\n,1.5,前方高能,\n\n,83.25,so good,",
    "spaced and quoted": 'time, text\n1.5, "前方\0高能" \n83.25, "so\ngood"',
    "milliseconds": "time_ms,comment\n1500,前方高能\n83250,so good",
    "joined": "time,text\n1.5,前方高能\n\ufefftext,time\nso good,83.25\n\x1a",
}


def edited(data, old, new):
    """Return the workbook with a change in the XML of its sheet."""
    source, saved = zipfile.ZipFile(io.BytesIO(data)), io.BytesIO()
    with zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED) as target:
        for name in source.namelist():
            member = source.read(name)
            target.writestr(name, member.replace(old, new, 1) if "sheet1" in name else member)
    return saved.getvalue()


@pytest.mark.parametrize("content", SAME_AS_CLEAN.values(), ids=SAME_AS_CLEAN)
def test_tables_as_people_save_them(read_as, content):
    assert pairs(read_as("a.csv", content)) == PAIRS


def test_columns_by_name_win_over_the_usual_ones(read_as):
    table = "time,At,text,label\n2024-01-01,1.5,x,前方高能\n2024-01-01,83.25,y,so good"
    found = read_as("a.csv", table, time_column="at", text_column="Label")
    assert found.comments == [Comment(*pair) for pair in PAIRS]
    with pytest.raises(InputError, match=r"""line 1: has no "when" among 'time', 'At'"""):
        read_as("a.csv", table, time_column="when")


@pytest.mark.parametrize(("header", "skipped"), [("", {}), ("a,b,c\n", {"header": 1})])
def test_columns_by_number(read_as, header, skipped):
    table = f"{header}前方高能,u,1.5\nso good,v,83.25"
    found = read_as("a.csv", table, time_column="3", text_column="1")
    assert (pairs(found), found.skipped) == (PAIRS, skipped)


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("1.5,a\n2,b", 'line 1: has no "time".*as numbers'),
        ("Title\ntime,words\n1,a", 'line 2: has no "text".*--text-column'),
        ("time,text\n1,a, b", "line 2: has 3 cells under a header of 2"),
        ('time,text\n1,"a\n2,"b', "line 2: has a quote out of place"),
        ("time,text\nTotal,1", "line 2: 'Total' is not a time"),
        ("time;text\n1,234;a", "line 2: .*two ways"),
        ("start,offset,text\n1,2,a", 'line 2: "start" and "offset" differ'),
        ("", "is empty"),
    ],
)
def test_errors_name_the_cause_and_the_line(read_as, content, problem):
    with pytest.raises(InputError, match=problem):
        read_as("a.csv", content)


def test_no_written_cell_is_a_formula(read_as):
    comments = [Comment(1, text, "=A1", video="@b") for text in ("=1+1", "+1", "-_-", "'=a")]
    data = render_comments(".csv", comments)
    cells = [cell for row in csv.reader(io.StringIO(data.decode())) for cell in row]
    assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]
    assert read_as("a.csv", data).comments == comments
    assert pairs(read_as("a.csv", "time,text\n1,'-'")) == [(1, "'-'")]


def test_workbook_cells_read_as_they_were_typed(read_as):
    rows = [(1.5, 2333), ("0:02", "=。="), (time(0, 1, 23, 500_000), "a"), (timedelta(1), "b")]
    found = read_as("a.xlsx", workbook([["Notes"]], [["Title"], [], HEADER, *rows, (9,)]))
    assert pairs(found) == [(1.5, "2333"), (2, "=。="), (83.5, "a"), (86400, "b")]
    assert found.skipped == {"other sheet": 1, "empty": 1}


def test_a_formula_gives_its_saved_result(read_as):
    data = workbook([HEADER, ("=1+1", "a")])
    assert pairs(read_as("a.xlsx", edited(data, b"</f>", b"</f><v>2</v>"))) == [(2, "a")]


BOOK = workbook([HEADER, *PAIRS])


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (workbook([HEADER, (time(1, 23), "a")], number_format="h:mm"), "line 2: .*hours and min"),
        (workbook([HEADER, *PAIRS], [HEADER, *PAIRS]), "sheets 'Sheet' and 'Sheet1'"),
        (BOOK[:-99], "damaged"),
        (b"\xd0\xcf\x11\xe0", "xls workbook"),
        (edited(BOOK, b"<worksheet", b'<!DOCTYPE a [<!ENTITY b "c">]><worksheet'), "never expan"),
        (edited(BOOK, b"<sheetData", b" " * 2**20 + b"<sheetData"), "more than 1 MiB"),
        (edited(BOOK, b'<row r="3"', b'<row r="999999999"'), "more than 1,000 cells"),
    ],
    ids=["h:mm", "two sheets", "cut", "xls", "entity", "large", "sparse"],
)
def test_workbook_errors(read_as, monkeypatch, content, problem):
    monkeypatch.setattr(textfile, "MAX_BYTES", 2**20)
    monkeypatch.setattr("kibitz.formats.sheets.MAX_CELLS", 1000)
    with pytest.raises(InputError, match=problem):
        read_as("a.xlsx", content)
