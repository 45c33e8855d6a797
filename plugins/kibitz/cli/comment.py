"""`kibitz comment`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from kibitz.cli import flags
from kibitz.cli.convert import TextColumn, TimeColumn
from kibitz.errors import InputError
from kibitz.formats import check_writable, write_comments


def comment(
    model: flags.Model,
    out: Annotated[Path, Option(help="The track to write; its suffix picks the format.")],
    comments: Annotated[Path | None, Option(help="The video's comments so far.")] = None,
    video: Annotated[Path | None, Option(help="The video.")] = None,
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
    precision: flags.Precision = "auto",
    time_column: TimeColumn = None,
    text_column: TextColumn = None,
    frame_encoder: flags.FrameEncoder = None,
) -> None:
    """Write a track of generated comments for a video, its comments so far, or both."""
    check_writable(out)
    if comments and out.exists() and out.samefile(comments):
        raise InputError(out, "holds the viewers' comments, which would be lost; name a new file")
    commenter = flags.load(model, "comment", precision)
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
        block_words=flags.blocked(block_words),
        latent_temperature=latent_temperature,
        steering=steering,
        beam=beam,
        top_p=top_p,
        no_repeat_ngram=no_repeat_ngram,
        oversample=oversample,
    )
    write_comments(out, track)
    typer.echo(f"wrote {len(track):,} generated comments to {out}", err=True)
