import gzip
import json
import subprocess
import sys

import pytest

from kibitz.cli.label import label
from kibitz.errors import InputError, KibitzError
from kibitz.sentiment.labelled import read_labelled


def run(*args, stdin=b""):
    command = [sys.executable, "-m", "kibitz", "label", *map(str, args)]
    return subprocess.run(command, input=stdin, capture_output=True)


def rows(printed):
    return [json.loads(line) for line in printed.splitlines()]


def write_labelled(folder, labels):
    path = folder / "labelled.jsonl"
    path.write_text("".join(json.dumps({"text": "wow", "label": each}) + "\n" for each in labels))
    return path


def test_standard_input_with_the_default():
    done = run(stdin="\ufeff好可爱\r\n\r\n \r\nI hate\u2028it\r\n".encode())
    found = [(row["text"], row["label"]) for row in rows(done.stdout)]
    assert found == [("好可爱", "positive"), ("I hate\u2028it", "negative")]
    assert b"Empty lines skipped: 2" in done.stderr
    assert b"kibitz label --fit" in done.stderr


def test_fit_then_label(tmp_path, capsysbinary):
    examples = {"烂片": "NEG", "路过": "中性", "神作": 2}
    lines = "".join(json.dumps({"Text": t, "Label": c}) + "\n" for t, c in examples.items())
    (tmp_path / "train.jsonl.gz").write_bytes(gzip.compress(lines.encode() * 20))
    (tmp_path / "texts").write_text("真是烂片\n路过一下\n神作啊", encoding="utf-8")
    assert run("--fit", tmp_path / "train.jsonl.gz", "--out", tmp_path / "out").returncode == 0

    label(tmp_path / "texts", str(tmp_path / "out"))
    found = [row["label"] for row in rows(capsysbinary.readouterr().out)]
    assert found == ["negative", "neutral", "positive"]

    label(tmp_path / "texts", str(tmp_path / "out"), classes=10)
    low, middle, high = (row["label"] for row in rows(capsysbinary.readouterr().out))
    assert 0 <= low < 4 <= middle <= 5 < high <= 9


def test_a_bad_row_gives_one_line_and_no_folder(tmp_path):
    done = run("--fit", write_labelled(tmp_path, ["pos", "glad", "neu"]), "--out", tmp_path / "out")
    (message,) = done.stderr.decode().splitlines()
    assert "labelled.jsonl, line 2: 'glad' is not one of the 3" in message
    assert done.returncode == 1
    assert not (tmp_path / "out").exists()


def test_fitting_again_replaces_a_labeller_but_no_other_file(tmp_path):
    options = {"fit": write_labelled(tmp_path, [0, 1]), "out": tmp_path / "out"}
    label(**options)
    label(**options)
    (tmp_path / "out" / "notes.txt").touch()
    with pytest.raises(InputError, match="would be lost"):
        label(**options)


def test_labelling_imports_neither_torch_nor_fairseq():
    script = (
        "import sys, kibitz.sentiment as s; s.load_labeller(None).label(['好', 'ok'], 3);"
        "assert not {'torch', 'fairseq', 'transformers'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("given", [["fit"], ["out"], ["fit", "out", "file"]])
def test_flags_that_do_not_go_together(tmp_path, given):
    with pytest.raises(KibitzError, match="--fit"):
        label(**dict.fromkeys(given, tmp_path))


@pytest.mark.parametrize(
    ("labels", "indices"),
    [
        (["positive", "negative"], [1, 0]),
        (["positive", "negative", "neutral"], [2, 0, 1]),
        ([2.0, "0", 1], [2, 0, 1]),
        (["5 stars", "4 stars", "3 stars", "2 stars", "1 star"], [4, 3, 2, 1, 0]),
        (list(range(10)), list(range(10))),
    ],
)
def test_the_labels_say_how_many_classes(tmp_path, labels, indices):
    labelled = read_labelled(write_labelled(tmp_path, labels))
    assert (labelled.indices, labelled.classes) == (indices, len(labels))


@pytest.mark.parametrize(
    ("labels", "problem"),
    [
        ([], "has no labelled text"),
        (["pos", "pos"], "no text has the label negative"),
        ([1, 2, 3, 4, 5], "indices start at 0"),
        ([1, 0, -1], "line 3: '-1' is not"),
        ([0, None, 1], "line 2"),
        ([0, 0.5, 1], "line 2"),
    ],
)
def test_labels_that_cannot_be_fitted(tmp_path, labels, problem):
    with pytest.raises(InputError, match=problem):
        read_labelled(write_labelled(tmp_path, labels))


@pytest.mark.parametrize("row", ['{"label": 1}', '{"text": "a"}', '{"text": ["a"], "label": 1}'])
def test_a_row_needs_a_text_and_a_label(tmp_path, row):
    (tmp_path / "rows.jsonl").write_text(f"\n{row}\n")
    with pytest.raises(InputError, match=r'line 2: .*"text"'):
        read_labelled(tmp_path / "rows.jsonl")


def test_fitting_never_replaces_a_users_file_with_a_labellers_name(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "labeller.json").write_text('{"my": "settings"}')
    with pytest.raises(InputError, match="would be lost"):
        label(fit=write_labelled(tmp_path, [0, 1]), out=tmp_path / "out")
