"""A comment's text as one line that every format can hold."""

import re

# A terminal's colour codes, control characters but for tabs and line breaks, surrogates, the
# byte-order mark, and the two non-characters that XML forbids. Joiners and variation selectors
# stay: emoji are built of them.
_NOT_TEXT = re.compile(
    r"\x1b\[[0-9;]{0,30}m|[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufeff\ufffe\uffff]"
)


def clean_text(text: str) -> str:
    """Drop control characters and turn each run of whitespace into one space."""
    return " ".join(_NOT_TEXT.sub("", text).split())
