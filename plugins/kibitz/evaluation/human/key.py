"""This module saves and loads the key of a rating sheet. Raters must not get the key."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from kibitz.errors import InputError
from kibitz.evaluation.human.scales import SCALES, Scale
from kibitz.formats.textfile import read_text

FORMAT_VERSION = 1
KEY_FILE = "key.json"


class Item(NamedTuple):
    """An Item says which case and which systems one row of the sheet shows."""

    case: int  # its place in the samples files, from 0
    group: str | None  # the video or post, which intervals resample
    systems: tuple[str, ...]  # one for each column of comments


@dataclass
class Key:
    """A Key records whose comments each row of the sheet holds, which the sheet itself hides."""

    scale: Scale
    systems: list[str]  # on the pairwise scale, the first is compared with each of the others
    items: dict[str, Item]  # by the row's id
    seed: int

    def save(self, folder: Path) -> None:
        content = {
            "format_version": FORMAT_VERSION,
            "scale": self.scale.name,
            "seed": self.seed,
            "systems": self.systems,
            "items": {name: item._asdict() for name, item in self.items.items()},
        }
        text = json.dumps(content, ensure_ascii=False, indent=1)
        (folder / KEY_FILE).write_text(text + "\n", encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> "Key":
        path = folder / KEY_FILE
        if not path.is_file():
            raise InputError(folder, f"has no {KEY_FILE}; name the --out of kibitz human export")
        try:
            content = json.loads(read_text(path))
            if (version := content["format_version"]) != FORMAT_VERSION:
                problem = f"has format version {version}, and this Kibitz reads {FORMAT_VERSION}"
                raise InputError(path, problem)
            items = {
                name: Item(int(item["case"]), item["group"], tuple(item["systems"]))
                for name, item in content["items"].items()
            }
            key = cls(SCALES[content["scale"]], list(content["systems"]), items, content["seed"])
            key._check()
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            problem = "is damaged; exporting the same files with the same options makes it again"
            raise InputError(path, problem) from error
        return key

    def _check(self) -> None:
        sides = {len(item.systems) for item in self.items.values()}
        named = {system for item in self.items.values() for system in item.systems}
        if sides != {len(self.scale.shown)} or named != set(self.systems):
            raise ValueError("the items do not fit the scale or the systems")
