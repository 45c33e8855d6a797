import json

import numpy as np
import pytest

from kibitz.corpus.arrays import Ragged, Texts, open_array
from kibitz.corpus.danmaku import prepare_danmaku
from kibitz.corpus.preparation import Settings
from kibitz.corpus.profile import Profile
from kibitz.demo.videos import write_video
from kibitz.errors import InputError
from kibitz.formats import Comment, write_comments
from kibitz.media.encoders import PixelEncoder
from tests.commands import in_process, refusal, run, write_rows
from tests.formats.exports import PAIRS, SITES
from tests.media.recordings import tone, write_recording

SPACE = Settings(tokenizer="space")


def video(word, comments=12, **fields):
    return [{"time": i, "text": f"{word} {i}", "label": i % 3, **fields} for i in range(comments)]


def words_by_split(data):
    texts, splits = Texts(data, "comments"), open_array(data, "splits")
    return [{texts[i].split()[0] for i in np.flatnonzero(splits == s)} for s in range(3)]


def snapshot(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def source(tmp_path):
    for name in "abcd":
        write_rows(tmp_path / "src" / f"{name}.jsonl", video(name))
    return tmp_path / "src"


@pytest.mark.parametrize("tokenizer", ["jieba", "spm", "space"])
def test_the_command_stores_every_text_and_reports(tmp_path, tokenizer):
    texts = ["这个真好看 so good", "太难看了", "今天星期三"]
    rows = "".join(f'<d p="{9 - i},1,25,0,0,0,0,0">{text}</d>' for i, text in enumerate(texts))
    for name in ("train/a.XML", "valid/b.xml"):
        (tmp_path / "src" / name).parent.mkdir(parents=True)
        (tmp_path / "src" / name).write_text(f'<i>{rows}<d p="1,1"></d></i>', encoding="utf-8")
    (tmp_path / "src" / "notes.txt").write_text("mine")
    data = tmp_path / "data"

    report = run(
        "kibitz", "prepare", "danmaku", tmp_path / "src", "--out", data, "--tokenizer", tokenizer
    ).stderr

    tokens, decode = Ragged.open(data, "comments.tokens"), Profile.read(data).vocabulary.decode
    assert [decode(tokens[i]) for i in range(6)] == texts[::-1] * 2
    assert list(open_array(data, "labels")) == [1, 0, 2] * 2
    for fact in ("3 train, 3 valid, 0 test", "2 empty", "1 files in other", "positive 33.3%"):
        assert fact in report
    assert "kibitz label --fit" in report
    assert json.loads((data / "meta.json").read_text())["format_version"] == 1


def test_formats_mix_in_one_folder_and_tables_take_their_columns_by_flag(tmp_path):
    source, data = tmp_path / "src", tmp_path / "data"
    for name in ("c.ass", "d.srt.gz", "e.vtt", "f.csv"):
        write_comments(source / name, [Comment(*pair) for pair in PAIRS])
    for number, (name, export) in enumerate(SITES.items()):
        (source / f"{number}{name}").write_bytes(export(PAIRS))
    (source / "g.tsv").write_text("at\tsaid\n" + "".join(f"{t}\t{text}\n" for t, text in PAIRS))

    summary = prepare_danmaku(source, data, SPACE, time_column="at", text_column="said")

    assert list(Texts(data, "comments")) == [text for _, text in PAIRS] * 10
    assert "f.csv" in str(summary) and "usual names" in str(summary)


def test_the_time_unit_is_for_the_files_that_do_not_state_theirs(tmp_path):
    source, data = tmp_path / "src", tmp_path / "data"
    write_rows(source / "train" / "a.jsonl", [{"at": 150, "text": "by the named column"}])
    write_rows(source / "train" / "b.jsonl", [{"time": 250, "text": "by the usual one"}])
    write_comments(source / "valid" / "c.xml", [Comment(3.5, "always in seconds")])
    flags = ("--time-column", "at", "--time-unit", "cs", "--tokenizer", "space")
    in_process("kibitz", "prepare", "danmaku", source, "--out", data, *flags)
    assert list(open_array(data, "times")) == [1.5, 2.5, 3.5]


def test_labels_in_the_input_win_and_an_empty_class_is_warned_of(tmp_path):
    rows = [{"time": i, "text": "I love it, wonderful", "label": "Negative"} for i in range(19)]
    write_rows(tmp_path / "src" / "a.jsonl", [{"time": 0, "text": "I love it, wonderful"}, *rows])
    summary = prepare_danmaku(tmp_path / "src", tmp_path / "data", SPACE)
    assert list(open_array(tmp_path / "data", "labels")) == [2] + [0] * 19
    assert "19 from the input, 1 model-labelled" in str(summary)
    assert "class neutral is nearly empty" in str(summary)


def test_without_named_splits_whole_videos_are_held_out(source, tmp_path):
    prepare_danmaku(source, tmp_path / "data", SPACE)
    train, valid, test = words_by_split(tmp_path / "data")
    assert (len(train), len(valid), len(test)) == (2, 1, 1)
    assert train | valid | test == set("abcd")
    assert set("abcd") & set(Profile.read(tmp_path / "data").vocabulary.symbols) == train


def test_named_splits_are_kept_and_a_missing_validation_split_comes_from_training(tmp_path):
    write_rows(tmp_path / "src" / "Train.jsonl", video("a", video="a") + video("b", video="b"))
    write_rows(tmp_path / "src" / "test" / "c.jsonl", video("c"))
    prepare_danmaku(tmp_path / "src", tmp_path / "data", SPACE)
    assert words_by_split(tmp_path / "data") in ([{"a"}, {"b"}, {"c"}], [{"b"}, {"a"}, {"c"}])


def test_a_single_video_is_split_in_time(tmp_path):
    summary = prepare_danmaku(
        write_rows(tmp_path / "a.jsonl", video("a", 20)), tmp_path / "data", SPACE
    )
    assert list(open_array(tmp_path / "data", "splits")) == [0] * 16 + [1] * 2 + [2] * 2
    assert "too few to split by video" in str(summary)


def test_frames_go_to_their_own_video_and_an_interrupted_run_goes_on(source, tmp_path, monkeypatch):
    write_video(source / "b.mp4", ["red"] * 3)
    (source / "more").mkdir()
    write_recording(source / "more" / "D.mp4", sound=tone(1), codecs=(None, "aac"))  # no picture
    with pytest.raises(InputError, match=r"D\.mp4"):
        prepare_danmaku(source, tmp_path / "data", SPACE, videos=source, frame_encoder="pixels")

    write_video(source / "more" / "D.mp4", ["blue"] * 2)
    encoded, encode = [], PixelEncoder.encode
    monkeypatch.setattr(PixelEncoder, "encode", lambda s, p: encoded.append(len(p)) or encode(s, p))
    prepare_danmaku(source, tmp_path / "data", SPACE, videos=source, frame_encoder="pixels")
    assert encoded == [2]
    frames = Ragged.open(tmp_path / "data", "frames")
    assert list(frames.lengths()) == [0, 3, 0, 2]
    assert [frames[i].reshape(-1, 3).mean(0).argmax() for i in (1, 3)] == [0, 2]


def test_a_video_that_could_belong_to_two_files_is_refused(tmp_path):
    for split in ("train", "valid"):
        write_rows(tmp_path / "src" / split / "1.jsonl", video(split))
    write_video(tmp_path / "videos" / "1.mp4", ["red"])
    with pytest.raises(InputError, match="could be the video of"):
        prepare_danmaku(
            tmp_path / "src",
            tmp_path / "data",
            SPACE,
            videos=tmp_path / "videos",
            frame_encoder="pixels",
        )


def test_a_failed_run_names_the_place_and_leaves_the_earlier_folder(source, tmp_path):
    prepare_danmaku(source, tmp_path / "data", SPACE)
    before = snapshot(tmp_path / "data")
    wrong = [{"time": 3, "text": "x", "label": "great"}] * 2
    write_rows(source / "e.jsonl", [*video("e", 2), *wrong])
    line = refusal("kibitz", "prepare", "danmaku", source, "--out", tmp_path / "data")
    assert "e.jsonl, line 3: 'great'" in line
    assert snapshot(tmp_path / "data") == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data", "src"]


def test_a_second_run_gives_the_same_folder_but_never_removes_other_files(source, tmp_path):
    data = tmp_path / "data"
    prepare_danmaku(source, data, SPACE)
    before = snapshot(data)
    prepare_danmaku(source, data, SPACE)
    assert snapshot(data) == before
    (data / "checkpoint_last.pt").write_text("hours of work")
    for out in (data, source, tmp_path):
        with pytest.raises(InputError, match="name a"):
            prepare_danmaku(source, out, SPACE)


@pytest.mark.parametrize(
    ("files", "problem"),
    [
        ({}, "does not exist"),
        ({"a.txt": []}, "holds no file"),
        ({"a.jsonl": []}, "too few comments"),
        ({"a.jsonl": video("a", 3)}, "too few comments"),
        ({"train/a.jsonl": video("a"), "b.jsonl": video("b")}, "belongs to no split"),
        ({"a.jsonl": video("a"), "a.ndjson": video("a")}, "holds video 'a'"),
    ],
)
def test_sources_that_cannot_be_used(tmp_path, files, problem):
    for name, rows in files.items():
        write_rows(tmp_path / "src" / name, rows)
    with pytest.raises(InputError, match=problem):
        prepare_danmaku(tmp_path / "src", tmp_path / "data", SPACE)
    assert not (tmp_path / "data").exists()


def test_a_newer_or_damaged_folder_is_refused(source, tmp_path):
    data = tmp_path / "data"
    prepare_danmaku(source, data, SPACE)
    meta = json.loads((data / "meta.json").read_text())
    (data / "meta.json").write_text(json.dumps(meta | {"format_version": 99}))
    with pytest.raises(InputError, match="upgrade Kibitz"):
        Profile.read(data)
    np.save(data / "labels.npy", np.array([{}]), allow_pickle=True)
    with pytest.raises(InputError, match=r"labels\.npy"):
        open_array(data, "labels")


@pytest.mark.parametrize("file", ["a", "several"])
def test_a_videos_length_shows_that_its_times_are_milliseconds(source, tmp_path, file, caplog):
    (source / "a.jsonl").unlink()
    (source / f"{file}.csv").write_text("time,text,video\n500,one,a\n1500,two,a\n2500,three,a")
    for name in "ab":
        write_video(source / f"{name}.mp4", ["red"] * 8)
    prepare_danmaku(source, out := tmp_path / "data", SPACE, videos=source, frame_encoder="pixels")
    times = dict(zip(Texts(out, "videos"), Ragged.open(out, "times"), strict=True))
    assert (list(times["a"]), list(times["b"])) == ([0.5, 1.5, 2.5], list(range(12)))
    assert caplog.text.count("as milliseconds") == 1
