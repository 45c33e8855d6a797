"""The served model, with what every route needs beside it."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends
from starlette.requests import HTTPConnection

from kibitz.errors import KibitzError
from kibitz.inference.commenter import Commenter
from kibitz.inference.replier import Replier
from kibitz.inference.writer import Writer
from kibitz.serve.pictures import Pictures
from kibitz.serve.schemas import Style
from kibitz.serve.worker import Worker


@dataclass(frozen=True)
class Service:
    writer: Writer
    worker: Worker
    pictures: Pictures
    block_words: Collection[str]
    has_token: bool

    @property
    def commenter(self) -> Commenter:
        if not isinstance(self.writer, Commenter):
            raise KibitzError("this model replies to posts; use POST /v1/replies")
        return self.writer

    @property
    def replier(self) -> Replier:
        if not isinstance(self.writer, Replier):
            raise KibitzError("this model comments on videos; use POST /v1/comments")
        return self.writer

    def options(self, style: Style) -> dict[str, Any]:
        return style.options() | {"block_words": self.block_words}


async def _service(connection: HTTPConnection) -> Service:
    return connection.app.state.service


Served = Annotated[Service, Depends(_service)]
