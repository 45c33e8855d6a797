import json
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from kibitz.cli.prepare import app
from kibitz.corpus.arrays import Texts, open_array
from kibitz.corpus.benchmarks import prepare_benchmark
from kibitz.corpus.moments import Window
from kibitz.corpus.profile import Profile
from kibitz.corpus.records import Records, holds_records
from kibitz.errors import InputError
from kibitz.formats.benchmarks.record import LIVEBOT, VIDEOIC
from kibitz.text.tokenizers import unsplit
from kibitz.text.vocabulary import EOS, SEPARATOR, SPECIALS, UNK
from tests import benchmark_files as files
from tests.commands import write_rows

WINDOW = Window(comments=3, frames=5, comment_tokens=20, context_tokens=100, separator=4)
TRAIN, DEV = "train-context-skep10.json", "dev-candidate-skep10.json"


def rows_of(path):
    return list(map(json.loads, path.read_text().splitlines()))


def words(data, tokens):
    symbols = Profile.read(data).vocabulary.symbols
    return " ".join(symbols[token] for token in tokens if token != EOS)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds each benchmark's files, and what the command made of them."""
    folder = tmp_path_factory.mktemp("benchmarks")
    for name, write in {"livebot": files.write_livebot, "videoic": files.write_videoic}.items():
        arguments = [name, str(write(folder / f"{name}-files")), "--out", str(folder / name)]
        printed = CliRunner().invoke(app, arguments, catch_exceptions=False).output
        assert "48 train, 6 valid, 6 test" in printed and "no shared videos" in printed
    return folder


def test_livebot_keeps_its_contexts_candidates_and_words(folder):
    data, rows = folder / "livebot", rows_of(folder / "livebot-files" / DEV)
    records, comments = Records(data, "valid", WINDOW, every_comment=False), Texts(data, "comments")
    assert len(records) == len(rows)
    for index, row in enumerate(rows):
        context = row["context"].split(" <&&&> ")[::-1]
        assert [words(data, each) for each in records.context_tokens(index)] == context
        assert records.context_texts(index) == list(map(unsplit, context))
        assert [words(data, each) for each in records.candidate_tokens(index)] == [
            *row["candidate"]
        ]
        assert records.candidates(index) == list(map(unsplit, row["candidate"]))
        true = [comments[each] for each in records.comment_rows(index)]
        assert true == list(map(unsplit, row["comment"]))

        example = records[index]
        assert words(data, example.context) == f" {SEPARATOR} ".join(context[-3:])
        assert words(data, example.comment) == row["comment"][0]
        assert example.second == row["time"] - 1 and example.ages is None
        assert Texts(data, "videos")[example.group] == str(row["video"])


def test_the_files_labels_and_dictionary_are_kept(folder):
    data, rows = folder / "livebot", rows_of(folder / "livebot-files" / TRAIN)
    profile, records = Profile.read(data), Records(data, "train", WINDOW)
    names = {0: "positive", 2: "positive", 4: "neutral", 6: "neutral", 7: "negative", 9: "negative"}
    found = [profile.sentiments[records[index].sentiment] for index in range(len(records))]
    assert found == [names[row["skep"]] for row in rows]
    assert profile.vocabulary.symbols == [*SPECIALS, SEPARATOR, *files.WORDS]
    assert holds_records(data) and not holds_records(folder)
    assert {path.suffix for path in data.iterdir()} == {".npy", ".json", ".txt", ".model"}


def test_videoic_gives_the_nearest_comments_with_their_distances(folder):
    data, row = folder / "videoic", rows_of(folder / "videoic-files/test.json")[0]
    example = Records(data, "test", replace(WINDOW, comments=5, comment_tokens=1))[0]
    near = [*row["context"]["2"], *row["context"]["4"], row["context"]["1"][0]][::-1]
    assert example.second == row["time"] == 3
    assert words(data, example.context) == f" {SEPARATOR} ".join(t.split()[0] for t in near)
    assert list(example.ages) == [2, 2, 1, 1, 1, 1, 1, 1, 1, 1]


@pytest.mark.parametrize("name", ["livebot", "videoic"])
def test_frames_end_at_the_moments_own(folder, name):
    records = Records(folder / name, "test", WINDOW, every_comment=False)
    for index, video, seconds in [(0, 6, range(4)), (5, 7, range(5, 10))]:
        expected = np.float16([files.frame(video, second) for second in seconds])
        np.testing.assert_array_equal(records[index].frames, expected)


@pytest.mark.parametrize("name", ["livebot", "videoic"])
@pytest.mark.parametrize(
    "change", [{}, {"comments": 0}, {"comments": 7, "comment_tokens": 3}, {"context_tokens": 6}]
)
def test_sizes_are_the_examples_lengths(folder, name, change):
    for split, count in {"train": 48, "valid": 30}.items():
        records = Records(folder / name, split, replace(WINDOW, **change))
        examples = [records[index] for index in range(len(records))]
        assert len(examples) == count
        assert list(records.context_sizes) == [len(each.context) for each in examples]
        assert list(records.comment_sizes) == [len(each.comment) for each in examples]
        assert all(each.ages is None or len(each.ages) == len(each.context) for each in examples)


def test_records_alone_prepare_across_chunks_with_texts_that_are_no_true_comment(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("kibitz.corpus.benchmarks._CHUNK", 1)
    row = {"video": "v", "time": 1, "context": {}, "comment": "太 好看 了"}
    write_rows(tmp_path / "src/train.json", [row | {"context": {"0": ["真 无聊", "好看 吗"]}}, row])
    write_rows(tmp_path / "src/dev.json", [row | {"comment": "真 无聊"}])
    data = tmp_path / "data"
    summary = prepare_benchmark(VIDEOIC, tmp_path / "src", data)

    records = Records(data, "train", WINDOW)
    assert records.context_texts(0) == ["好看吗", "真无聊"]
    assert [list(each == UNK) for each in records.context_tokens(0)] == [[False, True], [True] * 2]
    assert list(records[1].context) == [EOS] and not len(records[1].frames)
    assert records.candidates(0) == []
    assert list(open_array(data, "labels")) == [2, 2, 0]
    assert "prepared without dict.json, image.pkl, a test file: not found" in summary.warnings
    with pytest.raises(InputError, match="has no test split"):
        Records(data, "test", WINDOW)


def test_overlap_between_splits_is_reported(tmp_path):
    source = files.write_livebot(tmp_path / "src")
    leaked = rows_of(source / TRAIN)[:2]
    write_rows(source / DEV, [*rows_of(source / DEV), leaked[0], leaked[1] | {"comment": "别的"}])
    assert prepare_benchmark(LIVEBOT, source, tmp_path / "data").warnings[-2:] == [
        "the splits share videos: 1 of 3 in valid are also in train",
        "the splits share comments (same video, second and text): "
        "1 of 32 in valid are also in train",
    ]


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        (lambda src: (src / DEV).unlink(), "src: has no dev-candidate-skep10.json or"),
        (lambda src: (src / DEV).write_text("\n"), f"{DEV}: holds no record"),
        (lambda src: (src / DEV).write_text('\n{"video": 1}'), f'{DEV}, line 2: .* no "time"'),
        (lambda src: files.save_from_cuda({99: {}}, src / "res18.pkl"), "frames for none of"),
    ],
)
def test_bad_input_leaves_an_earlier_output_as_it_was(tmp_path, damage, problem):
    source, data = files.write_livebot(tmp_path / "src"), tmp_path / "data"
    prepare_benchmark(LIVEBOT, source, data)
    before = {path: path.read_bytes() for path in data.iterdir()}
    damage(source)
    with pytest.raises(InputError, match=problem):
        prepare_benchmark(LIVEBOT, source, data)
    assert {path: path.read_bytes() for path in data.iterdir()} == before
    assert set(tmp_path.iterdir()) == {source, data}


def test_the_command_refuses_a_pickle_that_names_a_function(tmp_path):
    source = files.write_livebot(tmp_path / "src")
    files.save_from_cuda({0: print}, source / "res18.pkl")
    arguments = ["livebot", str(source), "--out", str(tmp_path / "data")]
    with pytest.raises(InputError, match=r"res18\.pkl: names 'print'"):
        CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert list(tmp_path.iterdir()) == [source]
