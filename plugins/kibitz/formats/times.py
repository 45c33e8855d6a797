"""Times in a video, as programs and people spell them. Bad ones raise ValueError."""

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
_LONGEST_SPELLING = 64


def is_possible_time(seconds: float) -> bool:
    """Whether a video can have this moment. It cannot have NaN."""
    return 0 <= seconds <= MAX_SECONDS


def parse_time(value: object, per_second: int = 1) -> float:
    """Seconds from 83.5, "83.5", "1:23.5" or "00:01:23,500". A bare number is in 1/`per_second`."""
    if value is None:
        raise ValueError("the time is null; give one, or remove the row")
    seconds = _spelled_seconds(value) if isinstance(value, str) else value
    if isinstance(seconds, bool) or not isinstance(seconds, int | float):
        raise ValueError(f"{reprlib.repr(value)} is not a time; write 83.5, 1:23.5 or 00:01:23,500")
    unit = 1 if isinstance(value, str) and ":" in value else per_second
    if not 0 <= seconds <= MAX_SECONDS * unit:
        raise ValueError(
            f"the time {reprlib.repr(value)} is not between 0 and {MAX_SECONDS:,}; "
            "give seconds from the video's start, not milliseconds or a date"
        )
    return seconds / unit


def has_decimal_commas(spellings: Iterable[str]) -> bool:
    """Whether a column shows, by one time such as 83,5, that its 1,234 is not a thousand."""
    return any(
        _DECIMAL_COMMA.fullmatch(each) and not _THOUSANDS.fullmatch(each)
        for each in map(str.strip, spellings)
    )


def clock(seconds: float, decimals: int) -> str:
    """83.5 to two decimals is 0:01:23.50."""
    whole, fraction = divmod(round(seconds * 10**decimals), 10**decimals)
    return f"{whole // 3600}:{whole // 60 % 60:02}:{whole % 60:02}.{fraction:0{decimals}}"


def _spelled_seconds(spelling: str) -> float | None:
    spelling = spelling.strip()
    if len(spelling) > _LONGEST_SPELLING:
        return None
    spelling = unicodedata.normalize("NFKC", spelling).lower()  # full-width digits and colons
    if parts := _CLOCK.fullmatch(spelling):
        hours, minutes, seconds = parts.groups("0")
        whole, _, fraction = seconds.replace(",", ".").partition(".")
        # Parsed as one decimal, since 60 + 8.107 need not be the float that 68.107 is.
        return float(f"{int(hours) * 3600 + int(minutes) * 60 + int(whole)}.{fraction}")
    if _GROUPED.fullmatch(spelling):
        return float(re.sub("[, ]", "", spelling))
    if plain := _SECONDS.fullmatch(spelling):
        number = plain[1]
        if _THOUSANDS.fullmatch(number):
            raise ValueError(
                f"the time {spelling!r} can be read two ways; "
                f"write {number.replace(',', '.')} or {number.replace(',', '')}"
            )
        return float(number.replace(",", "."))
    return None
