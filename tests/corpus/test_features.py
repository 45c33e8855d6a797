"""`kibitz prepare danmaku --features DIR`."""

import numpy as np
import pytest

from kibitz.corpus.arrays import Ragged
from kibitz.corpus.profile import Profile
from kibitz.demo.videos import write_video
from kibitz.errors import KibitzError
from tests.commands import in_process, refusal, write_rows
from tests.corpus.test_danmaku import video

GOOD = np.random.default_rng(0).normal(size=(12, 7))


@pytest.fixture
def command(tmp_path):
    (tmp_path / "own").mkdir()
    for number, name in enumerate("abcd"):
        write_rows(tmp_path / "src" / f"{name}.jsonl", video(name))
        np.save(tmp_path / "own" / f"{name}.npy", GOOD + number)
    folders = tmp_path / "src", "--out", tmp_path / "data", "--features", tmp_path / "own"
    return "kibitz", "prepare", "danmaku", *folders, "--tokenizer", "space"


def test_features_are_stored_as_they_are_and_a_video_may_lack_them(tmp_path, command, capsys):
    np.save(tmp_path / "own/b.npy", np.asfortranarray(GOOD[:11], ">f4"))
    (tmp_path / "own/c.npy").unlink()
    in_process(*command)
    frames, profile = Ragged.open(tmp_path / "data", "frames"), Profile.read(tmp_path / "data")
    assert frames.lengths().tolist() == [12, 11, 0, 12]
    np.testing.assert_allclose(frames.values, np.vstack([GOOD, GOOD[:11], GOOD + 3]), rtol=1e-3)
    assert (profile.frame_encoder, profile.frame_dim) == (None, 7)
    assert "videos with no features: 1, such as c" in capsys.readouterr().err


def spoiled(value):
    return np.where(np.arange(12)[:, None] == 5, value, GOOD)


@pytest.mark.parametrize(
    ("features", "problem"),
    [
        (GOOD[0], r"has the shape \(7,\); it must be \[seconds, width\]"),
        (GOOD[None], r"has the shape \(1, 12, 7\)"),
        (GOOD[:0], r"has the shape \(0, 7\)"),
        (GOOD[:, :6], r"has 6 features a second, but .*a\.npy has 7"),
        (GOOD[:8], "has 8 rows, and needs one for each second: .* up to 11 s"),
        (spoiled(np.nan), "holds NaN in row 5"),
        (spoiled(-np.inf), "holds -inf in row 5"),
        (spoiled(1e5), "holds 100000.0 in row 5"),
        (GOOD.astype(str), "holds values of type <U"),
        (GOOD.astype(object), "is not a whole array of numbers"),
        (b"", "is not a whole array of numbers"),
        (b"PK\3\4 as numpy.savez writes", "is not a whole array of numbers"),
    ],
)
def test_wrong_features_are_refused_by_name(tmp_path, command, features, problem):
    if isinstance(features, bytes):
        (tmp_path / "own/b.npy").write_bytes(features)
    else:
        np.save(tmp_path / "own/b.npy", features)
    with pytest.raises(KibitzError, match=rf"b\.npy: {problem}"):
        in_process(*command)
    assert not (tmp_path / "data").exists()


def test_a_row_for_each_frame_of_a_given_video_is_refused_in_one_line(tmp_path, command):
    write_video(tmp_path / "src/a.mp4", ["red", "blue"])
    line = refusal(*command, "--videos", tmp_path / "src")
    assert "a.npy: has 12 rows, and needs one for each second: its video lasts 2 s" in line
    with pytest.raises(KibitzError, match="leave out --frame-encoder"):
        in_process(*command, "--frame-encoder", "pixels")
