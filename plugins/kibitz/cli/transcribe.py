"""`kibitz transcribe` writes what is said in a video as subtitles that a user can correct."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo


def transcribe(
    video: Annotated[Path, Argument(metavar="VIDEO", help="A video or a sound file.")],
    out: Annotated[Path, Option(help="The transcript to write: .srt or .vtt.")],
    speech: Annotated[
        str, Option(metavar="whisper:SIZE", help="The recognizer, for a video with no subtitles.")
    ] = "whisper:base",
    listen: Annotated[
        bool, Option("--listen", help="Recognize the speech even if the video has subtitles.")
    ] = False,
    language: Annotated[
        str | None, Option(metavar="CODE", help="Prefer the sound and subtitles in this language.")
    ] = None,
) -> None:
    """Write what is said in a video, to correct it and pass it on as --subtitles."""
    from kibitz.media import speech as sources
    from kibitz.media.subtitles import check_transcript_name, write_subtitles

    check_transcript_name(out)
    lines = (sources.listen if listen else sources.video_speech)(video, speech, language)
    write_subtitles(out, lines)
    echo(f"wrote {len(lines):,} line{'' if len(lines) == 1 else 's'} to {out}", err=True)
