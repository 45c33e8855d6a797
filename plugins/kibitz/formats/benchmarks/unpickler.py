"""An unpickler that imports nothing, and leaves long runs of bytes in the file."""

import os
import pickle
from collections.abc import Callable
from typing import Any, BinaryIO, ClassVar

from kibitz.formats.benchmarks.stand_ins import ALLOWED, Span, Storage, StoredArray, StoredType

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
