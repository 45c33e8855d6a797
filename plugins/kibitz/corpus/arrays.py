"""This module writes `.npy` files a piece at a time, and reads them by memory map."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from kibitz.errors import InputError


class ArrayWriter:
    """An ArrayWriter appends rows to `folder/name.npy`, which is valid after every call."""

    def __init__(self, folder: Path, name: str, dtype: DTypeLike) -> None:
        self._path = folder / f"{name}.npy"
        self._dtype = np.dtype(dtype)
        self.rows = 0
        np.save(self._path, np.empty(0, dtype))

    def append(self, values: ArrayLike) -> None:
        rows = np.asarray(values, self._dtype)
        self.rows += len(rows)
        shape = (self.rows, *rows.shape[1:])
        with self._path.open("r+b") as file:
            # numpy pads the header so that the first axis can grow in place.
            np.lib.format.write_array_header_1_0(
                file, {"descr": self._dtype.str, "fortran_order": False, "shape": shape}
            )
            file.seek(0, 2)
            file.write(rows.tobytes())


def open_array(folder: Path, name: str) -> np.ndarray:
    path = folder / f"{name}.npy"
    try:
        return np.asarray(np.load(path, mmap_mode="r"))  # a plain view slices faster than a memmap
    except (OSError, ValueError, EOFError) as error:
        raise InputError(path, "is missing or damaged; run `kibitz prepare` again") from error


class RaggedWriter:
    """A RaggedWriter appends sequences of different lengths, for `Ragged` to read."""

    def __init__(self, folder: Path, name: str, dtype: DTypeLike) -> None:
        self._values = ArrayWriter(folder, name, dtype)
        self._offsets = ArrayWriter(folder, f"{name}.offsets", np.int64)
        self._offsets.append([0])

    def append(self, values: ArrayLike, lengths: ArrayLike) -> None:
        self._offsets.append(self._values.rows + np.cumsum(np.asarray(lengths, np.int64)))
        if np.size(values):
            self._values.append(values)


@dataclass(frozen=True)
class Ragged:
    """A Ragged array holds sequences end to end. Sequence i starts at `values[offsets[i]]`."""

    values: np.ndarray
    offsets: np.ndarray

    @classmethod
    def open(cls, folder: Path, name: str) -> "Ragged":
        return cls(open_array(folder, name), open_array(folder, f"{name}.offsets"))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> np.ndarray:
        return self.values[self.offsets[index] : self.offsets[index + 1]]

    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)


class TextWriter:
    """A TextWriter appends texts as a ragged array of UTF-8 bytes."""

    def __init__(self, folder: Path, name: str) -> None:
        self._bytes = RaggedWriter(folder, f"{name}.text", np.uint8)

    def append(self, texts: Sequence[str]) -> None:
        encoded = [text.encode() for text in texts]
        self._bytes.append(np.frombuffer(b"".join(encoded), np.uint8), list(map(len, encoded)))


class Texts:
    """This class reads, by row, the texts that a `TextWriter` has stored."""

    def __init__(self, folder: Path, name: str) -> None:
        self._bytes = Ragged.open(folder, f"{name}.text")

    def __len__(self) -> int:
        return len(self._bytes)

    def __getitem__(self, index: int) -> str:
        return self._bytes[index].tobytes().decode()

    def __iter__(self) -> Iterator[str]:
        return map(self.__getitem__, range(len(self)))
