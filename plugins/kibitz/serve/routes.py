"""This module defines the HTTP routes: first the public API, then those of the player page."""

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

from kibitz.errors import InputError, KibitzError
from kibitz.formats import WRITABLE, Comment, read_comments, render_comments
from kibitz.inference.commenter import NO_FRAMES
from kibitz.media.subtitles import parse_subtitles
from kibitz.pipeline import Answer, Prompt
from kibitz.serve import schemas
from kibitz.serve.service import ServiceDependency

STATIC = Path(__file__).with_name("static")
_POLICY = "default-src 'self'; img-src data:; media-src blob:; frame-ancestors 'none'"
_NO_ENCODER = "This server has no frame encoder, so the model does not see the video."
_SUFFIX = re.compile(r"\.\w{1,10}(\.gz)?\Z", re.ASCII | re.IGNORECASE)
_PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"model": schemas.Problem, "description": description}
    for status, description in {
        401: "The token is missing or wrong.",
        403: "The request comes from another site.",
        413: "The body is too large.",
        422: "The body is malformed, or asks what this model cannot do.",
        429: "The queue is full.",
        503: "The server is stopping.",
    }.items()
}

Parsed = TypeVar("Parsed")

router, player_router = APIRouter(), APIRouter(include_in_schema=False)
_post = partial(router.post, response_model_exclude_unset=True, responses=_PROBLEMS)


@router.get("/health")
async def health(service: ServiceDependency) -> schemas.Health:
    """Say what the model can do. This route needs no token."""
    model, featurizer = service.model, service.featurizer
    encoder, frames = featurizer.encoder, featurizer.max_frames
    return schemas.Health(
        task=model.abilities.task,
        writes=model.abilities.writes,
        sentiments=list(model.sentiments),
        variety=model.abilities.has_variety,
        retrieves=model.pipeline.retrieves,
        reads_speech=model.abilities.speech_lines > 0,
        reads_title=model.abilities.is_general,
        reads_examples=model.abilities.is_general,
        frames=frames,
        picture_side=(encoder.side or 384) if encoder else None,
        picture_warning=None if encoder else _NO_ENCODER if frames else NO_FRAMES,
        token=service.has_token,
    )


@_post("/v1/comments", response_model=schemas.Comments)
async def comments(body: schemas.CommentsRequest, service: ServiceDependency) -> Any:
    """Write comments for a moment of a video. Frames are one a second, and end at that moment."""
    commenter = service.commenter
    warnings = commenter.ignored_inputs(body.speech, body.frames, body.context)

    def prompt() -> Prompt:
        made = commenter.prompt(**service.inputs(body), n=body.n, **service.options(body))
        warnings.extend(service.warnings(made))
        return made

    answer = await service.worker.write(prompt)
    return {"comments": list(map(schemas.marked, answer))} | answer.remarks(*warnings)


@_post("/v1/replies", response_model=schemas.Replies)
async def replies(body: schemas.RepliesRequest, service: ServiceDependency) -> Any:
    """Write replies to one post."""
    replier, words, warnings = service.replier, [], []

    def prompt() -> Prompt:
        images = service.featurizer.features(body.images)
        made = replier.prompt(body.post, images, n=body.n, **service.options(body))
        words.extend(replier.words(body.post))
        warnings.extend(service.warnings(made))
        return made

    answer = await service.worker.write(prompt)
    replies = list(map(schemas.marked, answer))
    return {"words": words, "replies": replies} | answer.remarks(*warnings)


@_post("/v1/rank", response_model=schemas.Scores)
async def rank(body: schemas.RankRequest, service: ServiceDependency) -> Any:
    """Score how well each candidate fits a moment or a post."""

    def answer() -> dict[str, Any]:
        if not service.model.abilities.posts:
            if body.post or body.images:
                raise KibitzError("this model comments on videos; send context, speech or frames")
            scores = service.commenter.rank(candidates=body.candidates, **service.inputs(body))
            unread = service.commenter.ignored_inputs(body.speech, body.frames, body.context)
            return {"scores": scores} | Answer().remarks(*unread)
        moment = body.model_dump(include=set(schemas.Moment.model_fields))
        if any(moment.values()) or not (body.post or body.images):
            raise KibitzError("this model replies to posts; send post and any images, no more")
        images = service.featurizer.features(body.images)
        return {"scores": service.replier.rank(body.post, body.candidates, images)}

    return await service.worker.call(answer)


class _TrackComment(schemas.StrictModel):
    time: schemas.Seconds
    text: str
    sentiment: str | None = None
    score: float | None = None
    generated: Literal[True] = True
    retrieved: bool = False


@player_router.get("/")
async def page() -> Response:
    return FileResponse(STATIC / "index.html", headers={"Content-Security-Policy": _POLICY})


@player_router.get("/player/formats")
async def formats() -> list[str]:
    return list(WRITABLE)


@player_router.post("/player/read")
async def read(name: str, request: Request, service: ServiceDependency) -> dict[str, Any]:
    """Parse the request's body, which is a comment file called `name`."""
    file = await service.worker.call(partial(_parse, name, await request.body(), read_comments))
    if len({comment.video for comment in file.comments}) > 1:
        raise InputError(name, "holds the comments of several videos; give those of one")
    comments = [
        {"time": c.time, "text": c.text, "generated": c.generated}
        | ({"retrieved": True} if c.retrieved else {})
        for c in file.comments
    ]
    texts = [each.text for each in file.comments if not each.generated]
    warnings = await service.worker.call(lambda: service.commenter.text_warnings(texts))
    return {"comments": comments, "skipped": file.skipped} | Answer().remarks(*warnings)


@player_router.post("/player/subtitles")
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


@player_router.post("/player/write")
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
