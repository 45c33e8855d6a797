"""This module reads a plain `fairseq-preprocess` folder as posts and comments."""

from pathlib import Path

import numpy as np
from fairseq.data import Dictionary, data_utils

from kibitz.corpus.profile import Profile
from kibitz.corpus.threads import TASK, Pairs, Side
from kibitz.errors import InputError
from kibitz.text import TOKENIZERS, Vocabulary
from kibitz.text.vocabulary import SPECIALS

_FILLER = "madeupword"  # fairseq pads a dictionary with these


class DataBin:
    """A DataBin opens the folder and joins its dictionaries, since a model has one embedding."""

    def __init__(self, folder: Path, source_lang: str | None, target_lang: str | None) -> None:
        self._folder = folder
        pairs = sorted({path.name.split(".")[1] for path in folder.glob("*.*-*.*.bin")})
        if not pairs:
            raise InputError(
                folder, "is not a folder from `kibitz prepare`, nor one from fairseq-preprocess"
            )
        if not (source_lang and target_lang):
            if len(pairs) > 1 or pairs[0].count("-") > 1:
                raise InputError(
                    folder, f"holds {', '.join(pairs)}; give --source-lang and --target-lang"
                )
            source_lang, target_lang = pairs[0].split("-")
        self._languages = (source_lang, target_lang)
        self._dictionaries = [self._dictionary(language) for language in self._languages]

        # A count of 0 marks a token that is never generated: a filler, or a word only in posts.
        source, target = self._dictionaries
        counts = {
            word: 0 if word.startswith(_FILLER) else max(count, 1)
            for word, count in list(zip(target.symbols, target.count, strict=True))[len(SPECIALS) :]
        }
        counts |= {word: 0 for word in source.symbols if word not in target}
        self.profile = Profile(TASK, Vocabulary(TOKENIZERS["space"](), counts), sentiments=())

    def pairs(self, split: str, post_tokens: int, comment_tokens: int) -> Pairs:
        sides = []
        joined = {symbol: index for index, symbol in enumerate(self.profile.vocabulary.symbols)}
        for language, dictionary, limit in zip(
            self._languages, self._dictionaries, (post_tokens, comment_tokens), strict=True
        ):
            renumbering = np.array([joined[symbol] for symbol in dictionary.symbols])
            sentences = _Binarized(self._prefix(split, language), renumbering)
            sides.append(Side(sentences, np.arange(len(sentences.lengths())), limit))
        if len(sides[0].rows) != len(sides[1].rows):
            raise InputError(self._folder, f"has unequal numbers of posts and comments in {split}")
        return Pairs(sides[0], sides[1])

    def _dictionary(self, language: str) -> Dictionary:
        path = self._folder / f"dict.{language}.txt"
        if not path.is_file():
            raise InputError(path, "does not exist")
        return Dictionary.load(str(path))

    def _prefix(self, split: str, language: str) -> Path:
        for pair in (self._languages, self._languages[::-1]):
            prefix = self._folder / f"{split}.{'-'.join(pair)}.{language}"
            if Path(f"{prefix}.bin").exists():
                return prefix
        raise InputError(self._folder, f"has no {split} split for {language}")


class _Binarized:
    def __init__(self, prefix: Path, renumbering: np.ndarray) -> None:
        self._dataset = data_utils.load_indexed_dataset(str(prefix))
        self._renumbering = renumbering

    def __getitem__(self, index: int) -> np.ndarray:
        return self._renumbering[self._dataset[index].numpy()[:-1]]

    def lengths(self) -> np.ndarray:
        return self._dataset.sizes - 1
