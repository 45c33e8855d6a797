"""This package holds what ships with the default model, `starter`. docs/starter.md describes it.

data/        the model-written corpus, and the LoRA adapters that were trained on it
corpus.py    reads the corpus
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kibitz.starter.corpus import DATA

OPENING = "Viewers react to a video in its live chat."
RECOGNIZER = "whisper:base"
DESCRIBER = "HuggingFaceTB/SmolVLM-256M-Instruct", "d039ab0d4b9311b617e8ffec1d06c8464364aeb3"
ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# Their backbone writes too poorly, so it only chooses among the corpus's own reactions.
CHOSEN_FROM_CORPUS = ("zh", "ja")
_KANA, _HAN, _LATIN = map(re.compile, ("[ぁ-ヺ]", "[\u3400-\u9fff]", "[A-Za-z]+"))


@dataclass(frozen=True)
class Part:
    """A Part is a backbone at one commit, with the adapter that gives it a viewer's voice."""

    backbone: str
    revision: str
    size: str
    lora_rank: int
    adapter: Path
    draws: int  # to choose among at a moment, which is as many as keep ahead of a video

    @property
    def settings(self) -> dict[str, Any]:
        """Return the flags of `pretrained_lm` with which the adapter was trained."""
        named = {"backbone": self.backbone, "backbone_revision": self.revision}
        return named | {"lora_rank": self.lora_rank, "opening": OPENING, "shortest_pause": 0}


_ENGLISH = Part(
    "HuggingFaceTB/SmolLM2-1.7B-Instruct",
    "31b70e2e869a7173562077fd711b654946d38674",
    "3.4 GB",
    lora_rank=2,
    adapter=DATA / "en.safetensors",
    draws=5,
)
_CHINESE_AND_JAPANESE = Part(
    "ibm-granite/granite-4.0-350m",
    "bd8a1497065c0d6ba1ef19af6b0d2b14bacf71c2",
    "0.7 GB",
    lora_rank=4,
    adapter=DATA / "zh-ja.safetensors",
    draws=12,
)
PARTS = {"en": _ENGLISH, "zh": _CHINESE_AND_JAPANESE, "ja": _CHINESE_AND_JAPANESE}


def part_named(backbone: str) -> Part | None:
    """Return the part that `--backbone starter`, `starter:zh` or `starter:ja` stands for."""
    name, _, language = backbone.partition(":")
    return PARTS.get(language or "en") if name == "starter" else None


def language_of(texts: Iterable[str]) -> str:
    """Return `zh` or `ja` if the texts are mostly in that script, and `en` for any other."""
    text = " ".join(texts)
    kana, han, words = (len(script.findall(text)) for script in (_KANA, _HAN, _LATIN))
    if kana + han <= words:
        return "en"
    return "ja" if kana > han / 5 else "zh"
