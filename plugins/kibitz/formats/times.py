"""This module parses and formats times in a video. A bad time raises ValueError."""

import re
import reprlib
import unicodedata
from collections.abc import Iterable

MAX_SECONDS = 7 * 24 * 3600  # above any live recording, far below any Unix time

_CLOCK = re.compile(r"(?:(\d{1,4}):(?=[0-5]?\d:))?(\d{1,5}):([0-5]?\d(?:[.,]\d+)?)")
_SECONDS = re.compile(r"([-+]?(?:\d+(?:[.,]\d*)?|\.\d+)(?:e[-+]?\d+)?) ?(?:s|秒)?")
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_GROUPED = re.compile(r"[1-9]\d{0,2}[, ]\d{3}\.\d+")
_DECIMAL_COMMA = re.compile(r"\d+,\d+")
_MAX_TIME_LENGTH = 64


def is_possible_time(seconds: float) -> bool:
    """Return whether the time is between 0 and `MAX_SECONDS`. NaN is not."""
    return 0 <= seconds <= MAX_SECONDS


def parse_time(value: object, per_second: int = 1) -> float:
    """Return the seconds in 83.5 or "00:01:23,500". A bare number is divided by `per_second`."""
    if value is None:
        raise ValueError("the time is null; give one, or remove the row")
    seconds = _parse_seconds(value) if isinstance(value, str) else value
    if isinstance(seconds, bool) or not isinstance(seconds, int | float):
        raise ValueError(f"{reprlib.repr(value)} is not a time; write 83.5, 1:23.5 or 00:01:23,500")
    unit = 1 if isinstance(value, str) and ":" in value else per_second
    if not 0 <= seconds <= MAX_SECONDS * unit:
        raise ValueError(
            f"the time {reprlib.repr(value)} is not between 0 and {MAX_SECONDS:,}; "
            "give seconds from the video's start, not milliseconds or a date"
        )
    return seconds / unit


def has_decimal_commas(texts: Iterable[str]) -> bool:
    """Return whether a column has a time such as 83,5, which shows that its 1,234 means 1.234."""
    return any(
        _DECIMAL_COMMA.fullmatch(each) and not _THOUSANDS.fullmatch(each)
        for each in map(str.strip, texts)
    )


def format_time(seconds: float, decimals: int) -> str:
    """Format seconds as h:mm:ss with a fraction: 83.5 with two decimals is 0:01:23.50."""
    whole, fraction = divmod(round(seconds * 10**decimals), 10**decimals)
    return f"{whole // 3600}:{whole // 60 % 60:02}:{whole % 60:02}.{fraction:0{decimals}}"


def _parse_seconds(text: str) -> float | None:
    text = text.strip()
    if len(text) > _MAX_TIME_LENGTH:
        return None
    text = unicodedata.normalize("NFKC", text).lower()  # full-width digits and colons
    if parts := _CLOCK.fullmatch(text):
        hours, minutes, seconds = parts.groups("0")
        whole, _, fraction = seconds.replace(",", ".").partition(".")
        # Parse one decimal number, because in floating point 60 + 8.107 may differ from 68.107.
        return float(f"{int(hours) * 3600 + int(minutes) * 60 + int(whole)}.{fraction}")
    if _GROUPED.fullmatch(text):
        return float(re.sub("[, ]", "", text))
    if plain := _SECONDS.fullmatch(text):
        number = plain[1]
        if _THOUSANDS.fullmatch(number):
            raise ValueError(
                f"the time {text!r} can be read two ways; "
                f"write {number.replace(',', '.')} or {number.replace(',', '')}"
            )
        return float(number.replace(",", "."))
    return None
