"""This module walks a site's JSON, and raises a ValueError that says where a bad value is."""

import reprlib
from collections.abc import Iterator
from dataclasses import dataclass

from kibitz.formats.fields import text_field


@dataclass(frozen=True, slots=True)
class JsonNode:
    """A JsonNode is a JSON value together with its location, such as `comments[1].message`."""

    value: object
    location: str = ""

    def has(self, key: str) -> bool:
        return isinstance(self.value, dict) and key in self.value

    def __getitem__(self, key: str) -> "JsonNode":
        if not isinstance(self.value, dict):
            raise self._type_error("an object")
        if key not in self.value:
            raise ValueError(f'{self.location} has no "{key}"'.lstrip())
        return JsonNode(self.value[key], f"{self.location}.{key}".lstrip("."))

    def get(self, key: str) -> object:
        return self[key].value if self.has(key) else None

    def __iter__(self) -> Iterator["JsonNode"]:
        """Yield the entries of a list. A null counts as an empty list."""
        if not isinstance(self.value, list | None):
            raise self._type_error("a list")
        for index, entry in enumerate(self.value or ()):
            yield JsonNode(entry, f"{self.location}[{index}]")

    def text(self) -> str:
        return text_field({self.location: self.value}, self.location)

    def number(self) -> float:
        if isinstance(self.value, bool) or not isinstance(self.value, int | float | str):
            raise self._type_error("a number")
        try:
            return float(self.value)
        except (ValueError, OverflowError) as error:
            raise self._type_error("a number") from error

    def _type_error(self, kind: str) -> ValueError:
        return ValueError(f"{self.location} is {reprlib.repr(self.value)}, not {kind}".lstrip())
