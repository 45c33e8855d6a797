"""No command destroys what it did not write, or what it reads."""

import os
import shutil
from pathlib import Path

import pytest

from kibitz.cli.guard import _is_wholly_ours
from kibitz.corpus.arrays import Texts
from kibitz.errors import InputError
from kibitz.evaluation.page import as_html
from kibitz.evaluation.report import Report
from kibitz.formats import Comment, read_comments, write_comments
from kibitz.metrics import Sample, write_samples
from kibitz.outputs import Command, atomic_file, guarding
from tests.commands import in_process, write_rows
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


@pytest.mark.parametrize("suffix", [".xml", ".ass", ".srt", ".vtt", ".csv", ".jsonl.gz"])
def test_a_generated_track_is_replaced_with_no_cache_until_a_viewer_is_in_it(suffix, monkeypatch):
    Path("a.srt").write_text(SRT)
    monkeypatch.setenv("XDG_CACHE_HOME", "a.srt")  # nothing can be read or written below a file
    own = [Comment(1, "written", generated=True), Comment(2, "found", None, True, retrieved=True)]
    write_comments(out := Path("out" + suffix), own)
    kibitz(f"convert a.srt {out}")
    assert read_comments(out).comments == [Comment(1, "hello")]
    write_comments(out, [*own, Comment(3, "mine")])
    with pytest.raises(InputError, match="delete it first"):
        kibitz(f"convert a.srt {out}")


def test_an_average_is_replaced_with_no_cache_but_a_trained_checkpoint_is_not():
    for name in ("a.pt", "b.pt", "trained.pt"):
        shutil.copy(STORED / "sotvae_tiny.pt", name)
    for _ in range(2):
        kibitz("average a.pt b.pt --out mean.pt")
        shutil.rmtree("cache")
    with pytest.raises(InputError, match="delete it first"):
        kibitz("average a.pt b.pt --out trained.pt")


def test_a_page_and_samples_show_that_they_are_kibitzs():
    Path("page.html").write_text(as_html(Report("", [], [])), "utf-8")
    write_samples("own.jsonl", [Sample(["a"], ["b"]), Sample(["a"], ["b"], retrieved=[True])])
    Path("mine.jsonl").write_text('{"hypotheses": ["a"], "references": ["b"]}')
    ours = [path.name for path in sorted(Path().glob("*.*")) if _is_wholly_ours(path)]
    assert ours == ["own.jsonl", "page.html"]


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize(
    "command",
    [
        "convert a.csv same.csv",
        "comment model.pt --block-words a.csv --out same.csv",
        "comment model.pt --comments a.csv --out a.csv",
        "comment openai:name --examples a.csv --out same.csv",
        "comment --subtitles a.csv --out same.csv",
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
    with refused, guarding(Command([Path(output)])), atomic_file(file) as unfinished:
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


def test_nor_for_speech_or_for_examples_of_a_style(caplog):
    shutil.copy(STORED.with_name("version_2") / "shows/checkpoint_last.pt", "model.pt")
    write_comments(Path("own.srt"), [Comment(2, "green again", generated=True)])
    with pytest.raises(InputError, match=r"no subtitle lines \(skipped 1 generated"):
        kibitz("comment model.pt --subtitles own.srt --out new.srt")
    with pytest.raises(InputError, match="has no comment"):
        kibitz("comment model.pt --examples own.srt --out new.srt")
    assert "skipped 1 (from Kibitz, not from viewers)" in caplog.text


def test_prepare_leaves_out_the_replies_that_kibitz_printed(capsys):
    shutil.copy(STORED.with_name("version_2") / "posts/checkpoint_last.pt", "model.pt")
    rows = [{"post": f"day {number}", "comments": ["seen"]} for number in range(30)]
    write_rows(Path("src/real.jsonl"), rows)
    Path("src/own.json").write_text(kibitz("reply model.pt soup -n 2 --seed 1 --json"))
    kibitz("prepare posts src --out data --tokenizer space")
    assert "2 from Kibitz, not from viewers" in capsys.readouterr().err
    assert set(Texts(Path("data"), "comments")) == {"seen"}
