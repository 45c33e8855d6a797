"""This module serves the player's page, and reads and writes its files."""

import math
import re
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, TypeVar

from fastapi import APIRouter, Request
from fastapi.responses import FileResponse, Response

from kibitz.decoding.options import MAX_TITLE_LENGTH
from kibitz.errors import InputError
from kibitz.formats import WRITABLE, Comment, read_comments, render_comments
from kibitz.formats.examples import MAX_EXAMPLE_LENGTH, MAX_EXAMPLES
from kibitz.formats.fields import optional_fields
from kibitz.formats.odd_entries import describe_skipped
from kibitz.formats.posts import MAX_POST_LENGTH
from kibitz.media.subtitles import parse_subtitles
from kibitz.pipeline import Answer
from kibitz.serve import limits, schemas
from kibitz.serve.service import ServiceDependency

STATIC = Path(__file__).with_name("static")
_POLICY = "default-src 'self'; img-src data:; media-src blob:; frame-ancestors 'none'"
_SUFFIX = re.compile(r"\.\w{1,10}(\.gz)?\Z", re.ASCII | re.IGNORECASE)

Parsed = TypeVar("Parsed")

router = APIRouter(include_in_schema=False)


class _TrackComment(schemas.StrictModel):
    time: schemas.Seconds
    text: str
    sentiment: str | None = None
    score: float | None = None
    generated: Literal[True] = True
    retrieved: bool = False


@router.get("/")
async def page() -> Response:
    return FileResponse(STATIC / "index.html", headers={"Content-Security-Policy": _POLICY})


@router.get("/player/setup")
async def setup(request: Request) -> dict[str, Any]:
    """Give the limits, so that the page checks them first. `started` tells it of a restart."""
    most = {
        "bytes": limits.MAX_FILE_BODY,
        "post": MAX_POST_LENGTH,
        "title": MAX_TITLE_LENGTH,
        "examples": MAX_EXAMPLES,
        "example": MAX_EXAMPLE_LENGTH,
    }
    return {"formats": WRITABLE, "most": most, "started": request.app.state.started}


@router.post("/player/read")
async def read(
    name: str, request: Request, service: ServiceDependency, seconds: float | None = None
) -> dict[str, Any]:
    """Parse the request's body, which is a comment file called `name` for a video of `seconds`."""
    parse = partial(read_comments, video_seconds=seconds)
    file = await service.worker.call(partial(_parse, name, await request.body(), parse))
    if not file.comments:
        why = f" (skipped {describe_skipped(file.skipped)})" if file.skipped else ""
        raise InputError(name, f"has no comments{why}")
    if len({comment.video for comment in file.comments}) > 1:
        raise InputError(name, "holds the comments of several videos; give those of one")
    comments = [{"time": c.time, "text": c.text} | optional_fields(c) for c in file.comments]
    texts = [each.text for each in file.comments if not each.generated]
    warnings = await service.worker.call(lambda: service.commenter.text_warnings(texts))
    return {"comments": comments, "skipped": file.skipped} | Answer().remarks(*warnings)


@router.post("/player/subtitles")
async def subtitles(name: str, request: Request, service: ServiceDependency) -> dict[str, Any]:
    """Parse the request's body, which is a subtitle file called `name`."""
    parse = partial(_parse, name, await request.body(), parse_subtitles)
    lines, skipped = await service.worker.call(parse)
    if not lines:
        kind = "holds generated comments, and" if skipped["generated"] else "has"
        raise InputError(name, f"{kind} no lines of speech")
    answer = {"lines": list(map(asdict, lines)), "skipped": skipped}
    texts = [line.text for line in lines]
    warnings = await service.worker.call(lambda: service.commenter.text_warnings(speech=texts))
    return answer | Answer().remarks(*service.commenter.ignored_inputs(speech=lines), *warnings)


@router.post("/player/write")
async def write(suffix: str, track: list[_TrackComment], service: ServiceDependency) -> Response:
    if suffix not in WRITABLE:
        raise InputError("suffix", f"is one of {', '.join(WRITABLE)}")
    comments = [
        Comment(each.time, each.text, each.sentiment, True, retrieved=each.retrieved)
        for each in track
    ]
    # A download is the whole track, so a crowded ASS file shows comments late and leaves none out.
    content = await service.worker.call(lambda: render_comments(suffix, comments, math.inf))
    return Response(content, media_type="application/octet-stream")


def _parse(name: str, content: bytes, parse: Callable[[Path], Parsed]) -> Parsed:
    suffix = _SUFFIX.search(name)  # nothing else of the client's name reaches the disk
    with TemporaryDirectory() as folder:
        path = Path(folder, f"comments{suffix[0] if suffix else ''}")
        path.write_bytes(content)
        try:
            return parse(path)
        except InputError as error:
            raise InputError(name, error.problem, error.line) from error
