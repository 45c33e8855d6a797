"""`kibitz prepare` turns comment files into a folder that fairseq-train reads."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from kibitz.cli.flags import MAX_SEED, Speech, TextColumn, TimeColumn, TimeUnit

if TYPE_CHECKING:
    from kibitz.corpus.preparation import Settings

app = typer.Typer(
    help="Turn your files into a folder that fairseq-train reads.", no_args_is_help=True
)

Out = Annotated[Path, Option(metavar="DATA", help="The folder to write.")]
Tokenizer = Annotated[
    str, Option(metavar="jieba|spm|chat|space|presplit", help="How texts are split.")
]
_MAX_VOCAB_SIZE = 10**7
VocabSize = Annotated[int, Option(max=_MAX_VOCAB_SIZE, help="The most tokens to keep.")]
Labeller = Annotated[
    str | None,
    Option(
        metavar="SPEC", help="A folder from `kibitz label --fit`, or a Hugging Face classifier."
    ),
]
Classes = Annotated[int, Option(help="Sentiment classes: 3, 5 or 10.")]
Seed = Annotated[int, Option(max=MAX_SEED, help="Picks what is held out.")]
FrameEncoder = Annotated[
    str | None,
    Option(
        help="An image model of transformers or timm, by hub name or folder; or `pixels`.",
        show_default="microsoft/resnet-50",
    ),
]
SkipUnreadable = Annotated[
    bool, Option("--skip-unreadable", help="Go on without the files that cannot be read.")
]
Like = Annotated[
    Path | None,
    Option(
        metavar="MODEL",
        help="Take this model's tokenizer, vocabulary, classes and frame encoder, to fine-tune it.",
    ),
]


@app.command()
def danmaku(
    source: Annotated[Path, Argument(metavar="SRC", help="A folder of timed comment files.")],
    out: Out,
    videos: Annotated[
        Path | None, Option(metavar="DIR", help="Videos, each named as its comment file is.")
    ] = None,
    subtitles: Annotated[
        Path | None,
        Option(metavar="DIR", help="Subtitles, each named as its comment file is. It may be SRC."),
    ] = None,
    speech: Speech = None,
    frame_encoder: FrameEncoder = None,
    features: Annotated[
        Path | None,
        Option(metavar="DIR", help="Your own features: a VIDEO.npy each, with a row a second."),
    ] = None,
    frame_cache: Annotated[
        Path | None,
        Option(help="Where frame features are kept.", show_default="~/.cache/kibitz/frames"),
    ] = None,
    time_column: TimeColumn = None,
    text_column: TextColumn = None,
    time_unit: TimeUnit = None,
    tokenizer: Tokenizer = "jieba",
    vocab_size: VocabSize = 30_000,
    labeller: Labeller = None,
    classes: Classes = 3,
    seed: Seed = 1,
    like: Like = None,
    skip_unreadable: SkipUnreadable = False,
) -> None:
    """Prepare live video comments, with or without their videos and subtitles."""
    from kibitz.corpus.danmaku import prepare_danmaku
    from kibitz.corpus.preparation import Settings

    settings = _match_model(like, Settings(tokenizer, vocab_size, labeller, classes, seed))
    summary = prepare_danmaku(
        source,
        out,
        settings,
        videos=videos,
        subtitles=subtitles,
        speech=speech,
        frame_encoder=frame_encoder,
        features=features,
        frame_cache=frame_cache,
        time_column=time_column,
        time_unit=time_unit,
        text_column=text_column,
        skip_unreadable=skip_unreadable,
    )
    typer.echo(f"Prepared {out}\n{summary}", err=True)


@app.command()
def posts(
    source: Annotated[
        Path, Argument(metavar="SRC", help="A folder of .jsonl, .csv, .tsv or .xlsx files.")
    ],
    out: Out,
    neighbours: Annotated[
        int, Option(help="Each training post borrows a comment from so many similar posts.")
    ] = 0,
    post_column: Annotated[
        str | None, Option(metavar="NAME", help="A table's column of posts.")
    ] = None,
    text_column: Annotated[
        str | None, Option(metavar="NAME", help="A table's column of comments.")
    ] = None,
    frame_encoder: FrameEncoder = None,
    tokenizer: Tokenizer = "jieba",
    vocab_size: VocabSize = 40_000,
    labeller: Labeller = None,
    classes: Classes = 3,
    seed: Seed = 1,
    like: Like = None,
    skip_unreadable: SkipUnreadable = False,
) -> None:
    """Prepare posts with their comments, and with their images if they have any."""
    from kibitz.corpus.posts import prepare_posts
    from kibitz.corpus.preparation import Settings

    settings = _match_model(like, Settings(tokenizer, vocab_size, labeller, classes, seed))
    summary = prepare_posts(
        source,
        out,
        settings,
        neighbours=neighbours,
        frame_encoder=frame_encoder,
        post_column=post_column,
        text_column=text_column,
        skip_unreadable=skip_unreadable,
    )
    typer.echo(f"Prepared {out}\n{summary}", err=True)


@app.command("cmac", help="Prepare the CMAC benchmark of news articles with images.")
@app.command("videoic", help="Prepare the VideoIC benchmark.")
@app.command("livebot", help="Prepare the Livebot benchmark, with So-TVAE's labels if it has them.")
def benchmark(
    context: typer.Context,
    source: Annotated[Path, Argument(metavar="SRC", help="The folder of the authors' files.")],
    out: Out,
    vocab_size: Annotated[
        int, Option(max=_MAX_VOCAB_SIZE, help="The most words to keep, if SRC has no dictionary.")
    ] = 30_000,
    labeller: Labeller = None,
    classes: Classes = 3,
) -> None:
    from kibitz.corpus.benchmarks import prepare_benchmark
    from kibitz.corpus.news import prepare_cmac
    from kibitz.corpus.preparation import Settings
    from kibitz.formats.benchmarks.record import LIVEBOT, VIDEOIC

    preparers: dict[str, Callable[..., object]] = {
        "livebot": partial(prepare_benchmark, LIVEBOT),
        "videoic": partial(prepare_benchmark, VIDEOIC),
        "cmac": prepare_cmac,
    }
    prepare = preparers[str(context.info_name)]
    settings = Settings(vocab_size=vocab_size, labeller=labeller, classes=classes)
    typer.echo(f"Prepared {out}\n{prepare(source, out, settings)}", err=True)


def _match_model(model: Path | None, settings: "Settings") -> "Settings":
    """Return the settings with what a --like `model` fixes."""
    if not model:
        return settings
    from kibitz.storage.checkpoints import read_saved

    profile = read_saved(model).profile
    return replace(settings, like=profile, classes=len(profile.sentiments) or settings.classes)
