"""This module writes files and folders atomically, so that a failure leaves no partial output."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from kibitz.errors import InputError


@contextmanager
def _staging(target: Path) -> Iterator[Path]:
    """Yield a temporary folder on the target's file system, where a rename is atomic."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent, prefix=".kibitz-partial-") as scratch:
        yield Path(scratch)


@contextmanager
def atomic_file(target: Path) -> Iterator[Path]:
    """Yield a path to write to. It replaces `target` if the block raises no error."""
    if target.is_dir():
        raise InputError(target, "is a folder; name a file to write")
    target = target.resolve()
    with _staging(target) as scratch:
        yield scratch / target.name
        (scratch / target.name).replace(target)


@contextmanager
def atomic_folder(target: Path, is_ours: Callable[[Path], bool]) -> Iterator[Path]:
    """Yield a folder to fill. It replaces `target` if the block raises no error.

    An existing `target` must be empty, or `is_ours` must recognise it as an earlier output.
    """
    if target.exists() and not (target.is_dir() and (is_ours(target) or not any(target.iterdir()))):
        raise InputError(target, "holds other files, which would be lost; name a new folder")
    target = target.resolve()
    with _staging(target) as scratch:
        (scratch / "new").mkdir()
        yield scratch / "new"
        try:
            if target.exists():
                target.rename(scratch / "old")
            (scratch / "new").rename(target)
        finally:
            if (scratch / "old").exists() and not target.exists():
                (scratch / "old").rename(target)
