"""A value inside a JSON document, which can say where it is. Bad ones raise ValueError."""

import reprlib
from collections.abc import Iterator
from dataclasses import dataclass

from kibitz.formats.fields import text_field


@dataclass(frozen=True, slots=True)
class Node:
    value: object
    place: str = ""

    def has(self, key: str) -> bool:
        return isinstance(self.value, dict) and key in self.value

    def __getitem__(self, key: str) -> "Node":
        if not isinstance(self.value, dict):
            raise self._is_not("an object")
        if key not in self.value:
            raise ValueError(f'{self.place} has no "{key}"'.lstrip())
        return Node(self.value[key], f"{self.place}.{key}".lstrip("."))

    def get(self, key: str) -> object:
        return self[key].value if self.has(key) else None

    def __iter__(self) -> Iterator["Node"]:
        """A list's entries. Null has none."""
        if not isinstance(self.value, list | None):
            raise self._is_not("a list")
        for index, entry in enumerate(self.value or ()):
            yield Node(entry, f"{self.place}[{index}]")

    def text(self) -> str:
        return text_field({self.place: self.value}, self.place)

    def number(self) -> float:
        if isinstance(self.value, bool) or not isinstance(self.value, int | float | str):
            raise self._is_not("a number")
        try:
            return float(self.value)
        except (ValueError, OverflowError) as error:
            raise self._is_not("a number") from error

    def _is_not(self, kind: str) -> ValueError:
        return ValueError(f"{self.place} is {reprlib.repr(self.value)}, not {kind}".lstrip())
