"""This module reads feature vectors from an untrusted pickle or torch file, a few at a time."""

import math
import os
import reprlib
import struct
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from kibitz.errors import InputError
from kibitz.formats.benchmarks.unpickler import (
    ForbiddenName,
    Span,
    StoredArray,
    StoredTensor,
    Unpickler,
    as_bytes,
)

_TORCH_MAGIC = 0x1950A86A20F9469CFC6C
_ZIP_MAGIC = b"PK\x03\x04"
_ZIP_HEADER = struct.Struct("<26xHH")  # ends in the lengths of a name and of extra fields
_MAX_SECONDS_PER_FRAME = 10  # sparser keys must be frame numbers or milliseconds
_LAYOUT = "{video: {second: features}}"


@contextmanager
def open_features(path: Path) -> Iterator["FeatureFile"]:
    with path.open("rb") as file:
        yield FeatureFile(path, file)


class FeatureFile:
    """A FeatureFile reads the arrays of an open pickle or torch file on demand.

    `content` has the file's dicts and lists, with placeholders for arrays, which `vectors` reads.
    """

    def __init__(self, path: Path, file: BinaryIO) -> None:
        self.path, self._file = path, file
        self.width = 0  # the size of a feature vector, known once one has been read
        self._size = os.fstat(file.fileno()).st_size
        self._storages: dict[str, Span] = {}
        try:
            self.content = self._load_zip() if file.read(4) == _ZIP_MAGIC else self._load_plain()
        except ForbiddenName as error:
            name = ascii(str(error)[:200])
            problem = f"names {name}, which features do not need and which could run code"
            raise InputError(path, f"{problem}, so it is not opened") from error
        except Exception as error:  # damaged bytes can raise nearly anything
            location = f"byte {min(file.tell(), self._size):,}"
            problem = f"is damaged, cut off or not a pickle of features, at {location}"
            raise InputError(path, f"{problem} ({_describe(error)})") from error

    def vectors(self, value: Any, location: str) -> np.ndarray:
        """Return [vectors, width] in float16, from one vector, or an array or list of them."""
        try:
            array = self._array(value)
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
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

    def _load_plain(self) -> Any:
        """Load one pickle, or torch's old format: five pickles, then storages with lengths."""
        file = self._file
        file.seek(0)
        first = Unpickler(file).load()
        if first != _TORCH_MAGIC:
            return first
        _version, _system = Unpickler(file).load(), Unpickler(file).load()
        unpickler = Unpickler(file)
        content = unpickler.load()
        for key in Unpickler(file).load():
            size = struct.unpack("<Q", file.read(8))[0] * unpickler.element_sizes[key]
            self._storages[key] = Span(file.seek(size, os.SEEK_CUR) - size, size)
        if file.tell() > self._size:
            raise EOFError
        return content

    def _load_zip(self) -> Any:
        members = {}
        with zipfile.ZipFile(self._file) as archive:
            for member in archive.infolist():
                if member.compress_type != zipfile.ZIP_STORED:
                    raise ValueError("it is a compressed archive; unpack it")
                self._file.seek(member.header_offset)
                header_rest = sum(_ZIP_HEADER.unpack(self._file.read(_ZIP_HEADER.size)))
                name = member.filename.rpartition("/")[2]
                members[name] = Span(self._file.tell() + header_rest, member.file_size)
        self._file.seek(members.pop("data.pkl").start)
        self._storages = members
        return Unpickler(self._file).load()

    def _array(self, value: Any, depth: int = 0) -> np.ndarray:
        if isinstance(value, StoredArray) and value.kind:
            stored = value.data
            data = self._read(stored) if isinstance(stored, Span) else as_bytes(stored)
            return np.frombuffer(data, value.kind.dtype).reshape(value.shape, order=value.order)
        if isinstance(value, StoredTensor):
            return self._tensor(value)
        if not isinstance(value, list | tuple) or depth > 1:
            kind = "text" if isinstance(value, Span) else type(value).__name__
            raise TypeError(f"it holds a {kind}")
        if all(isinstance(each, int | float) for each in value):
            return np.array(value, np.float64)
        return np.stack([self._array(each, depth + 1) for each in value])

    def _tensor(self, tensor: StoredTensor) -> np.ndarray:
        """Read only the tensor's own bytes, since all frames may be views of one big storage."""
        storage, dtype = self._storages[tensor.storage.key], tensor.storage.dtype
        offset = tensor.storage.offset + tensor.offset
        shape, strides = tuple(map(int, tensor.shape)), tuple(map(int, tensor.strides))
        if 0 in shape:
            return np.empty(0)
        extent = 1 + sum((n - 1) * stride for n, stride in zip(shape, strides, strict=True))
        fits = min(offset, *strides, 0) == 0 and (offset + extent) * dtype.itemsize <= storage.size
        if not fits or math.prod(shape) > extent:
            raise ValueError("the tensor does not fit its storage")
        start = storage.start + offset * dtype.itemsize
        data = self._read(Span(start, extent * dtype.itemsize))
        return np.ndarray(shape, dtype, data, strides=[n * dtype.itemsize for n in strides])

    def _read(self, span: Span) -> bytes:
        if span.start + span.size > self._size:
            raise ValueError("the file is cut off")
        self._file.seek(span.start)
        data = self._file.read(span.size)
        return data.decode().encode("latin1") if span.utf8 else data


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
            return self.file.vectors(frames or (), location)
        by_second = {self._second(key, location): frame for key, frame in frames.items()}
        seconds = sorted(by_second)
        if seconds[-1] > _MAX_SECONDS_PER_FRAME * len(seconds):
            problem = f"has {len(seconds):,} frames up to second {seconds[-1]:,}"
            raise InputError(self.file.path, f"{location} {problem}; it needs one a second")
        rows = [self._vector(by_second[s], f"{location}, second {s}") for s in seconds]
        frame_index = np.searchsorted(seconds, np.arange(seconds[-1] + 1), side="right") - 1
        self.filled += len(frame_index) - len(seconds)
        return np.concatenate(rows)[np.maximum(frame_index, 0)]

    def _second(self, key: Any, location: str) -> int:
        if not (str(key).isdecimal() and len(str(key)) < 10):
            problem = f"{location} has the key {reprlib.repr(key)}; the file must hold {_LAYOUT}"
            raise InputError(self.file.path, problem)
        return int(key)

    def _vector(self, frame: Any, location: str) -> np.ndarray:
        vectors = self.file.vectors(frame, location)
        if len(vectors) != 1:
            raise InputError(self.file.path, f"{location} has {len(vectors)} vectors, not one")
        return vectors


def _describe(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error)[:120]}".removesuffix(": ").replace("\n", " ")
