"""This module finds what is said in a video: in its own subtitles, or else by listening."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import av
from av.stream import Disposition

from kibitz.errors import InputError
from kibitz.formats.times import format_time
from kibitz.media.recording import Recording
from kibitz.media.subtitles import (
    SUBTITLE_SUFFIXES,
    Line,
    parse_subtitles,
    read_subtitles,
    report_skipped,
)
from kibitz.media.transcription import transcribe
from kibitz.media.whisper import whisper_name

__all__ = ["SUBTITLE_SUFFIXES", "Line", "NoSpeech", "listen", "read_subtitles", "video_speech"]

logger = logging.getLogger(__name__)


class NoSpeech(InputError):
    """This error says why no speech can be had from a video, and what to do."""


def video_speech(video: Path, recognizer: str | None = None) -> list[Line]:
    """Return the lines of a video's text subtitles, or else those that `recognizer` hears."""
    if recognizer:
        whisper_name(recognizer)  # a mistyped name is refused even if this video does not need it
    with Recording(video) as recording:
        codecs = [(s, s.codec_context.codec) for s in recording.subtitles if s.codec_context]
        if lines := _own_subtitles(recording, [s for s, codec in codecs if codec.text_sub]):
            return lines
        has_sound = recording.sound is not None
        lack = "no subtitles"
        if any(codec.bitmap_sub for _, codec in codecs):
            lack = "subtitles that are pictures, not text"
    if not has_sound:
        raise NoSpeech(video, f"has no sound, and {lack}; give --subtitles FILE")
    if not recognizer:
        raise NoSpeech(
            video, f"has {lack}; give --subtitles FILE, or --speech whisper:base to listen to it"
        )
    return listen(video, recognizer)


def listen(video: Path, recognizer: str) -> list[Line]:
    """Return the lines that `recognizer` hears, whether or not the video has subtitles."""
    model = whisper_name(recognizer)
    with Recording(video) as recording:
        if recording.sound is None:
            raise NoSpeech(video, "has no sound; give --subtitles FILE")
    if lines := transcribe(video, model):
        return lines
    raise NoSpeech(video, "has sound, but no speech was heard in it; give --subtitles FILE")


def _own_subtitles(recording: Recording, streams: Sequence[Any]) -> list[Line]:
    """Return the lines of the text stream that is most likely to hold what is said."""
    if not streams:
        return []
    parsed = _parse_streams(recording, streams)
    most_lines = max(len(lines) for lines, _ in parsed.values())
    spoken_language = recording.sound and recording.sound.language

    def merit(stream: Any) -> tuple[int, ...]:
        count = len(parsed[stream.index][0])
        return (
            count > 0,
            not stream.disposition & Disposition.forced,  # those cover only signs and foreign words
            count >= most_lines / 3,  # so do some that are not marked
            bool(spoken_language) and stream.language == spoken_language,
            bool(stream.disposition & Disposition.default),
            count,
        )

    best = max(streams, key=merit)
    if len(streams) > 1:
        language = best.language or "no language given"
        logger.info(
            "%s: reading the subtitles in stream %s (%s)", recording.path, best.index, language
        )
    lines, skipped = parsed[best.index]
    report_skipped(recording.path, skipped)
    return lines


def _parse_streams(
    recording: Recording, streams: Sequence[Any]
) -> dict[int, tuple[list[Line], Counter[str]]]:
    """Read each stream as an ASS file, since FFmpeg decodes all text subtitles into ASS events."""
    events: dict[int, list[str]] = {stream.index: [] for stream in streams}
    damaged: Counter[int] = Counter()
    for packet in recording.packets(streams):
        try:
            events[packet.stream_index] += _events(recording, packet)
        except av.FFmpegError:
            damaged[packet.stream_index] += 1
    parsed = {}
    with TemporaryDirectory() as folder:
        for index, rows in events.items():
            (file := Path(folder, "stream.ass")).write_text("[Events]\n" + "".join(rows), "utf-8")
            lines, skipped = parse_subtitles(file)
            parsed[index] = lines, skipped + Counter(damaged=damaged[index])
    return parsed


def _events(recording: Recording, packet: Any) -> list[str]:
    if packet.pts is None:
        return []
    times = (recording.time(packet.pts + t, packet.stream) for t in (0, packet.duration or 0))
    start, end = (format_time(max(time, 0), 3) for time in times)
    # FFmpeg's event has eight fields before its text, and no times.
    texts = (each.ass.decode(errors="replace").split(",", 8)[-1] for each in packet.decode())
    return [f"Dialogue: 0,{start},{end},,,0,0,0,,{' '.join(text.split())}\n" for text in texts]
