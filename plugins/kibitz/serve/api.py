"""The HTTP routes."""

from dataclasses import asdict
from typing import Any

from fastapi import APIRouter

from kibitz.core.model import has_latents
from kibitz.errors import KibitzError
from kibitz.inference.commenter import Commenter
from kibitz.serve import schemas
from kibitz.serve.service import Served

_PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"model": schemas.Problem, "description": description}
    for status, description in {
        401: "The token is missing or wrong.",
        403: "The request comes from another site.",
        413: "The body is too large.",
        422: "The body is malformed, or asks what this model cannot do.",
        429: "The queue is full.",
    }.items()
}

router = APIRouter()


@router.get("/health")
async def health(service: Served) -> schemas.Health:
    """What the model can do. It needs no token."""
    writer, encoder = service.writer, service.pictures.encoder
    return schemas.Health(
        task=writer.task.name,
        writes=getattr(writer.model, "writes", True),
        sentiments=list(writer.sentiments),
        variety=has_latents(writer.model),
        frames=service.pictures.seen,
        picture_side=encoder.side if encoder else None,
        token=service.has_token,
    )


@router.post("/v1/comments", response_model=schemas.Comments, responses=_PROBLEMS)
async def comments(asked: schemas.CommentsRequest, service: Served) -> Any:
    """Comments for one moment of a video. Frames are one a second, and end with the moment's."""
    commenter, pictures = service.commenter, service.pictures
    written = await service.worker.write(
        lambda: commenter.prompt(
            asked.context,
            pictures.features(asked.frames),
            ages=asked.ages,
            n=asked.n,
            **service.options(asked),
        )
    )
    return {"comments": list(map(asdict, written))}


@router.post("/v1/replies", response_model=schemas.Replies, responses=_PROBLEMS)
async def replies(asked: schemas.RepliesRequest, service: Served) -> Any:
    """Replies to one post."""
    replier, pictures, words = service.replier, service.pictures, []

    def prompt() -> Any:
        words.extend(replier.words(asked.post))
        images = pictures.features(asked.images)
        return replier.prompt(asked.post, images, n=asked.n, **service.options(asked))

    written = await service.worker.write(prompt)
    return {"words": words, "replies": list(map(asdict, written))}


@router.post("/v1/rank", responses=_PROBLEMS)
async def rank(asked: schemas.RankRequest, service: Served) -> schemas.Scores:
    """How well each candidate fits a moment, or a post."""
    features = service.pictures.features

    def scores() -> list[float]:
        if isinstance(service.writer, Commenter):
            if asked.post or asked.images:
                raise KibitzError("this model comments on videos; send context and frames")
            frames = features(asked.frames)
            return service.writer.rank(asked.context, asked.candidates, frames, ages=asked.ages)
        if asked.post is None or asked.context or asked.ages or asked.frames:
            raise KibitzError("this model replies to posts; send post and any images, no context")
        return service.replier.rank(asked.post, asked.candidates, features(asked.images))

    return schemas.Scores(scores=await service.worker.call(scores))
