"""`kibitz comment`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from kibitz.cli import writing
from kibitz.errors import InputError
from kibitz.formats import check_writable, write_comments


def comment(
    model: Annotated[Path, Argument(metavar="MODEL", help="A checkpoint.")],
    out: Annotated[Path, Option(help="The track to write; its suffix picks the format.")],
    comments: Annotated[Path | None, Option(help="The video's comments so far.")] = None,
    video: Annotated[Path | None, Option(help="The video.")] = None,
    every: Annotated[int, Option(help="Seconds between moments.")] = 2,
    n: Annotated[int, Option("-n", help="Comments at each moment.")] = 1,
    sentiment: writing.Sentiment = "mixed",
    seed: writing.Seed = None,
    block_words: writing.BlockWords = None,
    latent_temperature: writing.LatentTemperature = 1.0,
    beam: writing.Beam = None,
    top_p: writing.TopP = None,
    no_repeat_ngram: writing.NoRepeatNgram = 2,
    frame_encoder: Annotated[
        str | None, Option(help="Where the model's frame encoder is, if it has moved.")
    ] = None,
) -> None:
    """Write a track of generated comments for a video, its comments so far, or both."""
    check_writable(out)
    if comments and out.exists() and out.samefile(comments):
        raise InputError(out, "holds the viewers' comments, which would be lost; name a new file")
    track = writing.load(model, "comment").comment(
        comments,
        video,
        every=every,
        frame_encoder=frame_encoder,
        n=n,
        sentiment=sentiment,
        seed=seed,
        block_words=writing.blocked(block_words),
        latent_temperature=latent_temperature,
        beam=beam,
        top_p=top_p,
        no_repeat_ngram=no_repeat_ngram,
    )
    write_comments(out, track)
    typer.echo(f"wrote {len(track):,} generated comments to {out}", err=True)
