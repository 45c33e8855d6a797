"""`kibitz render` draws flying comments into a copy of a video."""

import logging
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, echo

from kibitz.cli import flags
from kibitz.errors import InputError, KibitzError, import_extra
from kibitz.formats import Comment, read_comments
from kibitz.formats.ass import MAX_DELAY, plan_flights
from kibitz.formats.odd_entries import describe_skipped
from kibitz.formats.registry import check_max_delay
from kibitz.outputs import check_file_name
from kibitz.progress import progress

logger = logging.getLogger(__name__)


def render(
    video: Annotated[Path, Argument(metavar="VIDEO", help="The video, which is left as it is.")],
    tracks: Annotated[
        list[Path], Argument(metavar="TRACK...", help="Comment files: Kibitz's or the viewers'.")
    ],
    out: Annotated[Path, Option(help="The video to write: .mp4 or .mkv.")],
    codec: Annotated[
        Literal["vp9", "h264"], Option(help="h264 plays in more places; its encoder is GPL.")
    ] = "vp9",
    height: Annotated[
        int | None, Option(min=16, max=4320, help="Scale the picture to so many pixels.")
    ] = None,
    smooth: Annotated[
        bool,
        Option("--smooth", help="Repeat slow frames, so that comments move 30 times a second."),
    ] = False,
    font: Annotated[
        list[Path] | None, Option(metavar="FILE", help="A font to try first; may be repeated.")
    ] = None,
    skip_undrawable: Annotated[
        bool, Option("--skip-undrawable", help="Leave out comments that no font can draw.")
    ] = False,
    max_delay: Annotated[
        float,
        Option(metavar="SECONDS", help="Leave out a comment that would wait longer for room."),
    ] = MAX_DELAY,
    time_column: flags.TimeColumn = None,
    text_column: flags.TextColumn = None,
    time_unit: flags.TimeUnit = None,
) -> None:
    """Draw flying comments into a copy of a video."""
    for module in ("matplotlib", "noto_cjk_sans_otc"):
        import_extra(module, "plot")
    from kibitz.media import video_seconds
    from kibitz.media.rendering import CONTAINERS, RenderSettings, render_video

    if out.suffix.lower() not in CONTAINERS:
        raise InputError(out, f"the name of a video to write must end in {' or '.join(CONTAINERS)}")
    check_max_delay(max_delay)
    check_file_name(out)
    seconds, layout = video_seconds(video), (time_column, text_column, time_unit)
    comments = [each for track in tracks for each in _read(track, layout, seconds)]
    in_time = sorted((each for each in comments if each.time < seconds), key=attrgetter("time"))
    if not in_time:
        raise KibitzError(f"no track has a comment within the {seconds:,} s of {video}")
    flights = [each for each in plan_flights(in_time, max_delay) if each.enters_at < seconds]
    if no_room := len(in_time) - len(flights):
        logger.warning(f"{no_room:,} of the comments find no room on screen, and are left out")
    settings = RenderSettings(codec, height, smooth, font or (), skip_undrawable)
    bar = partial(progress, description="Rendering")
    drawn = render_video(video, flights, out, seconds, settings, bar)
    echo(f"drew {drawn:,} of {len(comments):,} comments into {out}", err=True)


def _read(track: Path, layout: tuple[str | None, ...], seconds: int) -> list[Comment]:
    file = read_comments(track, *layout, video_seconds=seconds)
    if len({comment.video for comment in file.comments} - {None}) > 1:
        raise InputError(track, "holds the comments of several videos; give a file of one")
    if file.skipped:
        logger.warning(f"{track}: skipped {describe_skipped(file.skipped)}")
    if late := sum(comment.time >= seconds for comment in file.comments):
        logger.warning(f"{track}: {late:,} of its comments come after the video's end")
    elif not file.comments:
        logger.warning(f"{track}: has no comments")
    return file.comments
