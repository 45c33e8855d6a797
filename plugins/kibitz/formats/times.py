"""Times in a video, as programs and people spell them. Bad ones raise ValueError."""

import re
import reprlib
import unicodedata

MAX_SECONDS = 7 * 24 * 3600  # above any live recording, far below any Unix time

_CLOCK = re.compile(r"(?:(\d{1,4}):(?=[0-5]?\d:))?(\d{1,5}):([0-5]?\d(?:[.,]\d+)?)")
_SECONDS = re.compile(r"([-+]?(?:\d+(?:[.,]\d*)?|\.\d+)(?:e[-+]?\d+)?) ?(?:s|秒)?")
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_LONGEST_SPELLING = 64


def is_possible_time(seconds: float) -> bool:
    """Whether a video can have this moment. It cannot have NaN."""
    return 0 <= seconds <= MAX_SECONDS


def parse_time(value: object) -> float:
    """Seconds from 83.5, "83.5", "1:23.5" or "00:01:23,500"."""
    if value is None:
        raise ValueError("the time is null; give one, or remove the row")
    seconds = _spelled_seconds(value) if isinstance(value, str) else value
    if isinstance(seconds, bool) or not isinstance(seconds, int | float):
        raise ValueError(f"{reprlib.repr(value)} is not a time; write 83.5, 1:23.5 or 00:01:23,500")
    if not is_possible_time(seconds):
        raise ValueError(
            f"the time {reprlib.repr(value)} is not between 0 and {MAX_SECONDS:,}; "
            "give seconds from the video's start, not milliseconds or a date"
        )
    return float(seconds)


def _spelled_seconds(spelling: str) -> float | None:
    spelling = spelling.strip()
    if len(spelling) > _LONGEST_SPELLING:
        return None
    spelling = unicodedata.normalize("NFKC", spelling).lower()  # full-width digits and colons
    if clock := _CLOCK.fullmatch(spelling):
        hours, minutes, seconds = clock.groups("0")
        whole, _, fraction = seconds.replace(",", ".").partition(".")
        # Parsed as one decimal, since 60 + 8.107 need not be the float that 68.107 is.
        return float(f"{int(hours) * 3600 + int(minutes) * 60 + int(whole)}.{fraction}")
    if plain := _SECONDS.fullmatch(spelling):
        number = plain[1]
        if _THOUSANDS.fullmatch(number):
            raise ValueError(
                f"the time {spelling!r} can be read two ways; "
                f"write {number.replace(',', '.')} or {number.replace(',', '')}"
            )
        return float(number.replace(",", "."))
    return None
