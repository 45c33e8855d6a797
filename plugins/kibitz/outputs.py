"""This module writes files and folders whole or not at all, and removes only what Kibitz wrote.

Each output is made in a hidden scratch folder beside it, and then renamed. The scratch folder's
name follows from the output's, so the next run finds and clears what a killed run left.
"""

import ctypes
import errno
import hashlib
import json
import os
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from tempfile import TemporaryFile, mkdtemp
from typing import NamedTuple

from filelock import FileLock, Timeout

from kibitz.errors import InputError

_SCRATCH_PREFIX = ".kibitz-partial-"
_NEW, _OLD, _DISPOSABLE = "new", "old", "disposable.json"  # the entries of a scratch folder
_FINDER_SETTINGS = ".DS_Store"  # macOS puts this in every folder that is looked at
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_NAMES_SHOWN = 3


class Command(NamedTuple):
    """A Command lists the paths that the running command writes and reads."""

    outputs: Sequence[Path] = ()
    inputs: Sequence[Path] = ()
    is_ours: Callable[[Path], bool] = lambda file: False  # whether it shows that Kibitz wrote it


_COMMAND: ContextVar[Command | None] = ContextVar("command", default=None)


def cache_folder(kind: str) -> Path:
    """Return a folder in the user's cache. Nothing may depend on its being there, or writable."""
    with suppress(RuntimeError):  # the user has no home folder
        return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "kibitz", kind)
    return Path(os.devnull, kind)


@contextmanager
def guarding(command: Command) -> Iterator[None]:
    """Keep a command from destroying what it reads, or a file that Kibitz did not write.

    Some files, such as a transcript, cannot show that a user has corrected them. So each output's
    digest is noted in the cache, and such a file is replaced only if its digest is there.
    """
    for output in command.outputs:
        if not output.is_dir():
            _check_replaceable(output, command)
    token = _COMMAND.set(command)
    try:
        yield
    finally:
        _COMMAND.reset(token)


@contextmanager
def atomic_file(target: Path) -> Iterator[Path]:
    """Yield a path to write to. It replaces `target` if the block raises no error."""
    if target.is_dir():
        raise InputError(target, "is a folder; name a file to write")
    place, command = target.resolve(), _COMMAND.get() or Command()
    with _scratch_folder(target, wait=True) as scratch:
        yield (new := scratch / _NEW / place.name)
        if {place, target.parent.resolve()} & set(map(Path.resolve, command.outputs)):
            _check_replaceable(target, command)  # a user may have saved it during the work
            with suppress(OSError):  # a cache that cannot be written is done without
                _receipts(new).mkdir(parents=True, exist_ok=True)
                (_receipts(new) / _digest(new)).touch()
        new.replace(place)


def write_file(target: Path, content: bytes | memoryview) -> None:
    with atomic_file(target) as unfinished:
        unfinished.write_bytes(content)


def check_file_name(target: Path) -> None:
    """Refuse a place where no file can be written, before the work of making one."""
    try:
        if target.is_dir():
            raise InputError(target, "is a folder; name a file to write")
        TemporaryFile(dir=next(filter(Path.exists, target.resolve().parents))).close()
    except OSError as error:
        raise InputError(target, f"cannot be written: {error.strerror}") from error


@contextmanager
def atomic_folder(target: Path, is_ours: Callable[[Path], bool]) -> Iterator[Path]:
    """Yield a folder to fill. It replaces `target` if the block raises no error.

    `is_ours` tells whether a file in `target` belongs to an earlier output. A `target` that holds
    anything else is refused, both before the block and after it.
    """
    place = target.resolve()
    for path in (_COMMAND.get() or Command()).inputs:
        if path.resolve().is_relative_to(place):
            raise InputError(target, f"holds the input {path}, which would be lost; name another")
    with _scratch_folder(target, wait=False) as scratch:
        if problem := _obstacle(place, is_ours):
            raise InputError(target, f"{problem}; name a new folder")
        new = scratch / _NEW
        yield new

        # The names are listed before the check, so that none of them can escape it.
        disposable = [path.name for folder in (new, place) for path in folder.glob("*")]
        if problem := _obstacle(place, is_ours):
            kept = new.replace(mkdtemp(prefix=f"{place.name}-new-", dir=place.parent))
            raise InputError(target, f"now {problem}; it is unchanged, and the result is in {kept}")
        if not place.exists():
            new.rename(place)
            return
        (scratch / _DISPOSABLE).write_text(json.dumps(disposable))
        if not _exchange(new, place):
            place.rename(scratch / _OLD)
            new.rename(place)


def _check_replaceable(file: Path, command: Command) -> None:
    if not file.exists():
        return
    if any(path.exists() and path.samefile(file) for path in command.inputs):
        raise InputError(file, "is also an input, which would be lost; name a new file")
    if file.is_file() and (_is_noted(file) or not file.stat().st_size or command.is_ours(file)):
        return
    problem = "is not a file as Kibitz last wrote it, and would be lost"
    raise InputError(file, f"{problem}; name a new file, or delete it first")


def _is_noted(file: Path) -> bool:
    receipts = _receipts(file)
    return os.access(receipts, os.X_OK) and os.access(receipts / _digest(file), os.F_OK)


def _receipts(file: Path) -> Path:
    """Return the folder of the digests of outputs of this size. A film is thus refused unread."""
    return cache_folder("written") / str(file.stat().st_size)


def _digest(file: Path) -> str:
    digest = hashlib.sha256()
    with file.open("rb") as stream:
        while block := stream.read(2**20):
            digest.update(block)
    return digest.hexdigest()


def _obstacle(folder: Path, is_ours: Callable[[Path], bool]) -> str | None:
    """Say what would be lost by replacing `folder`, or return None if nothing would."""
    if not folder.is_dir():
        return "is a file, which would be lost" if folder.exists() else None
    others = [
        path.name
        for path in sorted(folder.iterdir())
        if not path.name.startswith((_FINDER_SETTINGS, _SCRATCH_PREFIX))
        if path.is_symlink() or not path.is_file() or not is_ours(path)
    ]
    if not others:
        return None
    shown = ", ".join(others[:_NAMES_SHOWN]) + ", ..." * (len(others) > _NAMES_SHOWN)
    return f"holds other files, which would be lost ({shown})"


def _exchange(first: Path, second: Path) -> bool:
    """Swap two folders in one step. Return False if the system cannot, as on NFS."""
    if sys.platform == "win32":
        return False
    libc, one, other = ctypes.CDLL(None), os.fsencode(first), os.fsencode(second)
    at_working_folder, swap = -100, 2  # AT_FDCWD; RENAME_EXCHANGE on Linux, RENAME_SWAP on macOS
    if hasattr(libc, "renameat2"):
        return not libc.renameat2(at_working_folder, one, at_working_folder, other, swap)
    return hasattr(libc, "renamex_np") and not libc.renamex_np(one, other, swap)


@contextmanager
def _scratch_folder(target: Path, wait: bool) -> Iterator[Path]:
    """Yield the target's scratch folder, with an empty `new` in it.

    A lock keeps other runs out of it. With `wait`, a second run waits for its turn.
    """
    place = target.resolve()
    digest = hashlib.sha256(os.fsencode(place.name)).hexdigest()[:16]
    scratch = place.with_name(_SCRATCH_PREFIX + digest) if place.name else place / _SCRATCH_PREFIX
    lock = Path(f"{scratch}.lock")
    try:
        place.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(lock, timeout=-1 if wait else 0):
            try:
                _clear(scratch, place)
                (scratch / _NEW).mkdir(parents=True)
                yield scratch
            finally:
                _clear(scratch, place)
                with suppress(OSError):  # Windows removes the file only when it is unlocked
                    lock.unlink()
    except OSError as error:
        if isinstance(error, Timeout) and error.lock_file == str(lock):
            raise InputError(target, "is being written by another run; wait for it") from error
        named = [str(name) for name in (error.filename, error.filename2) if name]
        is_full = not named and error.errno in _NO_ROOM
        if is_full or any(name.startswith(str(scratch)) for name in named):
            raise OSError(error.errno, error.strerror, str(target)) from error
        raise


def _clear(scratch: Path, target: Path) -> None:
    """Remove a scratch folder, at whichever step its run ended, and first save what is not ours."""
    if not scratch.exists():
        return
    if (scratch / _OLD).exists() and (scratch / _NEW).exists() and not target.exists():
        (scratch / _OLD).rename(target)  # the run ended between the two renames
    try:
        disposable = json.loads((scratch / _DISPOSABLE).read_text())
    except (FileNotFoundError, ValueError):
        disposable = None  # the run never touched the target
    if disposable is not None:
        # A file that arrived between the last check and the swap went out with the old folder.
        for path in list(scratch.glob("*/*")):
            if path.name not in disposable:
                if os.path.lexists(target / path.name):
                    raise InputError(path, f"was in {target}, which has a new one; move it away")
                target.mkdir(exist_ok=True)
                path.rename(target / path.name)
    shutil.rmtree(scratch)
