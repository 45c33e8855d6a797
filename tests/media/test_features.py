from fractions import Fraction

import av
import numpy as np
import pytest

from kibitz.demo.videos import write_video
from kibitz.errors import InputError
from kibitz.media import load_encoder, video_features
from kibitz.media.frames import read_frames


def write_greys(path, frames):
    """A video with a frame of each (milliseconds, grey level)."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("ffv1", rate=1000)
        stream.width = stream.height = 32
        for milliseconds, grey in frames:
            frame = av.VideoFrame.from_ndarray(np.full((32, 32, 3), grey, np.uint8), format="rgb24")
            frame.pts, frame.time_base = milliseconds, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize("start", [0, 7300])
def test_each_second_gets_its_first_frame_or_the_one_still_shown(tmp_path, start):
    frames = [(0, 0), (500, 40), (1000, 80), (1900, 120), (4200, 160), (4600, 200)]
    video = write_greys(tmp_path / "v.mkv", [(start + time, grey) for time, grey in frames])
    assert [p.mean() for p in read_frames(video, 4)] == pytest.approx([0, 80, 120, 120, 160], abs=3)


def test_ffmpegs_threads_do_not_log_to_python_whatever_torchvision_has_set(tmp_path):
    av.logging.set_level(av.logging.ERROR)
    list(read_frames(write_greys(tmp_path / "v.mkv", [(0, 0)]), 4))
    assert av.logging.get_level() is None


def test_an_absurd_length_is_refused(tmp_path):
    video = write_greys(tmp_path / "v.mkv", [(0, 0), (49 * 3_600_000, 0)])
    with pytest.raises(InputError, match="48 hours"):
        list(read_frames(video, 4))


@pytest.mark.parametrize("content", [b"", b'{"code": -404}'])
def test_a_file_that_is_no_video_is_named(tmp_path, content):
    (tmp_path / "v.mp4").write_bytes(content)
    with pytest.raises(InputError, match=r"v\.mp4: cannot be read as a video"):
        video_features(tmp_path / "v.mp4", load_encoder("pixels"))


def test_features_are_kept_until_the_video_changes(tmp_path, monkeypatch):
    video, encoder = tmp_path / "v.mp4", load_encoder("pixels")
    write_video(video, ["red", "blue"])
    first = video_features(video, encoder)
    with monkeypatch.context() as patch:
        patch.setattr(encoder, "encode", None)
        assert np.array_equal(video_features(video, encoder), first)
    write_video(video, ["red", "blue", "green"])
    assert video_features(video, encoder).shape == (3, 192)
