"""This module collects the input files that cannot be read, so that one run names them all."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kibitz.corpus.summary import Summary
from kibitz.errors import InputError


class UnreadableFiles:
    """This class notes each unreadable file. With `skip`, preparing goes on without them."""

    def __init__(self, source: Path, skip: bool) -> None:
        self._source, self._skip = source, skip
        self._errors: dict[Path, InputError] = {}
        self._kinds: dict[Path, str] = {}

    def __contains__(self, path: Path) -> bool:
        return path in self._errors

    @property
    def will_refuse(self) -> bool:
        """Return whether the run is sure to fail, so that the other files need only be checked."""
        return bool(self._errors) and not self._skip

    @contextmanager
    def noting(self, path: Path, kind: str) -> Iterator[None]:
        """Run a block that reads `path`. If it cannot, note why, and go on after the block."""
        try:
            yield
        except InputError as error:
            self._errors[path], self._kinds[path] = error, kind
        except OSError as error:
            if str(error.filename) != str(path):
                raise
            self._errors[path] = InputError(path, f"cannot be read ({error.strerror})")
            self._kinds[path] = kind

    def counts(self) -> Counter[str]:
        """Count the files by kind, for the summary's line of what was skipped."""
        return Counter(f"unreadable {kind}" for kind in self._kinds.values())

    def refuse(self) -> None:
        """Raise one error that names every unreadable file, unless they are to be skipped."""
        if not self.will_refuse:
            return
        first, *others = self._errors.values()
        if not others:
            problem = f"{first.problem} (--skip-unreadable goes on without this file)"
            raise InputError(first.path, problem, first.line) from first
        problem = f"{len(self._errors):,} files cannot be read; mend them, or go on without them "
        raise InputError(self._source, f"{problem}with --skip-unreadable:{self._listing()}")

    @contextmanager
    def named_on_failure(self) -> Iterator[None]:
        """Add the unreadable files to any other error in the block, as they may be its cause."""
        try:
            yield
        except InputError as error:
            if not self._errors:
                raise
            problem = f"{error.problem}. These files cannot be read:{self._listing()}"
            raise InputError(error.path, problem, error.line) from error

    def warn(self, summary: Summary) -> None:
        summary.warnings += [f"skipped {error}" for error in self._errors.values()]

    def _listing(self) -> str:
        return "".join(f"\n  {error}" for error in self._errors.values())
