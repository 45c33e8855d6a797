"""This module finds what is said in a video: in its own subtitles, or else by listening."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import av
from av.stream import Disposition

from kibitz.errors import InputError
from kibitz.formats import CommentFile, ass, srt_vtt
from kibitz.formats.times import format_time
from kibitz.media.recording import Recording
from kibitz.media.subtitles import Line, read_subtitles, report_skipped, spoken_lines
from kibitz.media.transcription import transcribe
from kibitz.media.whisper import whisper_name

__all__ = ["Line", "NoSpeech", "listen", "read_subtitles", "video_speech"]

logger = logging.getLogger(__name__)

_EVENT = ("order", "layer", "style", "name", "left", "right", "top", "effect", "text")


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
    found = {stream.index: CommentFile() for stream in streams}
    for packet in recording.packets(streams):
        try:
            _add_packet(recording, packet, found[packet.stream_index])
        except (av.FFmpegError, ValueError):
            found[packet.stream_index].skipped["damaged"] += 1
    parsed = {index: spoken_lines(file) for index, file in found.items()}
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


def _add_packet(recording: Recording, packet: Any, result: CommentFile) -> None:
    if packet.pts is None:
        return
    times = (recording.time(packet.pts + t, packet.stream) for t in (0, packet.duration or 0))
    start, end = (format_time(max(time, 0), 3) for time in times)
    if packet.stream.codec_context.name in ("srt", "subrip", "webvtt"):  # FFmpeg keeps some markup
        srt_vtt.add_cue(start, end, bytes(packet).decode(errors="replace"), None, result)
        return
    for each in packet.decode():  # FFmpeg turns all text subtitles into ASS events
        event = dict(zip(_EVENT, each.ass.decode(errors="replace").split(",", 8), strict=True))
        ass.add_event(event | {"start": start, "end": end}, None, result)
