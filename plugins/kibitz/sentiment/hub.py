"""A Hugging Face text classifier as a labeller."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kibitz.errors import InputError, KibitzError
from kibitz.sentiment.labeller import Labeller, Labels, class_index, smallest_scale, standard_name
from kibitz.text.pretrained import load_pretrained

BATCH = 32
MOST_TOKENS = 512


class HubLabeller(Labeller):
    def __init__(self, source: str, meanings: Sequence[str] = ()) -> None:
        """`meanings` names the class of each of the model's outputs, where its own names do not."""
        self._tokenizer, self._model = _load(source)
        shown = Path(source).resolve().name if Path(source).is_dir() else source
        self.name = f"{shown}#{','.join(meanings)}" if meanings else shown

        config = self._model.config
        outputs = [str(config.id2label[index]) for index in sorted(config.id2label)]
        self._class_of_output = _class_of_output(source, outputs, meanings)
        # RoBERTa and its kin keep two positions for themselves.
        positions = getattr(config, "max_position_embeddings", 0) - 2
        limits = MOST_TOKENS, self._tokenizer.model_max_length, positions
        self._most_tokens = min(limit for limit in limits if limit > 0)

    def label(self, texts: Sequence[str], classes: int) -> Labels:
        import torch

        encoded = [
            self._tokenizer(text, truncation=True, max_length=self._most_tokens) for text in texts
        ]
        # Only texts of one length share a batch: not every model can pad, or ignores padding.
        lengths = np.array([len(tokens["input_ids"]) for tokens in encoded], dtype=int)
        size = BATCH if getattr(self._model.config, "pad_token_id", None) is not None else 1
        logits = torch.zeros(len(texts), len(self._class_of_output), dtype=torch.float64)
        for length in np.unique(lengths[lengths > 0]):
            for rows in torch.from_numpy(np.flatnonzero(lengths == length)).split(size):
                inputs = {
                    key: torch.tensor([encoded[row][key] for row in rows]).to(self._model.device)
                    for key in encoded[0]
                }
                with torch.no_grad():
                    logits[rows] = self._model(**inputs).logits.to(logits)
        probabilities = logits.softmax(dim=1).numpy() @ self._class_of_output
        return Labels.from_probabilities(probabilities, classes)


def _load(source: str) -> tuple[Any, Any]:
    tokenizer, model, missing = load_pretrained(
        source, "AutoModelForSequenceClassification", "classifier"
    )
    if missing:  # the labels would be noise
        raise InputError(source, "has no trained weights for classifying; name a sentiment model")
    return tokenizer, model


def _class_of_output(source: str, outputs: list[str], meanings: Sequence[str]) -> np.ndarray:
    """[outputs, classes], with a 1 where an output stands for a class."""
    if len(outputs) < 2:
        raise InputError(source, "gives one number, not classes; name a classifier")
    how = (
        f"give a class for each of its {len(outputs)} outputs ({', '.join(outputs)}), in that "
        f"order, as in --labeller '{source}#negative,{'...,' * (len(outputs) > 2)}positive'"
    )
    if not meanings and not all(standard_name(output) for output in outputs):
        raise InputError(source, f"its label names do not say which is positive; {how}")
    meanings = meanings or outputs
    if len(meanings) != len(outputs):
        raise InputError(source, how)
    classes = smallest_scale(meanings)
    try:
        return np.eye(classes)[[class_index(meaning, classes) for meaning in meanings]]
    except KibitzError as error:
        raise InputError(source, str(error)) from error
