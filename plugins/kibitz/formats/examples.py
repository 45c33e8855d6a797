"""This module reads comments that show a style: a comment file, or a text with one on each line."""

import io
import logging
from pathlib import Path

from kibitz.errors import InputError
from kibitz.formats.comment import clean_text
from kibitz.formats.registry import is_comment_file, read_comments
from kibitz.formats.textfile import read_text

logger = logging.getLogger(__name__)

MAX_EXAMPLES, MAX_EXAMPLE_LENGTH = 200, 200


def read_examples(path: Path) -> list[str]:
    """Return a file's different texts. Of too many, it takes an even sample."""
    if is_comment_file(path):
        (file := read_comments(path)).drop_generated()
        texts, skipped = [each.text for each in file.comments], file.skipped
        for reason, count in skipped.items():
            logger.warning("%s: skipped %d (%s)", path, count, reason)
    else:
        texts = list(filter(None, map(clean_text, io.StringIO(read_text(path), newline=None))))
    short = [text for text in texts if len(text) <= MAX_EXAMPLE_LENGTH]
    if not short:
        raise InputError(path, f"has no comment of 1 to {MAX_EXAMPLE_LENGTH} characters")
    if too_long := len(texts) - len(short):
        logger.warning("%s: skipped %d (over %d characters)", path, too_long, MAX_EXAMPLE_LENGTH)
    if len(different := list(dict.fromkeys(short))) <= MAX_EXAMPLES:
        return different
    logger.warning("%s: using %d of %d examples, evenly spread", path, MAX_EXAMPLES, len(different))
    return [different[at * len(different) // MAX_EXAMPLES] for at in range(MAX_EXAMPLES)]
