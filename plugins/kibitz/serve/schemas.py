"""This module defines the server's requests, its responses, and a live stream's messages."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from kibitz.decoding.options import MAX_TITLE_LENGTH, Options
from kibitz.errors import ServerError
from kibitz.formats.comment import MAX_COMMENT_LENGTH
from kibitz.formats.examples import MAX_EXAMPLE_LENGTH, MAX_EXAMPLES
from kibitz.formats.posts import MAX_POST_LENGTH
from kibitz.formats.times import MAX_SECONDS
from kibitz.pipeline import Candidate
from kibitz.serve import limits
from kibitz.serve.worker import BusyError

_PROBLEMS = {  # by pydantic's names for them
    "string_too_long": "is too long: it may have at most {max_length:,} characters",
    "too_long": "has too many entries: it may have at most {max_length:,}",
    "less_than_equal": "must be at most {le:,}",
    "greater_than_equal": "must be at least {ge:,}",
    "greater_than": "must be more than {gt:,}",
    "missing": "is missing",
    "extra_forbidden": "is not a known field",
    "json_invalid": "is not valid JSON",
    "union_tag_invalid": "must have one of these types: {expected_tags}",
    "union_tag_not_found": "has no type",
}
# The place of an error starts with the part of the request, and may name the member of a union.
_UNION_MEMBER = re.compile(r"str|int|constrained-\w+|list\[.*")

Text = Annotated[str, Field(max_length=MAX_COMMENT_LENGTH)]
Post = Annotated[str, Field(max_length=MAX_POST_LENGTH)]
Seconds = Annotated[float, Field(ge=0, le=MAX_SECONDS)]
Frame = Annotated[
    str | list[Annotated[float, Field(ge=-65504, le=65504)]],  # features are in half precision
    Field(description="A JPEG, PNG or WebP picture in base64, or its features."),
]
Frames = Annotated[list[Frame] | None, Field(max_length=limits.MAX_FRAMES)]


class StrictModel(BaseModel):
    """A StrictModel refuses unknown fields, and values of the wrong type."""

    model_config = ConfigDict(strict=True, extra="forbid")


def _option(name: str, **changes: Any) -> Any:
    """Return a field with the default, the range and the help of one of the `Options`."""
    [declared] = (each for each in fields(Options) if each.name == name)
    low, high = declared.metadata["range"]
    limits = {"ge": low, "le": high} | changes
    return Field(declared.default, description=declared.metadata["help"], **limits)


class Style(StrictModel):
    """A Style holds the options of writing that a client may set."""

    sentiment: Annotated[str, Field(max_length=40)] | int | None = _option("sentiment")
    variety: float = _option("latent_temperature", le=10)
    steering: float = _option("steering")
    seed: int | None = _option("seed", le=2**63 - 1)
    source: Literal["written", "retrieved", "both"] | None = _option("source")
    title: str | None = _option("title", max_length=MAX_TITLE_LENGTH)
    examples: list[Annotated[str, Field(max_length=MAX_EXAMPLE_LENGTH)]] = Field(
        [], max_length=MAX_EXAMPLES, description="Comments in the wanted style."
    )
    max_words: int | None = _option("max_words")

    def options(self) -> dict[str, Any]:
        """Return the style as keyword arguments of `Options`."""
        given = self.model_dump(include=set(Style.model_fields), exclude_none=True)
        return {"latent_temperature": given.pop("variety"), **given}


class Moment(StrictModel):
    """A Moment is a point in a video, given by the comments, speech and frames before it."""

    context: list[Text] = Field([], max_length=limits.MAX_CONTEXT, description="Oldest first.")
    ages: list[Seconds] | None = Field(None, description="Seconds since each of the context.")
    speech: list[Text] = Field(
        [], max_length=limits.MAX_LINES, description="The lines that have begun, oldest first."
    )
    speech_ages: list[Seconds] | None = Field(None, description="Seconds since each line began.")
    frames: Frames = None


class CommentsRequest(Style, Moment):
    """This request asks for `n` comments on a moment of a video."""

    n: int = Field(5, ge=1, le=limits.MAX_N)


class RepliesRequest(Style):
    """This request asks for `n` replies to a post."""

    post: Post = ""
    images: Frames = None
    n: int = Field(5, ge=1, le=limits.MAX_N)


class RankRequest(Moment):
    """This request asks for scores. Send a video model a moment, and a reply model a `post`."""

    post: Post = ""
    images: Frames = None
    candidates: list[Text] = Field(max_length=limits.MAX_CANDIDATES)


class Generated(BaseModel):
    """This is one comment that the model wrote, or retrieved."""

    text: str
    sentiment: str | None = Field(description="The class that the model was asked for.")
    score: float = Field(description="The reranker's log-odds, or the mean log-probability.")
    generated: Literal[True] = Field(description="A program made it, or chose it.")
    retrieved: bool = Field(description="Whether a person wrote it, in the training data.")


class GeneratedReply(Generated):
    """This is one reply that the model wrote, with its attention over the post."""

    attention: list[float] | None = Field(description="A weight for each of `words`.")


class Warned(BaseModel):
    """This response says what was not read, or not shown. An empty field is left out."""

    warnings: list[str] = Field([], description="Sentences to show to the user.")
    refused: dict[str, int] = Field({}, description="How many candidates each reason kept out.")


class Comments(Warned):
    """This response holds the comments for one moment."""

    comments: list[Generated]


class Replies(Warned):
    """This response holds the replies to one post."""

    words: list[str] = Field(description="The post, as the model read it.")
    replies: list[GeneratedReply]


class Scores(Warned):
    """This response holds the candidates' scores, in the order of the request."""

    scores: list[float] = Field(description="One for each candidate; higher fits better.")


class Health(BaseModel):
    """This response says what the served model can do."""

    status: Literal["ok"] = "ok"
    task: str
    writes: bool = Field(description="False for a model that only ranks.")
    sentiments: list[str] = Field(description="The classes that can be asked for.")
    variety: bool = Field(description="Whether `variety` changes what the model writes.")
    retrieves: bool = Field(description="Whether it has an index of real comments.")
    reads_speech: bool = Field(description="Whether it was trained on what is said.")
    reads_title: bool = Field(description="Whether it can use a `title`.")
    reads_examples: bool = Field(description="Whether it can follow `examples`.")
    frames: int = Field(description="How many frames or images the model sees.")
    picture_side: int | None = Field(description="A long enough short side; null: none read.")
    picture_warning: str | None = Field(description="Why it does not see a video; null: it does.")
    token: bool = Field(description="Whether the other routes need a token.")


class Problem(BaseModel):
    """This response says why a request failed."""

    detail: str


class LiveSettings(Style):
    """This message replaces all the settings of a live stream."""

    type: Literal["settings"]
    every: int = Field(2, ge=1, le=limits.MAX_EVERY)
    density: float | None = Field(None, gt=0, le=limits.MAX_DENSITY)


class LiveComment(StrictModel):
    """This message adds a viewer's comment to a live stream."""

    type: Literal["comment"]
    time: Seconds
    text: Text


class LiveSpeech(StrictModel):
    """This message adds a line that is said in a live stream. It begins at `time`."""

    type: Literal["speech"]
    time: Seconds
    text: Text
    end: float | None = Field(None, ge=0)


class LiveFrame(StrictModel):
    """This message gives the latest frame of a live stream."""

    type: Literal["frame"]
    frame: Frame


class Tick(StrictModel):
    """This message asks for the comments of the next `every` seconds."""

    type: Literal["tick"]
    time: Seconds


Message = Annotated[
    LiveSettings | LiveComment | LiveSpeech | LiveFrame | Tick, Field(discriminator="type")
]


def marked(candidate: Candidate) -> dict[str, Any]:
    """Return a candidate's fields. A client that knows only `generated` still marks them all."""
    return candidate.as_json() | {"generated": True}


def status_of(error: Exception) -> int:
    """Return the HTTP status of a request that raised this error."""
    return 429 if isinstance(error, BusyError) else 502 if isinstance(error, ServerError) else 422


def describe(errors: Sequence[Mapping[str, Any]]) -> str:
    """Put pydantic's errors on one line. The input is left out: it may be huge, or not JSON."""
    problems: dict[str, str] = {}
    for error in errors[:6]:
        if isinstance(error.get("input"), bytes):
            return "send JSON, with the header Content-Type: application/json"
        limits = {name: _plain(value) for name, value in error.get("ctx", {}).items()}
        problem = error["msg"][:200].replace("Input should be", "must be")
        if error["type"] in _PROBLEMS:
            problem = _PROBLEMS[error["type"]].format(**limits)
        problems.setdefault(_place(error), problem)
    return "; ".join(f"{place} {problem}" for place, problem in list(problems.items())[:3])


def _plain(limit: Any) -> Any:
    return int(limit) if isinstance(limit, float) and limit.is_integer() else limit


def _place(error: Mapping[str, Any]) -> str:
    """Name the field of an error, as in `entry 3 of examples`."""
    steps = [] if error["type"] == "json_invalid" else list(error["loc"])
    is_unknown = error["type"] == "extra_forbidden"
    names = [
        f"entry {step + 1}" if isinstance(step, int) else step[:40]
        for at, step in enumerate(steps)
        if at and (isinstance(step, int) or is_unknown or not _UNION_MEMBER.fullmatch(step))
    ]
    return " of ".join(reversed(names)) or "the message"
