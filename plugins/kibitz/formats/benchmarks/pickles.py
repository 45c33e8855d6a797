"""This module reads feature vectors from an untrusted pickle or torch file, and runs no code."""

import pickle
import re
import reprlib
from pathlib import Path
from typing import Any

import numpy as np

from kibitz.errors import InputError

_TORCH_MAGIC = (0x1950A86A20F9469CFC6C).to_bytes(10, "little")  # in the format before zip files
_REFUSED_NAME = re.compile(r"GLOBAL (\S{1,200})")  # as torch words it
_MAX_SECONDS_PER_FRAME = 10  # sparser keys must be frame numbers or milliseconds
_LAYOUT = "{video: {second: features}}"


class _Stored:
    """This stands in for numpy's arrays and types, which could be given pointers for values."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments, self.state = arguments, None

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def read(self, data: bytes | str) -> np.ndarray:
        """Return the numbers in `data`. This object must stand for their type."""
        if not re.fullmatch(r"[fiu][1248]", code := self.arguments[0]):
            raise ValueError(f"it holds {code[:20]!r} values, not numbers")
        data = data.encode("latin1") if isinstance(data, str) else data
        return np.frombuffer(data, np.dtype(code).newbyteorder(self.state[1]))  # type: ignore


_NUMPY_CORE = {
    "multiarray._reconstruct": _Stored,
    "multiarray.scalar": lambda kind, data: kind.read(data).item(),
    "numeric._frombuffer": lambda data, kind, shape, by: kind.read(data).reshape(shape, order=by),
}
_ALLOWED: dict[str, Any] = {
    **{f"numpy.{core}.{n}": f for core in ("core", "_core") for n, f in _NUMPY_CORE.items()},
    **dict.fromkeys(["numpy.dtype", "numpy.ndarray", "builtins.dict", "__builtin__.dict"], _Stored),
    **dict.fromkeys(["builtins.bytes", "__builtin__.bytes"], lambda: b""),
    "_codecs.encode": lambda text, encoding: text,
    "collections.OrderedDict": lambda pairs=(): dict(pairs),
    "collections.defaultdict": lambda factory=None: {},
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if f"{module}.{name}" not in _ALLOWED:
            raise pickle.UnpicklingError(f"GLOBAL {module}.{name}")
        return _ALLOWED[f"{module}.{name}"]


def _load(path: Path) -> Any:
    with path.open("rb") as file:
        is_zip = (start := file.peek(32)[:32]).startswith(b"PK\x03\x04")
        if not is_zip and _TORCH_MAGIC not in start:
            return _Unpickler(file, encoding="latin1").load()  # Python 2's strings are bytes
    import torch

    others = torch.serialization.get_safe_globals()  # torch's own modules add to this list
    torch.serialization.clear_safe_globals()
    try:
        with torch.serialization.safe_globals([(each, name) for name, each in _ALLOWED.items()]):
            return torch.load(path, "cpu", weights_only=True, mmap=is_zip)
    finally:
        torch.serialization.add_safe_globals(others)


def _array(value: Any, depth: int = 0) -> np.ndarray:
    if isinstance(value, _Stored):
        shape, kind, is_fortran, data = value.state[-4:]  # type: ignore
        return kind.read(data).reshape(shape, order="F" if is_fortran else "C")
    if not isinstance(value, list | tuple) or depth > 1:
        return value if isinstance(value, np.ndarray) else value.detach().float().numpy()
    if all(isinstance(each, int | float) for each in value):
        return np.array(value, np.float64)
    return np.stack([_array(each, depth + 1) for each in value])


class FeatureFile:
    """A FeatureFile has a file's dicts and lists in `content`. `vectors` reads their arrays."""

    def __init__(self, path: Path) -> None:
        self.path, self.width = path, 0  # the size of a vector is known once one has been read
        try:
            self.content = _load(path)
        except Exception as error:  # damaged bytes can raise nearly anything
            problem = f"is damaged, cut off or not a pickle of features ({_describe(error)})"
            if name := _REFUSED_NAME.search(str(error)):
                problem = f"names {name[1]!a}, which could run code, so it is not opened"
            raise InputError(path, problem) from error

    def vectors(self, value: Any, location: str) -> np.ndarray:
        """Return [vectors, width] in float16, from one vector, or an array or list of them."""
        try:
            array = _array(value)
        except (ValueError, TypeError, AttributeError, OverflowError, RuntimeError) as error:
            problem = f"{location} is not an array of numbers ({_describe(error)})"
            raise InputError(self.path, problem) from error
        if not array.size:
            return np.empty((0, 0), np.float16)
        while array.ndim > 2 and array.shape[-1] == 1:  # a ResNet's pooling leaves [n, width, 1, 1]
            array = array[..., 0]
        if array.ndim not in (1, 2) or array.shape[-1] != (self.width or array.shape[-1]):
            expected = f"vectors of {self.width} features" if self.width else "vectors"
            raise InputError(self.path, f"{location} has the shape {array.shape}, not {expected}")
        self.width = array.shape[-1]
        if not np.abs(array).max() <= np.finfo(np.float16).max:
            raise InputError(self.path, f"{location} has a value that is NaN or beyond ±65,504")
        return np.atleast_2d(array).astype(np.float16)


class VideoFrames:
    """VideoFrames reads a video's frame features from a file of `{video: {second: features}}`."""

    def __init__(self, file: FeatureFile) -> None:
        if not isinstance(file.content, dict):
            raise InputError(file.path, f"must hold {_LAYOUT}")
        self.file = file
        self.filled = 0  # counts the seconds that had no frame of their own
        # JSON and the pickle need not agree on whether a video's name is a number.
        self.videos = {str(video): frames for video, frames in file.content.items()}

    def read(self, video: str) -> np.ndarray:
        """Return [seconds, features]. A missing second repeats the previous (or first) frame."""
        frames, location = self.videos.get(video, ()), f"video {reprlib.repr(video)}"
        if not isinstance(frames, dict) or not frames:
            return self.file.vectors(() if isinstance(frames, dict | None) else frames, location)
        for key in frames:
            if not (str(key).isdecimal() and len(str(key)) < 10):
                problem = f"has the key {reprlib.repr(key)}; the file must hold {_LAYOUT}"
                raise InputError(self.file.path, f"{location} {problem}")
        by_second = {int(key): frame for key, frame in frames.items()}
        seconds = sorted(by_second)
        if seconds[-1] > _MAX_SECONDS_PER_FRAME * len(seconds):
            problem = f"has {len(seconds):,} frames up to second {seconds[-1]:,}"
            raise InputError(self.file.path, f"{location} {problem}; it needs one a second")
        rows = [self._vector(by_second[s], f"{location}, second {s}") for s in seconds]
        frame_index = np.searchsorted(seconds, np.arange(seconds[-1] + 1), side="right") - 1
        self.filled += len(frame_index) - len(seconds)
        return np.concatenate(rows)[np.maximum(frame_index, 0)]

    def _vector(self, frame: Any, location: str) -> np.ndarray:
        vectors = self.file.vectors(frame, location)
        if len(vectors) != 1:
            raise InputError(self.file.path, f"{location} has {len(vectors)} vectors, not one")
        return vectors


def _describe(error: BaseException) -> str:
    error = error.__context__ or error  # torch wraps it in advice to turn its checks off
    return f"{type(error).__name__}: {str(error)[:120]}".removesuffix(": ").replace("\n", " ")
