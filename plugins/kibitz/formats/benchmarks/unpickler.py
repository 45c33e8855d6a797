"""This module unpickles feature files without importing anything, from a list of allowed names.

No stand-in hands a stranger's values to numpy's or torch's own rebuilding. Each only notes where
an array's bytes are.
"""

import os
import pickle
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, BinaryIO, ClassVar

import numpy as np

_NUMBER = re.compile(r"[fiu][1248]")


@dataclass(frozen=True, slots=True)
class Span:
    """Bytes that were left in the file."""

    start: int
    size: int
    utf8: bool = False  # before protocol 3, Python 3 writes each byte as a character


@dataclass(frozen=True, slots=True)
class Storage:
    """Part of a torch storage, whose bytes come after the pickle."""

    key: str
    dtype: np.dtype
    offset: int  # in elements


@dataclass(frozen=True, slots=True)
class StoredTensor:
    storage: Storage
    offset: int  # in elements, as the strides are
    shape: tuple[int, ...]
    strides: tuple[int, ...]


@dataclass(slots=True)
class StoredType:
    dtype: np.dtype

    def build(self, state: tuple) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


@dataclass(slots=True)
class StoredArray:
    data: Span | bytes | str | None = None
    kind: StoredType | None = None
    shape: tuple[int, ...] = ()
    order: Any = "C"

    def build(self, state: tuple) -> None:
        self.shape, self.kind, fortran, self.data = state[-4:]
        self.order = "F" if fortran else "C"


def as_bytes(data: Any) -> bytes:
    return data.encode("latin1") if isinstance(data, str) else memoryview(data).tobytes()


def _stored_type(code: str, *flags: object) -> StoredType:
    if not _NUMBER.fullmatch(code):
        raise ValueError(f"an array holds {code[:20]!r} values, not numbers")
    return StoredType(np.dtype(code))


def _tensor(storage: Storage, offset: int, shape: tuple, strides: tuple, *_: object) -> Any:
    return StoredTensor(storage, offset, shape, strides)


_NUMPY_CORE: dict[str, Any] = {
    "multiarray._reconstruct": lambda *_: StoredArray(),
    "multiarray.scalar": lambda kind, data: np.frombuffer(as_bytes(data), kind.dtype).item(),
    "numeric._frombuffer": lambda *fields: StoredArray(*fields),
}
_STORAGES = {"HalfStorage": "<f2", "FloatStorage": "<f4", "DoubleStorage": "<f8"}

ALLOWED: dict[str, Any] = {
    **{f"numpy.{core}.{n}": f for core in ("core", "_core") for n, f in _NUMPY_CORE.items()},
    "numpy.dtype": _stored_type,
    "numpy.ndarray": None,  # only ever an argument
    "torch._utils._rebuild_tensor": _tensor,
    "torch._utils._rebuild_tensor_v2": _tensor,
    **{f"{m}.{n}": np.dtype(t) for m in ("torch", "torch.cuda") for n, t in _STORAGES.items()},
    "_codecs.encode": lambda text, encoding: text,
    "collections.OrderedDict": lambda pairs=(): dict(pairs),
    "collections.defaultdict": lambda factory=None: {},
    **{f"{module}.dict": None for module in ("builtins", "__builtin__")},
    **{f"{module}.bytes": lambda: b"" for module in ("builtins", "__builtin__")},
}


_LONG = 256  # bytes; a name or a key is shorter


class ForbiddenName(pickle.UnpicklingError):
    """Holds the name."""


def _payload(width: int, kind: type, utf8: bool = False) -> Callable[["Unpickler"], None]:
    """The step for an opcode that is followed by a length of `width` bytes, and so many bytes."""

    def load(self: "Unpickler") -> None:
        size = int.from_bytes(self.file.read(width), "little")
        if size >= _LONG:
            self.stack.append(Span(self.file.seek(size, os.SEEK_CUR) - size, size, utf8))
        else:
            data = self.file.read(size)
            self.stack.append(data.decode("utf-8" if utf8 else "latin1") if kind is str else data)

    return load


# The unpickler in C cannot be told to skip bytes: it would keep the whole file in memory.
class Unpickler(pickle._Unpickler):
    stack: list[Any]

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file, encoding="latin1")  # Python 2's strings are bytes
        self.file = file
        self.element_sizes: dict[str, int] = {}  # of each torch storage

    def find_class(self, module: str, name: str) -> Any:
        if (full_name := f"{module}.{name}") not in ALLOWED:
            raise ForbiddenName(full_name)
        return ALLOWED[full_name]

    def persistent_load(self, reference: Any) -> Storage:
        """The device is ignored, so what was saved from CUDA needs none."""
        _, dtype, key, _device, _size, *view = reference
        self.element_sizes[key] = dtype.itemsize
        return Storage(key, dtype, view[0][1] if view and view[0] else 0)

    def _build(self) -> None:
        state = self.stack.pop()
        if not isinstance(self.stack[-1], StoredArray | StoredType):
            raise ValueError("it sets the state of something that is not an array")
        self.stack[-1].build(state)

    def _skip_frame(self) -> None:
        self.file.read(8)  # a frame only tells a reader how far to read ahead

    dispatch: ClassVar[dict[int, Callable[[Any], None]]] = {
        **pickle._Unpickler.dispatch,
        pickle.BUILD[0]: _build,
        pickle.FRAME[0]: _skip_frame,
        pickle.BINSTRING[0]: _payload(4, str),
        pickle.BINUNICODE[0]: _payload(4, str, utf8=True),
        pickle.BINUNICODE8[0]: _payload(8, str, utf8=True),
        pickle.BINBYTES[0]: _payload(4, bytes),
        pickle.BINBYTES8[0]: _payload(8, bytes),
        pickle.BYTEARRAY8[0]: _payload(8, bytes),
    }
