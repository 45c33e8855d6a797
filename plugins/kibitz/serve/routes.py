"""This module defines the HTTP routes of the public API."""

from functools import partial
from typing import Any

from fastapi import APIRouter

from kibitz.errors import KibitzError
from kibitz.inference.commenter import NO_FRAMES
from kibitz.pipeline import Answer, Prompt
from kibitz.serve import schemas
from kibitz.serve.service import ServiceDependency

_NO_ENCODER = "This server has no frame encoder, so the model does not see the video."
_PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"model": schemas.Problem, "description": description}
    for status, description in {
        401: "The token is missing or wrong.",
        403: "The request comes from another site.",
        413: "The body is too large.",
        422: "The body is malformed, or asks what this model cannot do.",
        429: "The queue is full.",
        502: "The server of an openai: model failed.",
        503: "The server is stopping.",
    }.items()
}

router = APIRouter()
_post = partial(router.post, response_model_exclude_unset=True, responses=_PROBLEMS)


@router.get("/health")
async def health(service: ServiceDependency) -> schemas.Health:
    """Say what the model can do. This route needs no token."""
    model, featurizer = service.model, service.featurizer
    encoder, frames = featurizer.encoder, featurizer.max_frames
    sees = encoder is not None or featurizer.takes_jpeg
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
        picture_side=((encoder and encoder.side) or 384) if sees else None,
        picture_warning=None if sees else _NO_ENCODER if frames else NO_FRAMES,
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
