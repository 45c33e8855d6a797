"""This module opens a video, and gives its picture, sound and subtitles one clock.

The clock counts from the container's start, as a player's does. Damage costs only the packets that
it touches.
"""

import logging
import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import av
import langcodes
from av.stream import Disposition, Stream

from kibitz.errors import InputError

logger = logging.getLogger(__name__)

MAX_HOURS = 48
# The whitelist stops a playlist saved under a video's name from reaching the network. FFmpeg
# would take a damaged first timestamp for a clock that wraps; `_close_jumps` covers a real one.
_OPTIONS = {"protocol_whitelist": "file", "correct_ts_overflow": "0"}
_PRIMING_SECONDS = 0.25  # audio encoders start their stream a little before the first frame
_MAX_STEP_BACK, _MAX_STEP_FORWARD = 1, 10  # seconds; a larger step in MPEG-TS or -PS is a join
_STEADY = ("video", "audio")  # the types of stream whose packets follow each other closely
_STRAY_SECONDS = 1  # a packet so far out of order with both of its neighbours has a damaged time
_FIRST_FRAME_SECONDS = 30  # the same for a first packet, if it is early
_MAX_FAILED_READS = 1000  # in a row, after which the rest of the file counts as cut off


class Recording:
    """A Recording is an open video or sound file. It is read once, from start to end."""

    def __init__(self, path: Path, language: str | None = None) -> None:
        """`language` picks among several sound streams. Otherwise the default one is taken."""
        self.path = path
        self.damaged_packets = self._damaged_times = 0
        # Importing torchvision sends FFmpeg's log to Python, where a decoder's threads deadlock.
        av.logging.set_level(None)
        try:
            self._container = av.open(
                str(path.resolve()), "r", container_options=_OPTIONS, metadata_errors="replace"
            )
        except av.FFmpegError as error:
            raise InputError(path, f"cannot be read as a video ({error.strerror})") from error
        streams = self._container.streams
        moving = (s for s in streams.video if not s.disposition & Disposition.attached_pic)
        self.picture = next(moving, None)  # a song's cover is also a video stream
        self.sound = max(
            streams.audio,
            key=lambda s: (
                s.codec_context is not None,
                is_same_language(s.language, language),
                not s.disposition & (Disposition.comment | Disposition.visual_impaired),
                bool(s.disposition & Disposition.default),
            ),
            default=None,
        )
        self.subtitles = streams.subtitles

    def __enter__(self) -> "Recording":
        return self

    def __exit__(self, *error: object) -> None:
        self._container.close()

    def seconds(self, stream: Stream) -> int:
        """Return the number of seconds that a stream touches, without decoding it."""
        times = (self.time(each.pts, stream) for each in self.packets([stream]) if _is_shown(each))
        return max(math.floor(max(times, default=-1)) + 1, 0)

    def frames(self, stream: Stream) -> Iterator[tuple[float, Any]]:
        """Yield each frame of a picture or sound stream that can be decoded, after its time."""
        for frame in self._decode(stream):
            yield self.time(frame.pts, stream), frame
        if self.damaged_packets:
            logger.warning("%s: damaged packets skipped: %s", self.path, self.damaged_packets)
        if self._damaged_times:
            logger.warning("%s: damaged timestamps mended: %s", self.path, self._damaged_times)

    def time(self, timestamp: Any, stream: Stream) -> float:
        """Return a stream's timestamp in seconds since the start."""
        time = round(float(timestamp * stream.time_base) - self._start, 3)
        if time > MAX_HOURS * 3600:
            raise InputError(self.path, f"is longer than the limit of {MAX_HOURS} hours")
        return time

    def packets(self, streams: Sequence[Stream]) -> Iterator[av.Packet]:
        """Yield the streams' packets, with timestamps that run on where recordings were joined."""
        flags: Any = self._container.format.flags  # a number, whatever PyAV's types say
        if not flags & av.format.Flags.ts_discont.value:
            return self._mend_times(self._demux(streams))
        # A join moves every stream by one amount, whichever of them the caller wants.
        joined = _close_jumps(self._demux(list(self._container.streams)))
        return self._mend_times(packet for packet in joined if packet.stream in streams)

    def _mend_times(self, packets: Iterator[Any]) -> Iterator[av.Packet]:
        """Put a packet back between its neighbours if its time jumps and the next one returns.

        It is not dropped, as later frames may be built on it. Decoding times are compared, because
        only those rise in a healthy stream.
        """
        held: dict[int, Any] = {}  # by stream, the packet that waits for its successor
        earlier: dict[int, int] = {}  # by stream, the time of the packet before that one
        for following in packets:
            stream = following.stream_index
            packet, held[stream] = held.get(stream), following
            if packet is None:
                continue
            if None not in (packet.dts, packet.pts, following.dts):
                before, after = earlier.get(stream, following.dts), following.dts
                distance = max(before - packet.dts, packet.dts - after) * packet.time_base
                # A screen recording's first frame may stay for seconds, with none before to tell.
                may_stay = stream not in earlier and packet.dts < after
                limit = _FIRST_FRAME_SECONDS if may_stay else _STRAY_SECONDS
                if before <= after and distance > limit and packet.stream.type in _STEADY:
                    shift = (before + after) // 2 - packet.dts
                    packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                    self._damaged_times += 1
                earlier[stream] = packet.dts
            yield packet
        yield from held.values()

    @cached_property
    def _start(self) -> float:
        """Return the container's start, or the first frame's time if the two nearly agree."""
        start = (self._container.start_time or 0) / av.time_base
        with Recording(self.path) as again:
            first = next(again._decode(again.picture), None) if again.picture else None
            shown = float(first.pts * again.picture.time_base) if first and again.picture else start
        is_unknown = self._container.start_time is None
        return shown if is_unknown or shown - start < _PRIMING_SECONDS else start

    def _decode(self, stream: Any) -> Iterator[Any]:
        if stream.codec_context is None:
            raise InputError(self.path, f"has {stream.type} in a format that FFmpeg cannot decode")
        stream.codec_context.thread_type = "AUTO"
        for packet in chain(self.packets([stream]), [None]):  # None asks for the last frames
            try:
                frames = stream.codec_context.decode(packet)
            except av.FFmpegError:
                self.damaged_packets += 1
            else:
                yield from (frame for frame in frames if frame.pts is not None)

    def _demux(self, streams: Sequence[Stream]) -> Iterator[av.Packet]:
        failures = 0
        while failures < _MAX_FAILED_READS:
            try:
                for packet in self._container.demux(*streams):
                    failures = 0
                    if packet.size:  # an empty packet would tell the decoder to stop
                        yield packet
                return
            except av.FFmpegError:
                self.damaged_packets += not failures
                failures += 1


def language_of(tag: str | None) -> str | None:
    """Return zh for any of zh-Hans, zho, chi and cmn, and None for und or a tag that is none."""
    try:
        return langcodes.get(tag or "und").prefer_macrolanguage().language
    except ValueError:
        return None


def is_same_language(tag: str | None, other: str | None) -> bool:
    return language_of(tag) is not None and language_of(tag) == language_of(other)


def _is_shown(packet: av.Packet) -> bool:
    """Return whether a packet has a time, and is not in a part that an edit has trimmed away."""
    return packet.pts is not None and not packet.is_discard


def _close_jumps(packets: Iterator[Any]) -> Iterator[av.Packet]:
    """Move timestamps so that each joined recording begins where the one before it ends."""
    newest_shift = 0.0
    shifts: dict[int, float] = {}  # by stream, because the streams reach a join one after another
    ends: dict[int, float] = {}

    def runs_on(time: float, stream: int) -> bool:
        earliest = ends.get(stream, -math.inf) - _MAX_STEP_BACK
        return earliest < time < max(ends.values(), default=time) + _MAX_STEP_FORWARD

    for packet in packets:
        stream, unit = packet.stream_index, packet.time_base
        shift = shifts.setdefault(stream, newest_shift)
        if packet.dts is not None and packet.stream.type in _STEADY:
            time = float(packet.dts * unit)
            if not runs_on(time + shift, stream):
                if not runs_on(time + newest_shift, stream):
                    newest_shift = max(ends.values()) - time
                shift = shifts[stream] = newest_shift
            ends[stream] = time + shift + float((packet.duration or 0) * unit)
        ticks = round(shift / unit)
        packet.pts, packet.dts = (t if t is None else t + ticks for t in (packet.pts, packet.dts))
        yield packet
