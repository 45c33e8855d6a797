"""This module parses and formats times in a video. A bad time raises ValueError."""

import re
import reprlib
import unicodedata
from contextlib import suppress

from kibitz.formats.odd_entries import AMBIGUOUS_TIME, BAD_TIME, IMPOSSIBLE_TIME, OddEntry

MAX_SECONDS = 7 * 24 * 3600  # above any live recording, far below any Unix time
UNITS_PER_SECOND = {"s": 1, "ds": 10, "cs": 100, "ms": 1000}

# Some writers round 59.999 seconds to 60.00, and do not carry the minute.
_CLOCK = re.compile(r"(?:(\d{1,4}):(?=[0-5]?\d:))?(\d{1,5}):([0-5]?\d(?:[.,]\d+)?|60[.,]0+)")
_SECONDS = re.compile(r"([-+]?(?:\d+(?:[.,]\d*)?|\.\d+)(?:e[-+]?\d+)?) ?(?:s|秒)?")
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_GROUPED = re.compile(r"[1-9]\d{0,2}[, ]\d{3}\.\d+")
DECIMAL_COMMA = re.compile(rf"(?!{_THOUSANDS.pattern}$)\d+,\d+")  # 83,5 but not 1,234
_MAX_TIME_LENGTH = 64


def is_possible_time(seconds: float) -> bool:
    """Return whether the time is between 0 and `MAX_SECONDS`. NaN is not."""
    return 0 <= seconds <= MAX_SECONDS


def parse_time(value: object) -> float:
    """Return the seconds in 83.5 or "00:01:23,500", and refuse an impossible time."""
    return check_time(parse_seconds(value), value, "s")


def parse_end(value: object, start: float, unit: str | None = None) -> float | None:
    """Return when a subtitle ends, or None if that is not a time after its start."""
    with suppress(ValueError):
        return end if start < (end := parse_seconds(value, unit)) <= MAX_SECONDS else None
    return None


def parse_seconds(value: object, unit: str | None = None) -> float:
    """Return the seconds, however many. `unit` is that of a plain number."""
    number = _parse_text(value) if isinstance(value, str) else value
    if isinstance(number, bool) or not isinstance(number, int | float):
        shown = "a missing value" if value is None else reprlib.repr(value)
        raise OddEntry(BAD_TIME, f"{shown} is not a time; write 83.5, 1:23.5 or 00:01:23,500")
    is_clock = isinstance(value, str) and ":" in unicodedata.normalize("NFKC", value)
    # By way of a string, a huge integer becomes infinity and does not overflow.
    return float(str(number)) / UNITS_PER_SECOND["s" if is_clock else unit or "s"]


def check_time(seconds: float, written: object, unit: str | None) -> float:
    if not is_possible_time(seconds):
        problem = f"the time {reprlib.repr(written)} is not between 0 and {MAX_SECONDS:,} seconds"
        advice = "" if unit else "; if the times are not seconds, give --time-unit"
        may_be_ms = not unit and is_possible_time(seconds / 1000)
        raise OddEntry(IMPOSSIBLE_TIME, problem + advice, seconds if may_be_ms else 0)
    return seconds


def format_time(seconds: float, decimals: int) -> str:
    """Format seconds as h:mm:ss with a fraction: 83.5 with two decimals is 0:01:23.50."""
    whole, fraction = divmod(round(seconds * 10**decimals), 10**decimals)
    return f"{whole // 3600}:{whole // 60 % 60:02}:{whole % 60:02}.{fraction:0{decimals}}"


def _parse_text(text: str) -> float | None:
    if len(text := text.strip()) > _MAX_TIME_LENGTH:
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
            ways = f"{number.replace(',', '.')} or {number.replace(',', '')}"
            raise OddEntry(AMBIGUOUS_TIME, f"the time {text!r} can be read two ways; write {ways}")
        return float(number.replace(",", "."))
    return None
