"""`kibitz reply` writes replies to posts."""

import json
import logging
import os
import re
import stat
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from kibitz import STARTER
from kibitz.cli import flags
from kibitz.decoding.options import WRITTEN, Connection, Options
from kibitz.errors import InputError, KibitzError
from kibitz.formats import clean_text
from kibitz.formats.posts import MAX_POST_LENGTH
from kibitz.progress import progress

logger = logging.getLogger(__name__)

_PREFIXED = re.compile(r"(hf|openai):(?!\s)")
_HUB_NAME = re.compile(r"[\w.-]+/[\w.-]+", re.ASCII)
_PLAIN_NAME = re.compile(r"\w[\w.-]*", re.ASCII)
# It has a checkpoint's suffix, starts as a path does, or is one word with a slash or an underscore.
_LIKE_A_PATH = re.compile(
    r".*\.(pth?|ckpt|bin|safetensors)|(\.\.?|~)/.*|/\S+/.*|[\w.-]*[/\\_][\w./\\-]*", re.ASCII
)


@flags.with_flags(Connection)
@flags.with_flags(Options)
def reply(
    first: Annotated[
        str | None, Argument(metavar="[MODEL]", help=f"{flags.MODEL_HELP} That is the default.")
    ] = None,
    text: Annotated[
        str | None, Argument(metavar="[TEXT]", help="A post. Without it, one a line is read.")
    ] = None,
    file: Annotated[Path | None, Option(help="A post a line, in place of standard input.")] = None,
    image: Annotated[
        list[Path] | None, Option(metavar="FILE", help="An image of the post; repeat it for more.")
    ] = None,
    frame_encoder: flags.FrameEncoder = None,
    n: Annotated[int, Option("-n", help="Replies to each post.")] = 5,
    as_json: Annotated[bool, Option("--json", help="Print one JSON document.")] = False,
    attention_plot: Annotated[
        Path | None, Option(help="Draw what each reply attended to: .png, .svg or .pdf.")
    ] = None,
    precision: flags.Precision = "auto",
    **options: Any,
) -> None:
    """Write different replies to a post, or to each of many."""
    from kibitz.media.pictures import read_image
    from kibitz.plots.attention import check_plot_path, plot_attention

    model, text = _model_and_post(first, text, has_file=file is not None)
    if text is not None and file is not None:
        raise KibitzError("give a post as TEXT or posts with --file, not both")
    is_read = text == "-" or (text is None and (file or not image))  # images alone are a post
    posts = _read_posts(file) if is_read else [clean_text(text or "")]
    if image and len(posts) != 1:
        raise KibitzError(f"--image belongs to one post, and there are {len(posts)}")
    if attention_plot:
        check_plot_path(attention_plot)
        if len(posts) != 1:
            raise KibitzError(f"--attention-plot draws one post, and there are {len(posts)}")
        options.setdefault("source", WRITTEN)

    replier = flags.load_for_command(model, "reply", precision, options)
    replies = replier.reply_all(
        posts,
        n,
        images=[image] if image else None,
        frame_encoder=frame_encoder,
        progress=partial(progress, description="Replying") if len(posts) > 1 else iter,
        **options,
    )
    if attention_plot:
        rows = [(each.text, each.attention or ()) for each in replies[0]]
        gains = replier.image_gains(
            posts[0], image or [], [text for text, _ in rows], frame_encoder
        )
        if not gains and not any(weights for _, weights in rows):
            raise InputError(model, "gives no attention over the post's words to draw")
        seen = zip(image or [], gains, strict=False)  # the model may see only the first
        pictures = [(read_image(path, None), nats) for path, nats in seen]
        words = replier.words(posts[0])
        plot_attention(attention_plot, words, rows, "search" not in options, pictures)
    threads = [
        {"post": post, "words": replier.words(post), "replies": [x.as_json() for x in answer]}
        | answer.remarks()
        for post, answer in zip(posts, replies, strict=True)
    ]
    lines = [json.dumps(threads, ensure_ascii=False)] if as_json else list(map(_as_text, threads))
    sys.stdout.buffer.write("\n".join(lines).encode() + b"\n")


def _model_and_post(
    first: str | None, second: str | None, has_file: bool
) -> tuple[str | Path, str | None]:
    """Tell whether a lone argument is the model or the post. A mistyped model is not a post."""
    if first is None or second is not None:
        return flags.model_name(first or STARTER), second
    if first == STARTER or _PREFIXED.match(first) or _exists(first):
        return flags.model_name(first), None
    if _HUB_NAME.fullmatch(first) and not _exists(first.partition("/")[0]):
        return Path(first), None
    if has_file or _LIKE_A_PATH.fullmatch(first) or (_PLAIN_NAME.fullmatch(first) and _is_piped()):
        raise InputError(
            first, f"no such model. If it is the post, put a model before it, such as {STARTER}"
        )
    return STARTER, first


def _exists(name: str) -> bool:
    return os.path.exists(name)  # noqa: PTH110 (Path.exists raises for a post that is a long name)


def _is_piped() -> bool:
    """Tell whether standard input comes from a file or another program."""
    with suppress(OSError, ValueError):
        mode = os.fstat(sys.stdin.fileno()).st_mode
        return stat.S_ISFIFO(mode) or stat.S_ISREG(mode)
    return False


def _read_posts(file: Path | None) -> list[str]:
    name, lines = file or flags.STDIN, list(map(clean_text, flags.read_lines(file, "post")))
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_POST_LENGTH:
            raise InputError(name, f"is longer than {MAX_POST_LENGTH:,} characters", number)
    if not any(lines):
        raise InputError(name, "holds no post")
    if not all(lines):
        logger.warning("Empty lines skipped: %d", lines.count(""))
    return [line for line in lines if line]


def _as_text(thread: dict[str, Any]) -> str:
    lines = [thread["post"]]
    for each in thread["replies"]:
        marks = ["generated" if each["generated"] else "retrieved", each["sentiment"]]
        lines.append(f"  [{', '.join(filter(None, marks))}] {each['text']}")
    return "\n".join([*lines, *(f"  ({each})" for each in thread.get("warnings", ()))])
