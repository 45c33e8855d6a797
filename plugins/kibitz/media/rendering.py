"""This module writes a copy of a video with comments drawn in: new frames, and the same sound."""

import heapq
import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, groupby, pairwise, zip_longest
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from kibitz.errors import InputError, KibitzError
from kibitz.formats.ass import Flight
from kibitz.media.lettering import font_to_install
from kibitz.media.overlay import Overlay, Planes
from kibitz.media.recording import Recording
from kibitz.outputs import atomic_file
from kibitz.progress import Progress

logger = logging.getLogger(__name__)

CONTAINERS = {".mp4": "mp4", ".mkv": "matroska"}
# VP9 is the default, because the H.264 encoder in PyAV's wheels is under the GPL.
_ENCODERS = {
    "vp9": ("libvpx-vp9", {"crf": "30", "deadline": "realtime", "cpu-used": "8", "row-mt": "1"}),
    "h264": ("h264", {"crf": "20", "preset": "veryfast"}),
}
_LEGIBLE_SIZE = 12  # pixels
_SMOOTH_STEP = Fraction(1, 30)  # seconds
_CLOCK = Fraction(1, 120_000)  # the usual frame rates, 29.97 too, are whole numbers of its ticks
_NOTE = "Comments marked AI were generated (cyan) or retrieved (yellow) by a model, with Kibitz."


@dataclass(frozen=True)
class RenderSettings:
    """These are the flags of `kibitz render`, which docs/render.md explains."""

    codec: str = "vp9"
    height: int | None = None
    smooth: bool = False
    fonts: Sequence[Path] = ()
    skip_undrawable: bool = False


def render_video(
    video: Path,
    flights: Sequence[Flight],
    out: Path,
    seconds: int,
    settings: RenderSettings,
    progress: Progress = iter,
) -> int:
    """Write the whole video or nothing, and return the number of comments that were drawn.

    `seconds` is the video's length. Picture and sound are read apart, and merged by time.
    """
    with Recording(video) as pictures, Recording(video) as sounds:
        frames = (
            (frame for _, frame in pictures.frames(pictures.picture)) if pictures.picture else ()
        )
        if (first := next(iter(frames), None)) is None:
            raise InputError(video, "has no video frames")
        shape = _Shape(first, pictures.picture, settings.height)
        overlay = Overlay(flights, shape.width, shape.height, settings.fonts)
        _check_lettering(overlay, flights, settings.skip_undrawable)
        container = CONTAINERS[out.suffix.lower()]
        options = {"movflags": "faststart"} if container == "mp4" else {}
        try:
            with atomic_file(out) as file, av.open(str(file), "w", container, options) as copy:
                if any(flight.comment.origin for flight in flights):
                    copy.metadata["comment"] = _NOTE
                encoder = _add_encoder(copy, settings.codec, shape, first, pictures.picture)
                timed = _timed(chain([first], frames), pictures, settings.smooth)
                packets = heapq.merge(
                    _encoded(timed, shape, overlay, encoder),
                    _copied(sounds, _add_sounds(copy, sounds)),
                    key=_decoding_time,
                )
                by_second = (each for _, each in groupby(packets, lambda p: _decoding_time(p) // 1))
                for _, group in zip_longest(progress(range(seconds)), by_second, fillvalue=()):
                    for packet in group:
                        copy.mux(packet)
        except av.FFmpegError as error:
            raise InputError(out, f"cannot be made from {video}: {error.strerror}") from error
    return overlay.count


def _check_lettering(overlay: Overlay, flights: Sequence[Flight], skip: bool) -> None:
    if overlay.type_size < _LEGIBLE_SIZE:
        logger.warning(f"The type is {overlay.type_size} pixels high; --height 720 enlarges it.")
    if not (faults := [f.comment for f in flights if overlay.lettering.missing(f.comment.text)]):
        return
    advice: dict[str, str] = {}  # by font, the first character that needs it
    for comment in faults:
        for each in overlay.lettering.missing(comment.text):
            place = f"{each!r} (U+{ord(each):04X}) at {comment.time:g} s"
            advice.setdefault(font_to_install(each), place)
    problem = f"no installed font can draw {len(faults):,} of the comments"
    if skip and len(faults) < len(flights):
        logger.warning(f"{problem}, which are left out")
        return
    needs = "".join(f"\n  for {place}, install {font}" for font, place in advice.items())
    raise KibitzError(f"{problem}; give --font FILE or --skip-undrawable, or:{needs}")


class _Shape:
    """This makes a video's frames upright, with square pixels and even sides, as encoders need."""

    def __init__(self, first: av.VideoFrame, stream: Any, height: int | None) -> None:
        # Phones store pictures on their side, with a matrix that says how to turn or mirror them.
        matrix: Any = first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
        self._is_turned = abs(b) > abs(a)
        self._steps = [-1 if each < 0 else 1 for each in ((b, c) if self._is_turned else (d, a))]
        size = (first.width * (stream.sample_aspect_ratio or 1), first.height)
        scale = Fraction(height) / size[0 if self._is_turned else 1] if height else 1
        self._stored = [max(round(side * scale), 1) for side in size]
        even = [side + side % 2 for side in self._stored]
        self.width, self.height = even[::-1] if self._is_turned else even
        self._reformatter: Any = VideoReformatter()

    def planes(self, frame: Any) -> Planes:
        """Return a copy to draw on, since the decoder builds later frames on this one."""
        ranges = {"src_color_range": frame.color_range, "dst_color_range": ColorRange.MPEG}
        frame = self._reformatter.reformat(
            frame, *self._stored, "yuv420p", interpolation="BICUBIC", **ranges
        )
        luma, *chroma = (
            np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width]
            for plane in frame.planes
        )
        if frame.width % 2 or frame.height % 2:
            luma = np.pad(luma, ((0, frame.height % 2), (0, frame.width % 2)), "edge")
        turned = (plane.T if self._is_turned else plane for plane in (luma, *chroma))
        return [plane[:: self._steps[0], :: self._steps[1]].copy() for plane in turned]


def _add_encoder(copy: Any, codec: str, shape: _Shape, first: av.VideoFrame, source: Any) -> Any:
    name, options = _ENCODERS[codec]
    try:
        encoder = copy.add_stream(name, source.guessed_rate, options, time_base=_CLOCK)
    except av.codec.codec.UnknownCodecError as error:
        raise KibitzError(f"PyAV's FFmpeg has no encoder for {codec}; try --codec") from error
    encoder.width, encoder.height, encoder.thread_type = shape.width, shape.height, "AUTO"
    encoder.color_range = ColorRange.MPEG
    if not (first.format.is_rgb or first.format.has_palette):
        for tag in ("colorspace", "color_primaries", "color_trc"):
            setattr(encoder, tag, getattr(source.codec_context, tag))
    else:
        encoder.colorspace = 6  # BT.601, by which FFmpeg converts RGB
    return encoder


def _timed(
    frames: Iterator[av.VideoFrame], recording: Recording, smooth: bool
) -> Iterator[tuple[av.VideoFrame, Fraction, Fraction]]:
    """Yield each frame with its time and how long it stays. `smooth` repeats those that stay."""
    stream: Any = recording.picture
    unit, shift, least = stream.time_base, _shift(recording, stream), Fraction(1, 1000)
    end = Fraction(0)
    for frame, following in pairwise(chain(frames, [None])):
        assert frame
        start = max(frame.pts * unit + shift, end)  # a damaged time may go back
        usual = frame.duration * unit or 1 / (stream.guessed_rate or Fraction(25))
        end = max(following.pts * unit + shift if following else start + usual, start + least)
        repeats = max(round((end - start) / _SMOOTH_STEP), 1) if smooth else 1
        for repeat in range(repeats):
            yield frame, start + repeat * (end - start) / repeats, (end - start) / repeats


def _encoded(
    timed: Iterator[tuple[av.VideoFrame, Fraction, Fraction]],
    shape: _Shape,
    overlay: Overlay,
    encoder: Any,
) -> Iterator[av.Packet]:
    # An encoder may lose the durations, and a player would then skip the last frame.
    durations: dict[int, int] = {}

    def packets(frame: av.VideoFrame | None) -> Iterator[av.Packet]:
        for packet in encoder.encode(frame):
            packet.duration = durations.pop(packet.pts, 0)
            yield packet

    for frame, time, duration in timed:
        overlay.draw(planes := shape.planes(frame), float(time))
        stacked = np.concatenate([plane.ravel() for plane in planes]).reshape(-1, shape.width)
        drawn = av.VideoFrame.from_ndarray(stacked, "yuv420p")
        drawn.pts, drawn.time_base = round(time / _CLOCK), _CLOCK
        durations[drawn.pts] = round(duration / _CLOCK)
        yield from packets(drawn)
    yield from packets(None)


def _add_sounds(copy: Any, recording: Recording) -> dict[Any, Any]:
    """Add a stream for each sound stream of the recording, and return them by their source."""
    copies = {}
    for source in recording.sound.container.streams.audio if recording.sound else ():
        try:
            stream = copies[source] = copy.add_stream_from_template(source, opaque=True)
        except ValueError as error:
            advice = "try an --out that ends in .mkv, or " * (copy.format.name == "mp4")
            problem = f"has sound that cannot be copied ({error})"
            raise InputError(recording.path, f"{problem}; {advice}convert it to AAC") from error
        stream.metadata.update(
            {k: v for k, v in source.metadata.items() if k in ("language", "title")}
        )
        stream.disposition = source.disposition.value
    return copies


def _copied(recording: Recording, copies: dict[Any, Any]) -> Iterator[av.Packet]:
    last: dict[Any, int] = {}
    shifts = {source: round(_shift(recording, source) / source.time_base) for source in copies}
    for packet in recording.packets(list(copies)) if copies else ():
        source: Any = packet.stream
        time = shifts[source] + (packet.pts or 0)
        if source in last and (packet.pts is None or time <= last[source]):
            time = last[source] + math.ceil(1 / (1000 * source.time_base))  # times must rise
        packet.pts = packet.dts = last[source] = time
        packet.stream = copies[source]
        yield packet


def _shift(recording: Recording, stream: Any) -> Fraction:
    """Return the seconds to add to a stream's times, so that the copy starts at 0 with all of it.

    A recording's own clock may start with the first frame, a moment after the sound.
    """
    by_clock, start = Fraction(recording.time(0, stream)), stream.container.start_time
    return by_clock if start is None else max(by_clock, Fraction(-start, av.time_base))


def _decoding_time(packet: Any) -> Fraction:
    return packet.dts * packet.time_base
