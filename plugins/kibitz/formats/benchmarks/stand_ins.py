"""The allow-list: what a pickle of features may name, and what it gets in each name's place.

No stand-in hands a stranger's values to numpy's or torch's own rebuilding. Each only notes where
an array's bytes are.
"""

import re
from dataclasses import dataclass
from typing import Any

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
