"""Every rating here is made up by the test."""

import csv
import io
import json
import re

import openpyxl
import pytest
from typer.testing import CliRunner

from kibitz.cli.main import app
from kibitz.errors import InputError, KibitzError
from kibitz.evaluation.human.results import fleiss_kappa
from kibitz.evaluation.human.sheets import ASPECTS, GRADES, PAIRWISE
from kibitz.metrics import Sample, write_samples

CASES = 12
# The first character of a comment tells the tests, and nothing else, who wrote it.
GRADE = {"甲": "good", "乙": "normal", "真": "bad"}


def human(*arguments):
    return CliRunner().invoke(app, ["human", *map(str, arguments)], catch_exceptions=False).stdout


def samples_of(author, count=3):
    return [
        Sample([f"{author}{n}-{k}" for k in range(count)], [f"真{n}", f"真的{n}"], f"帖子, {n}")
        for n in range(CASES)
    ]


@pytest.fixture
def files(tmp_path):
    write_samples(tmp_path / "sotvae.jsonl", samples_of("甲"))
    write_samples(tmp_path / "plain.jsonl.gz", samples_of("乙"))
    return tmp_path / "sotvae.jsonl", tmp_path / "plain.jsonl.gz"


def export(files, out, scale, *flags):
    human("export", *files, "--out", out, "--scale", scale, *flags)
    with (out / "for-raters" / "sheet.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def as_csv(rows, **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def report(folder, *sheets):
    paths = [folder / f"rater-{n}.csv" for n in range(len(sheets))]
    for path, sheet in zip(paths, sheets, strict=True):
        text = as_csv(sheet) if isinstance(sheet, list) else sheet
        path.write_bytes(text.encode() if isinstance(text, str) else text)
    return json.loads(human("report", folder, *paths, "--json"))


def means(found):
    return {name: [each["value"] for each in own.values()] for name, own in found["models"].items()}


@pytest.fixture
def out(tmp_path):
    return tmp_path / "study"


@pytest.fixture
def graded(files, out):
    rows = export(files, out, "grades", "--real")
    return [{**row, "grade": GRADE[row["comment"][1]]} for row in rows]


GRADED = {"sotvae": [100, 0, 0, 100], "plain": [100, 0, 100, 0], "real comments": [0, 100, 0, 0]}


def test_kappa_on_paper():
    # Agreement is 1, 1/3, 1/3 and 0, so 5/12. The categories have 6, 4 and 2 of the 12 answers,
    # so chance is 56/144. Kappa is (60 - 56) / (144 - 56).
    assert fleiss_kappa([[0, 0, 0], [0, 0, 1], [1, 1, 2], [0, 1, 2]]) == (pytest.approx(1 / 22), 4)
    assert fleiss_kappa([[0, 1], [1, 0], [2]]) == (-1, 2)
    assert fleiss_kappa([[0, 0, 0], [1, 1]]) == (1, 2)
    assert fleiss_kappa([[1, 1], [1, 1]]) == (None, 2)


def test_kappa_of_two_raters_equals_scotts_pi_in_nltk():
    from nltk.metrics.agreement import AnnotationTask

    rows = [[n % 3, n * n % 5 % 3] for n in range(30)]
    task = AnnotationTask([(who, n, row[who]) for n, row in enumerate(rows) for who in (0, 1)])
    assert fleiss_kappa(rows).kappa == pytest.approx(task.pi())


@pytest.mark.parametrize("scale", ["aspects", "grades", "pairwise"])
def test_the_sheet_is_blind_shuffled_and_repeatable(files, out, scale):
    rows = export(files, out / "a", scale, "--real")
    for file in (out / "a" / "for-raters").iterdir():
        assert not re.search("sotvae|plain|real comments", file.read_text(encoding="utf-8"))
    contexts = list(dict.fromkeys(row["context"] for row in rows))
    in_order = [f"“帖子, {n}”" for n in range(CASES)]
    assert contexts != in_order and sorted(contexts) == sorted(in_order)
    last_authors = {row["context"]: list(row.values())[2][1] for row in rows}
    assert set(last_authors.values()) == set(GRADE)
    assert export(files, out / "b", scale, "--real") == rows
    assert export(files, out / "c", scale, "--real", "--seed", 2) != rows


def test_aspects_are_means_over_raters_of_sets_of_one_size(files, out):
    rows = export(files, out, "aspects", "--real", "--limit", 10)
    assert {row["comments"].count("“") for row in rows} == {2}

    def filled(fluency):
        relevance = {"甲": 4, "乙": 2, "真": 5}
        same = {"fluency": fluency, "correctness": 1, "diversity": 3}
        return [{**row, **same, "relevance": relevance[row["comments"][1]]} for row in rows]

    found = report(out, filled(5), filled(4))
    assert (found["raters"], found["cases"], found["notes"]) == (2, 10, [])
    assert means(found) == {
        "sotvae": [4.5, 4, 1, 3],
        "plain": [4.5, 2, 1, 3],
        "real comments": [4.5, 5, 1, 3],
    }
    assert [each["kappa"] for each in found["agreement"].values()] == [-1, 1, None, None]


def test_pairs_are_won_on_whichever_side_the_first_model_stood(files, out):
    rows = export(files, out, "pairwise", "--real")
    for row in rows:
        authors = row["comment A"][1] + row["comment B"][1]
        row["better"] = "AB"[authors.index("甲")] if "乙" in authors else "tie"
    assert {row["better"] for row in rows} == {"A", "B", "tie"}
    assert means(report(out, rows)) == {"plain": [100, 0, 0], "real comments": [0, 0, 100]}
    table = human("report", out, out / "rater-0.csv", "--format", "markdown")
    assert "| sotvae against plain | 100.0 (100.0, 100.0) | 0.0 (0.0, 0.0) |" in table
    assert "Agreement needs two raters" in table


def test_blanks_are_left_out_and_counted_and_a_copy_is_noticed(graded, out):
    partial = [{**graded[0], "grade": ""}, *graded[1:-2]]
    found = report(out, graded, partial, graded)
    assert means(found) == GRADED
    assert list(found["blanks"].values()) == [0, 3, 0]
    assert "3 of 96 ratings are blank" in found["notes"][0]
    assert "is it a copy?" in found["notes"][1]


def test_text_stays_text_and_earlier_comments_stay_apart(tmp_path, out):
    texts = ["=1+1", "-2", "@SUM(A1)", '0233,"x"', ""]
    write_samples(tmp_path / "m.jsonl", [Sample(texts, ["好"], "=A1\n+1", "=B2")])
    rows = export([tmp_path / "m.jsonl"], out, "grades")
    assert {row["comment"] for row in rows} == {*(f"“{text}”" for text in texts[:4]), "(empty)"}
    assert {(row["source"], row["context"]) for row in rows} == {("“=B2”", "“=A1”  “+1”")}
    assert (out / "for-raters" / "sheet.csv").read_bytes().startswith(b"\xef\xbb\xbfid,")


def in_chinese(rows):
    words = {"good": "好", "normal": "一般", "bad": "差"}
    return [{**row, "grade": words[row["grade"]]} for row in rows]


def as_workbook(rows):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for cells in (rows[0].keys(), *(row.values() for row in rows)):
        book.active.append(list(cells))
    book.save(file)
    return file.getvalue()


SAVED = {
    "workbook": as_workbook,
    "excel utf-8": lambda rows: as_csv(rows).encode("utf-8-sig"),
    "chinese excel": lambda rows: as_csv(in_chinese(rows)).encode("gbk"),
    "german excel": lambda rows: as_csv(rows, delimiter=";").encode("cp1252", "replace"),
    "unicode text": lambda rows: as_csv(in_chinese(rows), delimiter="\t").encode("utf-16"),
    "old mac": lambda rows: as_csv(rows, lineterminator="\r"),
    "all quoted": lambda rows: as_csv(rows, quoting=csv.QUOTE_ALL),
    "title and margins": lambda rows: f"Ratings,,,\r\n,,,\r\n{as_csv(rows)},,,\r\n,,,\r\n",
    "sorted, with notes": lambda rows: as_csv([{"note": "a\nb", **row} for row in rows[::-1]]),
    "autocorrected": lambda rows: [{"ID ": r["id"], "Grade": r["grade"].title()} for r in rows],
    "two halves joined": lambda rows: f"{as_csv(rows[:9])}\ufeff{as_csv(rows[9:])}",
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_sheets_as_spreadsheets_save_them(graded, out, save):
    found = report(out, save(graded))
    assert means(found) == GRADED
    assert list(found["blanks"].values()) == [0]


def test_spellings_of_answers():
    fours = ["4", " 4.0", "4,00", "４", "4分", "'4", "4/5", "4.00E+00"]
    assert set(map(ASPECTS.read, fours)) == {3}
    assert [PAIRWISE.read(cell) for cell in ["a", "右", "平", "n/a"]] == [0, 1, 2, None]
    for scale, cell in [
        (ASPECTS, "3.5"),
        (ASPECTS, "0"),
        (ASPECTS, "45"),
        (ASPECTS, "4E+01"),
        (GRADES, "1"),
    ]:
        with pytest.raises(ValueError, match=re.escape(f"is '{cell}'; write")):
            scale.read(cell)


SPOILT = {
    "line 3: .grade. is 'great'; write bad": lambda r: [r[0], {**r[1], "grade": "great"}],
    "line 2: 'bcdfg-01' is not an id of this export": lambda r: [{**r[0], "id": "bcdfg-01"}],
    "line 3: 'Total' is not an id": lambda r: [r[0], {**r[1], "id": "Total", "grade": 96}],
    "line 2: has a rating but no id": lambda r: [{**r[0], "id": ""}],
    "line 3: .* on line 2": lambda r: [{**r[0], "grade": "bad"}, {**r[0], "grade": "good"}],
    "line 1: the header lacks grade": lambda r: [{"id": r[0]["id"], "better": "A"}],
    "line 1: has two columns": lambda r: [{**r[0], "Grade": "bad"}],
    "line 3: has more cells": lambda r: f"{as_csv(r[:1])}{r[1]['id']},a,b,bad,good",
    "line 3: has a quote out of place": lambda r: f'{as_csv(r[:1])}{r[1]["id"]},"a,b,good',
    "has no rating under grade": lambda r: [{**row, "grade": ""} for row in r],
    "is damaged or not a workbook": lambda r: b"PK\x03\x04",
    "has no header": lambda r: "",
}


@pytest.mark.parametrize(("message", "spoil"), SPOILT.items(), ids=range(len(SPOILT)))
def test_bad_sheets(graded, out, message, spoil):
    with pytest.raises(InputError, match=f"rater-0.csv.*{message}"):
        report(out, spoil(graded))


def test_a_sheet_cannot_be_read_with_the_key_of_another_export(graded, files, out):
    export(files[::-1], out / "other", "grades", "--real")
    with pytest.raises(InputError, match="not an id of this export"):
        report(out / "other", graded)


def test_one_sheet_is_not_two_raters_and_a_damaged_key_is_refused(graded, out):
    report(out, graded)
    sheet = out / "rater-0.csv"
    with pytest.raises(InputError, match="named twice"):
        human("report", out, sheet, sheet)
    (out / "key.json").write_text('{"format_version": 1, "items": []}')
    with pytest.raises(InputError, match=r"key\.json: is damaged"):
        human("report", out, sheet)


def test_an_earlier_export_is_never_replaced(graded, files, out):
    key = (out / "key.json").read_bytes()
    with pytest.raises(InputError, match="name a new folder"):
        export(files, out, "pairwise")
    assert (out / "key.json").read_bytes() == key


@pytest.mark.parametrize(
    ("other", "scale", "message"),
    [
        (samples_of("乙")[1:], "grades", "has 11 cases"),
        (samples_of("乙")[::-1], "grades", "case 1 has another context"),
        (samples_of("乙", count=1), "aspects", '"plain", has a single comment'),
        (None, "pairwise", "pairs need two systems"),
    ],
)
def test_files_that_make_no_study_leave_nothing_behind(files, out, other, scale, message):
    write_samples(files[1], other or [])
    with pytest.raises(KibitzError, match=message):
        export(files if other else files[:1], out, scale)
    assert not out.exists()


def test_the_same_export_keeps_its_ids_so_that_a_lost_key_can_be_made_again(files, tmp_path):
    assert export(files, tmp_path / "out", "grades")[0]["id"] == "kdfsn-01"
