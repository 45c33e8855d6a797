"""This module unpickles untrusted feature files safely: it imports nothing that they name.

Each name in `ALLOWED` gives a placeholder, which only records where an array's bytes are. So no
value from the file reaches the functions with which numpy and torch rebuild their objects.
"""

import os
import pickle
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, BinaryIO, ClassVar

import numpy as np

_NUMERIC_DTYPE = re.compile(r"[fiu][1248]")
_MIN_SKIPPED_BYTES = 256  # longer data stays in the file; names and keys are shorter


@dataclass(frozen=True, slots=True)
class Span:
    """A Span locates bytes that were left in the file, to be read later."""

    start: int
    size: int
    utf8: bool = False  # before protocol 3, Python 3 writes each byte as a character


@dataclass(frozen=True, slots=True)
class Storage:
    """A Storage refers to part of a torch storage, whose bytes come after the pickle."""

    key: str
    dtype: np.dtype
    offset: int  # in elements


@dataclass(frozen=True, slots=True)
class StoredTensor:
    """A StoredTensor is the placeholder for a torch tensor, which is a view of a storage."""

    storage: Storage
    offset: int  # in elements, as the strides are
    shape: tuple[int, ...]
    strides: tuple[int, ...]


@dataclass(slots=True)
class StoredType:
    """A StoredType is the placeholder for a numpy dtype. The pickle sets its byte order."""

    dtype: np.dtype

    def build(self, state: tuple) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


@dataclass(slots=True)
class StoredArray:
    """A StoredArray is the placeholder for a numpy array. The pickle fills it through `build`."""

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
    if not _NUMERIC_DTYPE.fullmatch(code):
        raise ValueError(f"an array holds {code[:20]!r} values, not numbers")
    return StoredType(np.dtype(code))


_NUMPY_CORE: dict[str, Any] = {
    "multiarray._reconstruct": lambda *_: StoredArray(),
    "multiarray.scalar": lambda kind, data: np.frombuffer(as_bytes(data), kind.dtype).item(),
    "numeric._frombuffer": lambda *fields: StoredArray(*fields),
}
_STORAGES = {"HalfStorage": "<f2", "FloatStorage": "<f4", "DoubleStorage": "<f8"}

ALLOWED: dict[str, Any] = {
    **{f"numpy.{core}.{n}": f for core in ("core", "_core") for n, f in _NUMPY_CORE.items()},
    "numpy.dtype": _stored_type,
    "numpy.ndarray": None,  # a pickle passes this as an argument, and never calls it
    "torch._utils._rebuild_tensor": lambda *fields: StoredTensor(*fields[:4]),
    "torch._utils._rebuild_tensor_v2": lambda *fields: StoredTensor(*fields[:4]),
    **{f"{m}.{n}": np.dtype(t) for m in ("torch", "torch.cuda") for n, t in _STORAGES.items()},
    "_codecs.encode": lambda text, encoding: text,
    "collections.OrderedDict": lambda pairs=(): dict(pairs),
    "collections.defaultdict": lambda factory=None: {},
    **{f"{module}.dict": None for module in ("builtins", "__builtin__")},
    **{f"{module}.bytes": lambda: b"" for module in ("builtins", "__builtin__")},
}


class ForbiddenName(pickle.UnpicklingError):
    """This error says that a pickle uses a name outside `ALLOWED`. Its message is that name."""


def _opcode_handler(width: int, kind: type, utf8: bool = False) -> Callable[["Unpickler"], None]:
    """Return the handler for an opcode followed by a `width`-byte length, and then the data."""

    def load(self: "Unpickler") -> None:
        size = int.from_bytes(self.file.read(width), "little")
        if size >= _MIN_SKIPPED_BYTES:
            self.stack.append(Span(self.file.seek(size, os.SEEK_CUR) - size, size, utf8))
        else:
            data = self.file.read(size)
            self.stack.append(data.decode("utf-8" if utf8 else "latin1") if kind is str else data)

    return load


class Unpickler(pickle._Unpickler):
    """This unpickler accepts only the names in `ALLOWED`, and leaves large data in the file.

    It extends the Python unpickler, because the one in C would keep the whole file in memory.
    """

    stack: list[Any]

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file, encoding="latin1")  # Python 2's strings are bytes
        self.file = file
        self.element_sizes: dict[str, int] = {}  # the bytes per element of each torch storage

    def find_class(self, module: str, name: str) -> Any:
        if (full_name := f"{module}.{name}") not in ALLOWED:
            raise ForbiddenName(full_name)
        return ALLOWED[full_name]

    def persistent_load(self, reference: Any) -> Storage:
        """Return a torch storage. Its device is ignored, so CUDA tensors load without a GPU."""
        _, dtype, key, _device, _size, *view = reference
        self.element_sizes[key] = dtype.itemsize
        return Storage(key, dtype, view[0][1] if view and view[0] else 0)

    def _build(self) -> None:
        state = self.stack.pop()
        if not isinstance(self.stack[-1], StoredArray | StoredType):
            raise ValueError("it sets the state of something that is not an array")
        self.stack[-1].build(state)

    dispatch: ClassVar[dict[int, Callable[[Any], None]]] = {
        **pickle._Unpickler.dispatch,
        pickle.BUILD[0]: _build,
        pickle.FRAME[0]: lambda self: self.file.read(8),  # it only says how far to read ahead
        pickle.BINSTRING[0]: _opcode_handler(4, str),
        pickle.BINUNICODE[0]: _opcode_handler(4, str, utf8=True),
        pickle.BINUNICODE8[0]: _opcode_handler(8, str, utf8=True),
        pickle.BINBYTES[0]: _opcode_handler(4, bytes),
        pickle.BINBYTES8[0]: _opcode_handler(8, bytes),
        pickle.BYTEARRAY8[0]: _opcode_handler(8, bytes),
    }
