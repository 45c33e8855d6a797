"""This module builds the error for a file whose content is not in the format that its name says."""

import re
from pathlib import Path

from kibitz.errors import InputError
from kibitz.formats.comment import clean_text

_HINT_BY_START = {
    r'[{\[] ?["{]': "JSON, perhaps a server's error",
    r"<(!doctype )?html": "a web page, perhaps a server's error",
    r"<[?!a-z]": "other XML",
}


def wrong_format_error(path: Path, text: str, expected: str) -> InputError:
    start = clean_text(text.lstrip()[:120])
    if not start:
        return InputError(path, "is empty")
    for pattern, kind in _HINT_BY_START.items():
        if re.match(pattern, start, re.IGNORECASE):
            return InputError(path, f"is not {expected} but {kind}: {start}")
    return InputError(path, f"is not {expected}; it starts: {start}")
