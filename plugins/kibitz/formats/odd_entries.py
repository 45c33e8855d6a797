"""This module skips and counts a file's odd entries, and refuses a file that is mostly odd."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kibitz.errors import InputError

logger = logging.getLogger(__name__)

# These are reasons to skip an entry, and keys of a file's `skipped`.
AMBIGUOUS_TIME, BAD_TIME, IMPOSSIBLE_TIME = "ambiguous time", "unreadable time", "impossible time"
CUT_OFF, MALFORMED, MISSING_FIELD = "cut off", "malformed", "missing field"

_OUTLIER_RATIO = 50  # a time that is so many times later than all the others is only a slip


class MissingColumn(InputError):
    """This error says that a file has no column of times, or no column of texts."""


class OddEntry(ValueError):
    """This error gives the reason for skipping an entry. A plain ValueError means `MALFORMED`."""

    def __init__(self, reason: str, problem: str, late_time: float = 0) -> None:
        super().__init__(problem)
        self.reason, self.late_time = reason, late_time  # a time past the limit, which may be in ms


class OddEntries:
    """OddEntries collects the errors of one file's entries, so that reading can go on."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._first: dict[str, tuple[OddEntry, int | None, str]] = {}  # by reason
        self._late_times: list[float] = []

    @contextmanager
    def skipping(self, line: int | None, place: str = "") -> Iterator[None]:
        """Count the entry as odd if the block raises ValueError. `place` starts its message."""
        try:
            yield
        except ValueError as error:
            self.add(error, line, place)

    def add(self, error: ValueError, line: int | None, place: str = "") -> None:
        odd = error if isinstance(error, OddEntry) else OddEntry(MALFORMED, str(error))
        self.counts[odd.reason] += 1
        self._late_times += [odd.late_time] if odd.late_time > 0 else []
        self._first.setdefault(odd.reason, (odd, line, place))

    def error(self, path: Path, reason: str | None = None, ending: str = "") -> InputError:
        """Return the error of the first entry that has `reason`, by default the commonest one."""
        odd, line, place = self._first[reason or self.counts.most_common(1)[0][0]]
        kind = MissingColumn if odd.reason == MISSING_FIELD else InputError
        return kind(path, f"{place} {odd}{ending}".lstrip(), line)

    def judge(self, path: Path, kept: int, skipped: Counter[str], latest: float = 0) -> None:
        """Refuse the file, or warn and add to `skipped`. `latest` is the last time that is kept."""
        if not (odd := self.counts.total()):
            return
        # These two faults put the whole column in doubt, so to skip them would hide a wrong result.
        if self.counts[AMBIGUOUS_TIME] > 1:
            raise self.error(path, AMBIGUOUS_TIME)
        late = sorted(self._late_times)
        if late and (late[0] < _OUTLIER_RATIO * latest or len(late) > max(1, kept / 100)):
            raise self.error(path, IMPOSSIBLE_TIME)
        total = odd + kept + skipped.total()
        share = f" ({odd:,} of {total:,} entries cannot be read)" if total > 1 else ""
        if 2 * odd > total:
            raise self.error(path, ending=share)
        logger.warning(f"skipped {self.error(path)}{share}")
        skipped.update(self.counts)


def describe_skipped(skipped: Counter[str]) -> str:
    return ", ".join(f"{number:,} {reason}" for reason, number in skipped.most_common())
