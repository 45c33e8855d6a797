"""Outputs that appear whole or not at all."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from kibitz.errors import InputError


@contextmanager
def _staging(target: Path) -> Iterator[Path]:
    """A scratch folder on the target's file system, where a rename is atomic."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent, prefix=".kibitz-partial-") as scratch:
        yield Path(scratch)


@contextmanager
def whole_file(target: Path) -> Iterator[Path]:
    """Yield a path to write, which replaces `target` if the block ends well."""
    if target.is_dir():
        raise InputError(target, "is a folder; name a file to write")
    target = target.resolve()
    with _staging(target) as scratch:
        yield scratch / target.name
        (scratch / target.name).replace(target)


@contextmanager
def whole_folder(target: Path, is_ours: Callable[[Path], bool]) -> Iterator[Path]:
    """Yield a folder to fill, which replaces `target` if the block ends well.

    An existing `target` must be empty or an earlier output of the same kind, as `is_ours` judges.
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
