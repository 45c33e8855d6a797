"""Finds fields among a table's headings or an object's keys. Bad rows raise ValueError."""

import re
import reprlib
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache

from kibitz.formats.cleaning import clean_text
from kibitz.formats.fields import standard_name

_DECORATION = re.compile(r"""[\s_"'#:*.()\[\]-]""")


def plain_name(heading: str) -> str:
    """A heading without its case, width, spacing and punctuation."""
    return _DECORATION.sub("", unicodedata.normalize("NFKC", clean_text(heading)).casefold())


class Columns:
    """A field is where the user says, or else under its own name, or else under a synonym."""

    def __init__(self, synonyms: Mapping[str, set[str]], chosen: Mapping[str, str | None]) -> None:
        self._synonyms = synonyms
        self.chosen = {field: name for field, name in chosen.items() if name is not None}
        self.locate = lru_cache(maxsize=64)(self._locate)  # rows mostly share their headings

    def pick(self, headings: Sequence[str], cells: Sequence[object]) -> dict[str, object]:
        """A row's values by field."""
        fields = {}
        for field, places in self.locate(tuple(headings)).items():
            first, *others = (cells[at] if at < len(cells) else "" for at in places)
            for at, other in zip(places[1:], others, strict=True):
                if other != first:
                    raise ValueError(
                        f'"{headings[places[0]]}" and "{headings[at]}" differ; '
                        f'remove one, or rename one to "{field}"'
                    )
            fields[field] = first
        return fields

    def missing(self, field: str, headings: Sequence[str]) -> str:
        """What to say of headings that lack a field."""
        listed = ", ".join(reprlib.repr(heading) for heading in headings[:20] if heading)
        return f'has no "{self.chosen.get(field, field)}" among {listed or "its keys"}'

    def _locate(self, headings: tuple[str, ...]) -> dict[str, list[int]]:
        names = [plain_name(heading) for heading in headings]
        places = {
            field: [at for at, name in enumerate(names) if name == plain_name(wanted)]
            for field, wanted in self.chosen.items()
        }
        taken = {at for found in places.values() for at in found}
        for at, name in enumerate(names):
            field = standard_name(name, self._synonyms)
            if field is None or field in self.chosen or at in taken:
                continue
            if name == field or field not in names:
                places.setdefault(field, []).append(at)
        return {field: found for field, found in places.items() if found}
