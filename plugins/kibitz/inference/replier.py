"""A model of replies to posts."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kibitz.corpus.examples import Example
from kibitz.decoding.generator import Generator
from kibitz.decoding.mmi import MMIReranker
from kibitz.errors import KibitzError
from kibitz.formats import clean_text
from kibitz.formats.posts import MAX_POST_LENGTH
from kibitz.inference.retrieval import CommentSearch
from kibitz.inference.writer import Options, Suggestion, Writer
from kibitz.models.latent_model import LatentModel

_POSTS_AT_ONCE = 32


class Replier(Writer):
    def reply(self, post: str, n: int = 5, **options: Any) -> list[Suggestion]:
        """Replies to one post; `options` are those of `reply_all`."""
        return self.reply_all([post], n, **options)[0]

    def reply_all(
        self,
        posts: Sequence[str],
        n: int = 5,
        *,
        mmi_model: str | Path | None = None,
        search: str | Path | CommentSearch | None = None,
        **options: Any,
    ) -> list[list[Suggestion]]:
        """Replies to each post; `options` are the fields of `Options`.

        `mmi_model` is a reverse model that reranks the beam. With `search`, a prepared folder,
        each reply is only a query, and the nearest real training comment comes in its place.
        """
        if isinstance(posts, str):
            raise KibitzError("reply_all takes a list of posts; for one post, call reply")
        for post in posts:
            if not clean_text(post) or len(post) > MAX_POST_LENGTH:
                raise KibitzError(f"a post must have from 1 to {MAX_POST_LENGTH:,} characters")
        chosen = Options(n=n, **options)
        generator = (
            self._reranker(chosen, Path(mmi_model)) if mmi_model else self._generator(chosen)
        )
        if isinstance(search, str | Path):
            search = CommentSearch(Path(search))

        replies: list[list[Suggestion]] = []
        for start in range(0, len(posts), _POSTS_AT_ONCE):
            some = posts[start : start + _POSTS_AT_ONCE]
            replies += self._write(generator, [Example(self.task.context(post)) for post in some])
        return [search.replace(each) for each in replies] if search else replies

    def words(self, post: str) -> list[str]:
        """The post's tokens as the model reads them: those that a reply's `attention` weighs."""
        tokenizer = self.task.profile.vocabulary.tokenizer
        tokens = tokenizer.encode(clean_text(post))[: self.task.cfg.max_context_tokens]
        return [tokenizer.surface(token).strip() for token in tokens]

    def _reranker(self, options: Options, reverse: Path) -> Generator:
        if isinstance(self.model, LatentModel):
            raise KibitzError("MMI reranks the beam of a model without latents, such as seq2seq")
        whole_beam = self._generator(replace(options, n=options.plain_beam()))
        return MMIReranker(whole_beam, self.task.reverse_model(reverse), options.n)
