"""`kibitz moderate` shows which texts the moderation refuses, and why."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from kibitz.cli.label import TEXTS_AT_ONCE, print_row, read_texts

logger = logging.getLogger(__name__)


def moderate(
    file: Annotated[
        Path | None, Argument(help="A text a line. Without it, or with -, standard input.")
    ] = None,
    allow: Annotated[
        str, Option(metavar="offensive,personal", help="Categories that are not refused.")
    ] = "",
) -> None:
    """Say of each text whether it may be shown, and give the reasons if it may not."""
    from kibitz.moderation import Moderator

    moderator = Moderator(allow)
    texts, refused = read_texts(file, "moderate"), 0
    for start in range(0, len(texts), TEXTS_AT_ONCE):
        for verdict in moderator.check(texts[start : start + TEXTS_AT_ONCE]):
            reasons = list(map(str, verdict.reasons))
            print_row({"text": verdict.text, "allowed": verdict.allowed, "reasons": reasons})
            refused += not verdict.allowed
    logger.info("Texts refused: %d of %d", refused, len(texts))
