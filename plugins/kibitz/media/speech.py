"""This module finds what is said in a video: in its own subtitles, or else by listening."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import av
from av.stream import Disposition

from kibitz.errors import InputError, KibitzError
from kibitz.formats import CommentFile, ass, cues
from kibitz.formats.times import format_time
from kibitz.media.recording import Recording, is_same_language, language_of
from kibitz.media.subtitles import Line, read_subtitles, report_skipped, spoken_lines
from kibitz.media.transcription import transcribe, whisper_name

__all__ = ["Line", "NoSpeech", "listen", "read_subtitles", "video_speech"]

logger = logging.getLogger(__name__)

_PARTIAL = re.compile(r"(?i)^(?!.*(?:full|dialog)).*(?:\bsigns?\b|\bsongs?\b|forced|commentary)")
_EVENT = ("order", "layer", "style", "name", "left", "right", "top", "effect", "text")


class NoSpeech(InputError):
    """This error says why no speech can be had from a video, and what to do."""


def video_speech(
    video: Path, recognizer: str | None = None, language: str | None = None
) -> list[Line]:
    """Return the lines of a video's text subtitles, or else those that `recognizer` hears.

    `language` picks among several streams of subtitles or of sound.
    """
    if recognizer:
        whisper_name(recognizer)  # a mistyped name is refused even if this video does not need it
    with Recording(video, _checked(language)) as recording:
        codecs = [(s, s.codec_context.codec) for s in recording.subtitles if s.codec_context]
        texts = [stream for stream, codec in codecs if codec.text_sub]
        if lines := _own_subtitles(recording, list(filter(_is_whole, texts)), language):
            return lines
        has_sound = recording.sound is not None
        lack = "no subtitles"
        if any(codec.bitmap_sub for _, codec in codecs):
            lack = "subtitles that are pictures, not text"
        elif not all(map(_is_whole, texts)):
            lack = "only forced subtitles, or those of signs and songs"
    if not has_sound:
        raise NoSpeech(video, f"has no sound, and {lack}; give --subtitles FILE")
    if not recognizer:
        advice = "give --subtitles FILE, or --speech whisper:base to listen to it"
        raise NoSpeech(video, f"has {lack}; {advice}")
    return listen(video, recognizer, language)


def listen(video: Path, recognizer: str, language: str | None = None) -> list[Line]:
    """Return the lines that `recognizer` hears, whether or not the video has subtitles."""
    model = whisper_name(recognizer)
    language = _checked(language) or ("en" if model.endswith(".en") else None)
    with Recording(video, language) as recording:
        if recording.sound is None:
            raise NoSpeech(video, "has no sound; give --subtitles FILE")
        if language and language_of(spoken := recording.sound.language) not in (None, language):
            logger.warning("%s: has no sound in %s; listening to %s", video, language, spoken)
    if lines := transcribe(video, model, language):
        return lines
    raise NoSpeech(video, "has sound, but no speech was heard in it; give --subtitles FILE")


def _checked(language: str | None) -> str | None:
    if language and not language_of(language):
        raise KibitzError(f"--language is a code such as en, ja or zho, not {language!r}")
    return language_of(language)


def _is_whole(stream: Any) -> bool:
    """Tell whether a stream may hold all that is said, and not only signs and foreign words."""
    is_marked = stream.disposition & (Disposition.forced | Disposition.comment)
    return not is_marked and not _PARTIAL.match(stream.metadata.get("title", ""))


def _own_subtitles(recording: Recording, streams: Sequence[Any], wanted: str | None) -> list[Line]:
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
    spoken_language = wanted or (recording.sound.language if recording.sound else None)

    def merit(stream: Any) -> tuple[int, ...]:
        count = len(parsed[stream.index][0])
        return (
            count > 0,
            count >= most_lines / 3,  # some streams of signs are not marked as such
            is_same_language(stream.language, spoken_language),
            bool(stream.disposition & Disposition.default),
            count,
        )

    best = max(streams, key=merit)
    if len(recording.subtitles) > 1:
        language = best.language or "no language given"
        logger.info(f"{recording.path}: reading the subtitles in stream {best.index} ({language})")
    lines, skipped = parsed[best.index]
    report_skipped(recording.path, skipped)
    return lines


def _add_packet(recording: Recording, packet: Any, result: CommentFile) -> None:
    if packet.pts is None:
        return
    times = (recording.time(packet.pts + t, packet.stream) for t in (0, packet.duration or 0))
    start, end = (format_time(max(time, 0), 3) for time in times)
    if packet.stream.codec_context.name in ("srt", "subrip", "webvtt"):  # FFmpeg keeps some markup
        cues.add_cue(start, end, bytes(packet).decode(errors="replace"), None, result)
        return
    for each in packet.decode():  # FFmpeg turns all text subtitles into ASS events
        event = dict(zip(_EVENT, each.ass.decode(errors="replace").split(",", 8), strict=True))
        ass.add_event(event | {"start": start, "end": end}, None, result)
