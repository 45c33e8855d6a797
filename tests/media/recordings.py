"""Small videos with a picture, sound and subtitles, as the tests need them."""

import struct
from fractions import Fraction

import av
import numpy as np

RATE = 16_000
FPS = 5


def write_recording(path, greys=(), sound=None, picture_at=0, start=0, codecs=None, subtitles=()):
    """A video that shows each grey level for a second. `subtitles` are (file, fields to set)."""
    video_codec, audio_codec = codecs or ("ffv1", "flac")
    with av.open(str(path), "w") as container:
        packets = []
        picture = container.add_stream(video_codec, rate=25) if greys else None
        audio = (
            container.add_stream(audio_codec, RATE, layout="mono") if sound is not None else None
        )
        if audio:
            audio.metadata["language"] = "jpn"
        if picture:
            picture.width = picture.height = 32
            picture.pix_fmt = "yuvj420p" if video_codec == "mjpeg" else "yuv420p"
            picture.gop_size = FPS
            for number, grey in enumerate(np.repeat(greys, FPS)):
                frame = av.VideoFrame.from_ndarray(np.full((32, 32, 3), grey, np.uint8), "rgb24")
                frame.pts = (start + picture_at) * 25 + number * 25 // FPS
                frame.time_base = Fraction(1, 25)
                packets += picture.encode(frame)
            packets += picture.encode()
        if audio:
            frame = av.AudioFrame.from_ndarray(np.float32(sound)[None], "flt", "mono")
            frame.sample_rate, frame.pts, frame.time_base = RATE, start * RATE, Fraction(1, RATE)
            packets += audio.encode(frame) + audio.encode()
        for file, fields in subtitles:
            packets += _copy_subtitles(file, container, **fields)
        container.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path


def _copy_subtitles(file, container, language="und", disposition=None, title=""):
    with av.open(str(file)) as source:
        stream = container.add_stream_from_template(source.streams[0], opaque=True)
        stream.metadata["language"], stream.disposition = (
            language,
            disposition.value if disposition else 0,
        )
        stream.metadata["title"] = title
        packets = [packet for packet in source.demux() if packet.size]
    for packet in packets:
        packet.stream = stream
    return packets


def write_picture_subtitles(path):
    """A Blu-ray subtitle file (PGS) whose one display set clears the screen."""
    composition = struct.pack(">HHBHBBBB", 32, 32, 0x10, 0, 0x80, 0, 0, 0)
    segments = [(0x16, composition), (0x80, b"")]
    path.write_bytes(
        b"".join(b"PG" + struct.pack(">IIBH", 90, 90, k, len(data)) + data for k, data in segments)
    )
    return path


def tone(seconds, start=0, end=None):
    """Silence, with a note from `start` to `end`."""
    time = np.arange(round(seconds * RATE)) / RATE
    return 0.5 * np.sin(2 * np.pi * 440 * time) * (time >= start) * (time < (end or seconds))
