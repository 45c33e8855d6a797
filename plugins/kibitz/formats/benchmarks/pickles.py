"""This module reads feature vectors from a stranger's pickle or torch file, a few at a time."""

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


@contextmanager
def open_features(path: Path) -> Iterator["FeatureFile"]:
    with path.open("rb") as file:
        yield FeatureFile(path, file)


class FeatureFile:
    """`content` has the file's dicts and lists, with stand-ins that `vectors` reads."""

    def __init__(self, path: Path, file: BinaryIO) -> None:
        self.path, self._file = path, file
        self.width = 0  # of the vectors, once one has been read
        self._size = os.fstat(file.fileno()).st_size
        self._storages: dict[str, Span] = {}
        try:
            self.content = self._load_zip() if file.read(4) == _ZIP_MAGIC else self._load_plain()
        except ForbiddenName as error:
            name = ascii(str(error)[:200])
            problem = f"names {name}, which features do not need and which could run code"
            raise InputError(path, f"{problem}, so it is not opened") from error
        except Exception as error:  # damaged bytes can raise nearly anything
            place = f"byte {min(file.tell(), self._size):,}"
            problem = f"is damaged, cut off or not a pickle of features, at {place}"
            raise InputError(path, f"{problem} ({_cause(error)})") from error

    def vectors(self, value: Any, place: str) -> np.ndarray:
        """[vectors, width] in half precision, from one vector, or from an array or list of them."""
        try:
            array = self._array(value)
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
            problem = f"{place} is not an array of numbers ({_cause(error)})"
            raise InputError(self.path, problem) from error
        if not array.size:
            return np.empty((0, 0), np.float16)
        while array.ndim > 2 and array.shape[-1] == 1:  # a ResNet's pooling leaves [n, width, 1, 1]
            array = array[..., 0]
        if array.ndim not in (1, 2) or array.shape[-1] != (self.width or array.shape[-1]):
            expected = f"vectors of {self.width} features" if self.width else "vectors"
            raise InputError(self.path, f"{place} has the shape {array.shape}, not {expected}")
        self.width = array.shape[-1]
        if not np.abs(array).max() <= np.finfo(np.float16).max:
            raise InputError(self.path, f"{place} has a value that is NaN or beyond ±65,504")
        return np.atleast_2d(array).astype(np.float16)

    def _load_plain(self) -> Any:
        """One pickle, or torch's old format: five pickles, then each storage after its length."""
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
                skipped = sum(_ZIP_HEADER.unpack(self._file.read(_ZIP_HEADER.size)))
                name = member.filename.rpartition("/")[2]
                members[name] = Span(self._file.tell() + skipped, member.file_size)
        self._file.seek(members.pop("data.pkl").start)
        self._storages = members
        return Unpickler(self._file).load()

    def _array(self, value: Any, depth: int = 0) -> np.ndarray:
        if isinstance(value, StoredArray) and value.kind:
            data = self._read(value.data) if isinstance(value.data, Span) else as_bytes(value.data)
            return np.frombuffer(data, value.kind.dtype).reshape(value.shape, order=value.order)
        if isinstance(value, StoredTensor):
            return self._tensor(value)
        if not isinstance(value, list | tuple) or depth > 1:
            raise TypeError(f"it holds a {type(value).__name__}")
        if all(isinstance(each, int | float) for each in value):
            return np.array(value, np.float64)
        return np.stack([self._array(each, depth + 1) for each in value])

    def _tensor(self, tensor: StoredTensor) -> np.ndarray:
        """Only its own stretch is read: every frame of a file may be a view of one storage."""
        storage, dtype = self._storages[tensor.storage.key], tensor.storage.dtype
        offset = tensor.storage.offset + tensor.offset
        shape, strides = tuple(map(int, tensor.shape)), tuple(map(int, tensor.strides))
        if 0 in shape:
            return np.empty(0)
        extent = 1 + sum((n - 1) * stride for n, stride in zip(shape, strides, strict=True))
        fits = min(offset, *strides, 0) == 0 and (offset + extent) * dtype.itemsize <= storage.size
        if not fits or math.prod(shape) > extent:
            raise ValueError("the tensor does not fit its storage")
        data = self._read(Span(storage.start + offset * dtype.itemsize, extent * dtype.itemsize))
        return np.ndarray(shape, dtype, data, strides=[n * dtype.itemsize for n in strides])

    def _read(self, span: Span) -> bytes:
        if span.start + span.size > self._size:
            raise ValueError("the file is cut off")
        self._file.seek(span.start)
        data = self._file.read(span.size)
        return data.decode().encode("latin1") if span.utf8 else data


def _cause(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error)[:120]}".removesuffix(": ").replace("\n", " ")


_MAX_SECONDS_A_FRAME = 10  # sparser keys are frame numbers or milliseconds
_LAYOUT = "{video: {second: features}}"


class VideoFrames:
    def __init__(self, file: FeatureFile) -> None:
        if not isinstance(file.content, dict):
            raise InputError(file.path, f"must hold {_LAYOUT}")
        self.file = file
        self.filled = 0  # seconds that had no frame of their own
        # JSON and the pickle need not agree on whether a video's name is a number.
        self.videos = {str(video): frames for video, frames in file.content.items()}

    def read(self, video: str) -> np.ndarray:
        """[seconds, features]. A missing second repeats the frame before it, or else the first."""
        frames, place = self.videos.get(video, ()), f"video {reprlib.repr(video)}"
        if not isinstance(frames, dict) or not frames:
            return self.file.vectors(frames or (), place)
        by_second = {self._second(key, place): frame for key, frame in frames.items()}
        seconds = sorted(by_second)
        if seconds[-1] > _MAX_SECONDS_A_FRAME * len(seconds):
            problem = f"has {len(seconds):,} frames up to second {seconds[-1]:,}"
            raise InputError(self.file.path, f"{place} {problem}; it needs one a second")
        rows = [self._vector(by_second[s], f"{place}, second {s}") for s in seconds]
        shown = np.searchsorted(seconds, np.arange(seconds[-1] + 1), side="right") - 1
        self.filled += len(shown) - len(seconds)
        return np.concatenate(rows)[np.maximum(shown, 0)]

    def _second(self, key: Any, place: str) -> int:
        if not (str(key).isdecimal() and len(str(key)) < 10):
            problem = f"{place} has the key {reprlib.repr(key)}; the file must hold {_LAYOUT}"
            raise InputError(self.file.path, problem)
        return int(key)

    def _vector(self, frame: Any, place: str) -> np.ndarray:
        vectors = self.file.vectors(frame, place)
        if len(vectors) != 1:
            raise InputError(self.file.path, f"{place} has {len(vectors)} vectors, not one")
        return vectors
