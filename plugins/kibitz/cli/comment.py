"""`kibitz comment`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from kibitz.cli import writing
from kibitz.cli.convert import TextColumn, TimeColumn
from kibitz.errors import InputError
from kibitz.formats import check_writable, write_comments


def comment(
    model: writing.Model,
    out: Annotated[Path, Option(help="The track to write; its suffix picks the format.")],
    comments: Annotated[Path | None, Option(help="The video's comments so far.")] = None,
    video: Annotated[Path | None, Option(help="The video.")] = None,
    every: Annotated[int, Option(help="Seconds between moments.")] = 2,
    density: Annotated[
        float | None, Option(help="Comments a minute, in place of the model's prediction.")
    ] = None,
    n: Annotated[int | None, Option("-n", help="Exactly so many comments at each moment.")] = None,
    sentiment: writing.Sentiment = "mixed",
    seed: writing.Seed = None,
    block_words: writing.BlockWords = None,
    latent_temperature: writing.LatentTemperature = 1.0,
    steering: writing.Steering = 3.0,
    beam: writing.Beam = None,
    top_p: writing.TopP = None,
    no_repeat_ngram: writing.NoRepeatNgram = 2,
    oversample: writing.Oversample = 4,
    precision: writing.Precision = "auto",
    time_column: TimeColumn = None,
    text_column: TextColumn = None,
    frame_encoder: writing.FrameEncoder = None,
) -> None:
    """Write a track of generated comments for a video, its comments so far, or both."""
    check_writable(out)
    if comments and out.exists() and out.samefile(comments):
        raise InputError(out, "holds the viewers' comments, which would be lost; name a new file")
    commenter = writing.load(model, "comment", precision)
    from kibitz.inference.commenter import viewers_comments

    columns = {"time_column": time_column, "text_column": text_column}
    track = commenter.comment(
        comments and viewers_comments(comments, **columns),
        video,
        every=every,
        frame_encoder=frame_encoder,
        density=density,
        n=n,
        sentiment=sentiment,
        seed=seed,
        block_words=writing.blocked(block_words),
        latent_temperature=latent_temperature,
        steering=steering,
        beam=beam,
        top_p=top_p,
        no_repeat_ngram=no_repeat_ngram,
        oversample=oversample,
    )
    write_comments(out, track)
    typer.echo(f"wrote {len(track):,} generated comments to {out}", err=True)
