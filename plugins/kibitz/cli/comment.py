"""`kibitz comment` writes a track of generated comments for a video."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option, echo

from kibitz.cli import flags
from kibitz.cli.convert import MaxDelay
from kibitz.formats import check_writable, write_comments
from kibitz.formats.ass import MAX_DELAY
from kibitz.progress import progress


def comment(
    model: flags.Model,
    out: Annotated[Path, Option(help="The track to write; its suffix picks the format.")],
    comments: Annotated[Path | None, Option(help="The video's comments so far.")] = None,
    video: Annotated[Path | None, Option(help="The video.")] = None,
    subtitles: Annotated[
        Path | None, Option(help="What is said in the video, as SRT, WebVTT or ASS.")
    ] = None,
    speech: flags.Speech = None,
    every: Annotated[int, Option(help="Seconds between moments.")] = 2,
    density: Annotated[
        float | None, Option(help="Comments a minute, in place of the model's prediction.")
    ] = None,
    n: Annotated[int | None, Option("-n", help="Exactly so many comments at each moment.")] = None,
    sentiment: flags.Sentiment = "mixed",
    seed: flags.Seed = None,
    block_words: flags.BlockWords = None,
    latent_temperature: flags.LatentTemperature = 1.0,
    steering: flags.Steering = 3.0,
    beam: flags.Beam = None,
    top_p: flags.TopP = None,
    no_repeat_ngram: flags.NoRepeatNgram = 2,
    oversample: flags.Oversample = 4,
    source: flags.Source = None,
    precision: flags.Precision = "auto",
    time_column: flags.TimeColumn = None,
    text_column: flags.TextColumn = None,
    frame_encoder: flags.FrameEncoder = None,
    time_unit: flags.TimeUnit = None,
    max_delay: MaxDelay = MAX_DELAY,
) -> None:
    """Write a track of generated comments from any of a video, its subtitles and its comments."""
    check_writable(out, max_delay)
    commenter = flags.load_for_command(model, "comment", precision)
    from kibitz.inference.commenter import read_viewer_comments

    track = commenter.comment(
        comments and read_viewer_comments(comments, time_column, text_column, time_unit),
        video,
        subtitles=subtitles,
        speech=speech,
        progress=partial(progress, description="Commenting"),
        every=every,
        frame_encoder=frame_encoder,
        density=density,
        n=n,
        sentiment=sentiment,
        seed=seed,
        block_words=flags.block_list(block_words),
        latent_temperature=latent_temperature,
        steering=steering,
        beam=beam,
        top_p=top_p,
        no_repeat_ngram=no_repeat_ngram,
        oversample=oversample,
        source=source,
    )
    left_out = len(track) - write_comments(out, track, max_delay)
    retrieved = sum(each.retrieved for each in track)
    also = f" and {retrieved:,} retrieved" if retrieved else ""
    less = f", less {left_out:,} that had no room" if left_out else ""
    echo(f"wrote {len(track) - retrieved:,} generated{also} comments to {out}{less}", err=True)
