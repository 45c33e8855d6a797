"""This module declares the options of writing and of ranking, once.

The commands, the server and `evaluate` derive theirs from these classes, so it imports no torch.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

from kibitz.errors import KibitzError
from kibitz.formats import clean_text
from kibitz.formats.examples import MAX_EXAMPLE_LENGTH, MAX_EXAMPLES
from kibitz.moderation import Moderator
from kibitz.options import check_ranges, option

PLAIN_BEAM = 10  # the beam size of SARN's baselines Seq2Seq and MMI
MAX_LATENTS = 1000
MAX_TITLE_LENGTH = 200
STEERING = 3.0
PREDICTED, MIXED, ALL, REFERENCE = MODES = ("predicted", "mixed", "all", "reference")
WRITTEN, RETRIEVED, BOTH = SOURCES = ("written", "retrieved", "both")
SUM, MEAN, PMI, RERANKER = SCORINGS = ("sum", "mean", "pmi", "reranker")
_MAX_HYPOTHESES = 20_000  # for one input


@dataclass(frozen=True)
class Options:
    """Options control writing. They are the keyword arguments of every method that writes."""

    n: int = option(1, "comments for each input, and for each class under `all`", 1, MAX_LATENTS)
    sentiment: str | int = option(
        MIXED, "a class; predicted, the likeliest; mixed, drawn from the prediction; or all"
    )
    seed: int | None = option(None, "makes the result repeatable", -(2**63), 2**64)
    source: str | None = option(
        None, "written, retrieved (real comments of training) or both, the default with an index"
    )
    oversample: int = option(4, "draw so many times n, and keep the best set; 1 keeps all", 1, 20)
    latent_temperature: float = option(1.0, "below 1 is safer, and above 1 more varied", 0, 100)
    steering: float = option(STEERING, "how hard a model that can steers to the sentiment", 0, 20)
    hold_latent: str | None = option(None, "SARN's level to keep fixed: discourse or word")
    beam: int | None = option(None, "1 under each latent, and 10 for a model with none", 1, 100)
    top_p: float | None = option(None, "sample each word from this nucleus", 0.001, 1)
    no_repeat_ngram: int = option(2, "no run of so many tokens comes twice; 0 allows any", 0, 100)
    block_words: Collection[str] = option(
        (), "words and phrases to keep out; in a file, one a line"
    )
    allow: Collection[str] = option((), "what moderation lets through: offensive, personal or both")
    mmi_model: Path | None = option(None, "for posts: rerank the beam with this --reverse model")
    search: Path | None = option(None, "for posts: answer with this folder's nearest real comments")
    title: str | None = option(None, "what the video is, or where the posts are")
    examples: Sequence[str] = option(
        (), "comments in the wanted style; in a file, one a line, or any comment file"
    )
    max_words: int | None = option(
        None, "the most words in a comment; two Chinese or Japanese characters count as one", 1, 200
    )

    def __post_init__(self) -> None:
        check_ranges(self)
        if self.n * self.oversample * (self.beam or 1) > _MAX_HYPOTHESES:
            raise KibitzError(f"-n times --oversample times --beam is at most {_MAX_HYPOTHESES:,}")
        _check_choice("--source", self.source, (None, *SOURCES))
        if (self.search or self.mmi_model) and self.source not in (None, WRITTEN):
            raise KibitzError("--search and --mmi-model need --source written")
        if isinstance(self.block_words, str):
            raise KibitzError("block_words is a list of words, not one string")
        # Options are hashed, to find those that can share a batch.
        object.__setattr__(self, "block_words", tuple(self.block_words))
        object.__setattr__(self, "allow", Moderator(self.allow).allow)
        object.__setattr__(self, "title", _clean_title(self.title))
        object.__setattr__(self, "examples", _clean_examples(self.examples))

    @cached_property
    def unseeded(self) -> "Options":
        """Return what the prompts of one batch must agree in."""
        return replace(self, seed=None)

    @property
    def mode(self) -> str:
        """Return the sentiment in the spelling of `MODES`."""
        return str(self.sentiment).strip().lower()


@dataclass(frozen=True)
class Pace:
    """A Pace says when a track writes, and how much. By default, the model predicts how much."""

    every: int = option(2, "seconds between moments", 1, 3600)
    density: float | None = option(None, "comments a minute", 0.001, 6000)
    n: int | None = option(None, "exactly so many comments at each moment", 1, MAX_LATENTS)

    def __post_init__(self) -> None:
        check_ranges(self)
        if self.density and self.n:
            raise KibitzError("--density and -n both say how many comments to write; give one")


@dataclass(frozen=True)
class Ranking:
    """A Ranking says how candidates are scored. Its fields are the keyword arguments of `rank`."""

    scoring: str | None = option(
        None, "sum, mean, pmi or reranker; by default reranker, else pmi, else mean"
    )
    length_exponent: float = option(0.5, "pmi is divided by this power of the length", 0, 1)
    rank_sentiment: str = option(PREDICTED, "predicted, mixed (summed out), or reference")
    rank_latents: int = option(0, "latent samples; 0 uses the prior's mean", 0, MAX_LATENTS)
    seed: int = option(1, "the seed for drawing those latents")

    def __post_init__(self) -> None:
        check_ranges(self)
        _check_choice("--scoring", self.scoring, (None, *SCORINGS))
        _check_choice("--rank-sentiment", self.rank_sentiment, (PREDICTED, MIXED, REFERENCE))


@dataclass(frozen=True)
class Connection:
    """A Connection says how to reach the server of an `openai:` model."""

    base_url: str | None = option(
        None, "for openai:NAME, its server's address, such as http://localhost:11434/v1"
    )
    timeout: float = option(120.0, "seconds to wait for each of that server's answers", 0.01, 3600)
    pictures: bool = option(True, "send that server a video's frames or a post's images")

    def __post_init__(self) -> None:
        check_ranges(self)
        # The message leaves the address out, since it may hold a password.
        if self.base_url is not None and not _is_plain_address(self.base_url):
            raise KibitzError(
                "--base-url is an http or https address with no password and no query, such as "
                "http://localhost:11434/v1; a key goes in KIBITZ_API_KEY"
            )


def _is_plain_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        is_whole = parts.scheme in ("http", "https") and parts.port != 0
        is_whole &= bool((parts.hostname or "").encode("idna"))
    except ValueError:
        return False
    return is_whole and url.isprintable() and not ("@" in parts.netloc or set(url) & set("?# "))


def _clean_title(title: str | None) -> str | None:
    if title is not None and not (isinstance(title, str) and len(title) <= MAX_TITLE_LENGTH):
        raise KibitzError(f"a title is a text of at most {MAX_TITLE_LENGTH} characters")
    return clean_text(title or "") or None


def _clean_examples(examples: Sequence[str] | None) -> tuple[str, ...]:
    if isinstance(examples, str | Path):
        raise KibitzError("examples is a list of texts, not one string or a file")
    if len(texts := tuple(examples or ())) > MAX_EXAMPLES:
        raise KibitzError(f"give at most {MAX_EXAMPLES} examples, not {len(texts):,}")
    if not all(isinstance(text, str) and len(text) <= MAX_EXAMPLE_LENGTH for text in texts):
        raise KibitzError(f"an example is a text of at most {MAX_EXAMPLE_LENGTH} characters")
    return tuple(dict.fromkeys(filter(None, map(clean_text, texts))))


def _check_choice(flag: str, value: str | None, choices: Collection[str | None]) -> None:
    if value not in choices:
        raise KibitzError(f"{flag} is one of {', '.join(filter(None, choices))}, not {value!r}")
