"""No command destroys what it did not write, or what it reads."""

import os
import shutil
from pathlib import Path

import pytest

from kibitz.errors import InputError
from kibitz.formats import Comment, write_comments
from kibitz.outputs import atomic_file, guarding
from tests.commands import in_process
from tests.media.recordings import write_recording

STORED = Path(__file__).parents[1] / "stored" / "version_1"
SRT = "1\n00:00:01,000 --> 00:00:02,000\nhello\n\n"


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def kibitz(line):
    return in_process("kibitz", *line.split())


@pytest.mark.parametrize(
    "command",
    [
        "average a.pt b.pt --out film.mp4",
        "transcribe film.mp4 --out corrected.srt",
        "convert a.xml mine.csv",
        "comment model.pt --video film.mp4 --out viewers.xml",
        "reply model.pt hello --attention-plot photo.png",
        "evaluate data --html index.html",
    ],
)
def test_a_users_file_is_refused_before_any_work(command):
    (file := Path(command.split()[-1])).write_text("mine")
    with pytest.raises(InputError, match=f"{file}: is not a file as Kibitz last wrote it"):
        kibitz(command)
    assert file.read_text() == "mine"


def test_a_transcript_is_replaced_until_it_is_corrected():
    Path("own.srt").write_text(SRT)
    write_recording(Path("film.mkv"), [0], subtitles=[(Path("own.srt"), {})])
    (out := Path("out.srt")).touch()  # as `mktemp` leaves it
    for _ in range(2):
        kibitz("transcribe film.mkv --out out.srt")
    out.write_text(corrected := out.read_text().replace("hello", "jello"))
    with pytest.raises(InputError, match="delete it first"):
        kibitz("transcribe film.mkv --out out.srt")
    assert out.read_text() == corrected


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize(
    "command",
    [
        "convert a.csv same.csv",
        "comment model.pt --block-words a.csv --out same.csv",
        "comment model.pt --comments a.csv --out a.csv",
    ],
)
def test_an_input_is_refused_even_if_kibitz_wrote_it(command, link):
    Path("a.srt").write_text(SRT)
    kibitz("convert a.srt a.csv")
    link("a.csv", "same.csv")
    with pytest.raises(InputError, match="is also an input"):
        kibitz(command)


def test_an_export_is_not_replaced_by_its_own_copy():
    shutil.copytree(STORED / "exported", "X")
    before = {path.name: path.read_bytes() for path in Path("X").iterdir()}
    with pytest.raises(InputError, match="holds the input X"):
        kibitz("export X --out X")
    assert {path.name: path.read_bytes() for path in Path("X").iterdir()} == before


@pytest.mark.parametrize("output", ["samples", "samples/a.jsonl"])
def test_a_file_that_is_saved_during_the_work_stays(output):
    file = Path("samples/a.jsonl")
    refused = pytest.raises(InputError, match="would be lost")
    with refused, guarding([Path(output)], []), atomic_file(file) as unfinished:
        unfinished.write_text("new")
        file.write_text("mine")
    assert file.read_text() == "mine"


@pytest.mark.parametrize("suffix", [".xml", ".ass", ".srt", ".jsonl"])
def test_prepare_leaves_out_kibitzs_own_comments(suffix, capsys):
    own = [Comment(1, "written", generated=True), Comment(2, "found", None, True, retrieved=True)]
    for name in ("train/a", "valid/b", "test/c"):
        write_comments(Path("src", name + suffix), [*own, Comment(3, "seen"), Comment(4, "it")])
    kibitz("prepare danmaku src --out data --tokenizer space")
    assert "6 from Kibitz, not from viewers" in capsys.readouterr().err
    assert sorted(Path("data/dict.txt").read_text().split()[::2]) == ["<sep>", "it", "seen"]


def test_comment_does_not_take_its_own_track_for_the_viewers(caplog):
    shutil.copy(STORED / "sotvae_tiny.pt", "model.pt")
    viewers = [Comment(1, "the red one"), Comment(3, "so blue")]
    write_comments(Path("viewers.ass"), viewers)
    own = [Comment(time, "green again", generated=True) for time in (2, 20)]
    write_comments(Path("mixed.ass"), viewers + own)
    for name in ("viewers", "mixed"):
        kibitz(f"comment model.pt --comments {name}.ass -n 1 --seed 1 --out {name}.jsonl")
    assert Path("mixed.jsonl").read_text() == Path("viewers.jsonl").read_text() != ""
    assert "skipped 2 (from Kibitz, not from viewers)" in caplog.text
