"""Videos as recorders leave them: damaged, cut off, joined, or with a picture that starts late."""

import av
import numpy as np
import pytest

from kibitz.errors import InputError
from kibitz.media import load_encoder, video_features, video_seconds
from kibitz.media.frames import read_frames
from kibitz.media.sound import read_sound
from tests.media.recordings import FPS, RATE, tone, write_recording

GREYS = [40, 80, 120, 160, 200]
BROADCAST = ("mpeg2video", "mp2")


def greys(video):
    seen = [picture.mean() for picture in read_frames(video, 4)]
    assert len(seen) == video_seconds(video)
    return pytest.approx(seen, abs=5)


def loud_seconds(video):
    blocks = read_sound(video, RATE)
    return [second for second, block in enumerate(blocks) if np.abs(block).sum() > 0.15 * RATE]


def packet_places(video):
    content = video.read_bytes()
    with av.open(str(video)) as container:
        packets = [each for each in container.demux(video=0) if each.size]
        return [(content.index(bytes(each), each.pos), each.size) for each in packets]


@pytest.mark.parametrize(
    ("name", "codecs"),
    [
        ("v.mp4", ("mpeg4", "aac")),
        ("v.webm", ("libvpx", "libopus")),
        ("v.avi", ("mpeg4", "mp2")),
        ("v.ts", BROADCAST),
    ],
)
def test_a_healthy_video_keeps_its_seconds(tmp_path, name, codecs):
    video = write_recording(tmp_path / name, GREYS, tone(5, 2, 3), codecs=codecs)
    assert greys(video) == GREYS
    assert loud_seconds(video) == [2]


def test_a_damaged_packet_loses_only_its_frame(tmp_path, caplog):
    video = write_recording(tmp_path / "v.mkv", GREYS, codecs=("mjpeg", None))
    content = bytearray(video.read_bytes())
    place, size = packet_places(video)[2 * FPS]
    content[place : place + size] = bytes(size)
    video.write_bytes(content)
    assert greys(video) == GREYS
    assert caplog.messages == [f"{video}: damaged packets skipped: 1"]


def test_a_cut_off_recording_keeps_what_came_before(tmp_path):
    video = write_recording(tmp_path / "v.avi", GREYS, codecs=("mjpeg", None))
    place, _ = packet_places(video)[3 * FPS]
    video.write_bytes(video.read_bytes()[: place + 20])
    assert greys(video) == [40, 80, 120, 120]


@pytest.mark.parametrize(("name", "codecs"), [("v.mkv", None), ("v.ts", BROADCAST)])
def test_seconds_count_from_the_sound_if_the_picture_begins_later(tmp_path, name, codecs):
    video = write_recording(tmp_path / name, [40, 200], tone(4, 3), 2, start=7, codecs=codecs)
    assert greys(video) == [40, 40, 40, 200]
    assert loud_seconds(video) == [3]


@pytest.mark.parametrize("starts", [(1, 1), (500, 1), (1, 5000)])
def test_a_joined_transport_stream_runs_on(tmp_path, starts):
    parts = [
        write_recording(
            tmp_path / "part.ts", shown, tone(3, 1, 2), 0, start, BROADCAST
        ).read_bytes()
        for shown, start in zip(([40, 80, 120], [160, 200, 240]), starts, strict=True)
    ]
    (video := tmp_path / "v.ts").write_bytes(b"".join(parts))
    assert greys(video) == [40, 80, 120, 160, 200, 240]
    assert loud_seconds(video) == [1, 4]


def test_a_transport_streams_clock_may_wrap(tmp_path):
    start = 2**33 // 90_000 - 2
    video = write_recording(tmp_path / "v.ts", GREYS, tone(5, 3, 4), 0, start, BROADCAST)
    assert greys(video) == GREYS
    assert loud_seconds(video) == [3]


def test_a_sound_file_has_a_length_but_no_frames(tmp_path):
    sound = write_recording(tmp_path / "talk.flac", sound=tone(3.5))
    assert video_seconds(sound) == 4
    with pytest.raises(InputError, match="has no video frames"):
        video_features(sound, load_encoder("pixels"))


def test_a_cache_that_cannot_be_written_is_done_without(tmp_path, caplog):
    video, cache = write_recording(tmp_path / "v.mkv", GREYS), tmp_path / "file" / "cache"
    cache.parent.touch()
    for _ in range(2):
        assert video_features(video, load_encoder("pixels"), cache).shape == (5, 192)
    [warning] = caplog.messages
    assert f"{cache} cannot be written" in warning


def test_a_damaged_cache_entry_is_computed_again(tmp_path):
    video, cache = write_recording(tmp_path / "v.mkv", GREYS), tmp_path / "frames"
    first = video_features(video, load_encoder("pixels"), cache)
    [entry] = cache.iterdir()
    entry.write_bytes(entry.read_bytes()[:200])
    assert np.array_equal(video_features(video, load_encoder("pixels"), cache), first)


@pytest.mark.parametrize(
    ("number", "byte", "value"), [(12, 4, 1), (12, 7, 0x20), (15, 5, 0), (0, 4, 1), (10, 5, 0x17)]
)
def test_a_damaged_timestamp_moves_nothing(tmp_path, caplog, number, byte, value):
    video = write_recording(tmp_path / "v.flv", GREYS, codecs=("flv", None))
    with av.open(str(video)) as container:
        tag = list(container.demux(video=0))[number].pos
    content = bytearray(video.read_bytes())
    content[tag + byte] = value  # bytes 4 to 7 of a tag hold its time
    video.write_bytes(content)
    assert greys(video) == GREYS
    assert caplog.messages == [f"{video}: damaged timestamps mended: 1"]
