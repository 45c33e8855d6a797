"""The player page, and the two routes that let it read and write comment files."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from fastapi import APIRouter, Request
from fastapi.responses import FileResponse, Response

from kibitz.errors import InputError
from kibitz.formats import WRITABLE, Comment, CommentFile, read_comments, render_comments
from kibitz.serve.schemas import Input, Seconds
from kibitz.serve.service import Served

STATIC = Path(__file__).with_name("static")
_POLICY = "default-src 'self'; img-src data:; media-src blob:; frame-ancestors 'none'"
_SUFFIX = re.compile(r"\.\w{1,10}(\.gz)?\Z", re.ASCII | re.IGNORECASE)

router = APIRouter(include_in_schema=False)


class _Written(Input):
    time: Seconds
    text: str
    sentiment: str | None = None
    score: float | None = None
    generated: Literal[True] = True


@router.get("/")
async def page() -> Response:
    return FileResponse(STATIC / "index.html", headers={"Content-Security-Policy": _POLICY})


@router.get("/player/formats")
async def formats() -> list[str]:
    return list(WRITABLE)


@router.post("/player/read")
async def read(name: str, request: Request, service: Served) -> dict[str, Any]:
    """The body is a comment file called `name`."""
    content = await request.body()
    file = await service.worker.call(lambda: _read(name, content))
    comments = [{"time": c.time, "text": c.text, "generated": c.generated} for c in file.comments]
    return {"comments": comments, "skipped": file.skipped}


@router.post("/player/write")
async def write(suffix: str, track: list[_Written], service: Served) -> Response:
    if suffix not in WRITABLE:
        raise InputError("suffix", f"is one of {', '.join(WRITABLE)}")
    comments = [Comment(each.time, each.text, each.sentiment, generated=True) for each in track]
    content = await service.worker.call(lambda: render_comments(suffix, comments))
    return Response(content, media_type="application/octet-stream")


def _read(name: str, content: bytes) -> CommentFile:
    suffix = _SUFFIX.search(name)  # nothing else of the client's name reaches the disk
    with TemporaryDirectory() as folder:
        path = Path(folder, f"comments{suffix[0] if suffix else ''}")
        path.write_bytes(content)
        try:
            file = read_comments(path)
        except InputError as error:
            raise InputError(name, error.problem, error.line) from error
    if len({comment.video for comment in file.comments}) > 1:
        raise InputError(name, "holds the comments of several videos; give those of one")
    return file
