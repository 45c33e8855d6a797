"""`kibitz comment` writes a track of generated comments for a video."""

from datetime import timedelta
from functools import partial
from itertools import count
from pathlib import Path
from typing import Annotated, Any

from typer import Option, echo

from kibitz import STARTER
from kibitz.cli import flags
from kibitz.cli.convert import MaxDelay
from kibitz.decoding.options import Connection, Options, Pace
from kibitz.errors import KibitzError
from kibitz.formats import Comment, check_writable, write_comments
from kibitz.formats.ass import MAX_DELAY
from kibitz.progress import progress


@flags.with_flags(Connection)
@flags.with_flags(Options, besides=("mmi_model", "search"))
@flags.with_flags(Pace)
def comment(
    model: flags.AnyModel = STARTER,
    *,
    out: Annotated[Path, Option(help="The track to write; its suffix picks the format.")],
    comments: Annotated[Path | None, Option(help="The video's comments so far.")] = None,
    video: Annotated[Path | None, Option(help="The video.")] = None,
    features: Annotated[Path | None, Option(help="Its features as .npy, a row a second.")] = None,
    subtitles: Annotated[
        Path | None, Option(help="What is said in the video, as SRT, WebVTT, ASS or the like.")
    ] = None,
    speech: flags.Speech = None,
    precision: flags.Precision = "auto",
    time_column: flags.TimeColumn = None,
    text_column: flags.TextColumn = None,
    frame_encoder: flags.FrameEncoder = None,
    time_unit: flags.TimeUnit = None,
    max_delay: MaxDelay = MAX_DELAY,
    **options: Any,
) -> None:
    """Write a track of generated comments from any of a video, its subtitles and its comments."""
    check_writable(out, max_delay)
    commenter = flags.load_for_command(model, "comment", precision, options)
    from kibitz.inference.commenter import read_viewer_comments
    from kibitz.media import read_features

    track: list[Comment] = []
    try:
        commenter.comment(
            comments
            and read_viewer_comments(comments, time_column, text_column, time_unit, video=video),
            video,
            features=features and read_features(features),
            subtitles=subtitles,
            speech=speech,
            progress=partial(progress, description="Commenting"),
            on_comment=track.append,
            frame_encoder=frame_encoder,
            **options,
        )
    except (KibitzError, KeyboardInterrupt):
        if track:
            _keep_finished_part(track, out, max_delay)
        raise
    left_out = len(track) - write_comments(out, track, max_delay)
    retrieved = sum(each.retrieved for each in track)
    also = f" and {retrieved:,} retrieved" if retrieved else ""
    less = f", less {left_out:,} that had no room" if left_out else ""
    echo(f"wrote {len(track) - retrieved:,} generated{also} comments to {out}{less}", err=True)


def _keep_finished_part(track: list[Comment], out: Path, max_delay: float) -> None:
    """Write it under a new name, so that it replaces nothing and is never taken for the whole."""
    names = (f"partial-{f'{number}-' * (number > 1)}{out.name}" for number in count(1))
    path = next(path for path in map(out.with_name, names) if not path.exists())
    kept, end = write_comments(path, track, max_delay), timedelta(seconds=int(track[-1].time))
    echo(
        f"The track is not finished. Its first {kept:,} comments, to {end}, are in {path}", err=True
    )
