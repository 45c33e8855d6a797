"""This module uses a Hugging Face text classifier as a sentiment labeller."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kibitz.errors import InputError, KibitzError
from kibitz.sentiment.labeller import Labeller, Labels, class_index, smallest_scale, standard_name
from kibitz.text.pretrained import load_pretrained

BATCH_SIZE = 32
MAX_TOKENS = 512
_AUTO_CLASS = "AutoModelForSequenceClassification"


class HubLabeller(Labeller):
    """A HubLabeller runs a pretrained classifier, and maps its outputs to sentiment classes."""

    def __init__(self, source: str, stated: Sequence[str] = ()) -> None:
        """`stated` gives the class of each output, for a model whose own names are unclear."""
        self._tokenizer, self._model, missing = load_pretrained(source, _AUTO_CLASS, "classifier")
        if missing:  # the labels would be random
            problem = "has no trained weights for classifying; name a sentiment model"
            raise InputError(source, problem)
        shown = Path(source).resolve().name if Path(source).is_dir() else source
        self.name = f"{shown}#{','.join(stated)}" if stated else shown

        config = self._model.config
        outputs = [str(config.id2label[index]) for index in sorted(config.id2label)]
        self._class_of_output = _class_of_output(source, outputs, stated)
        # RoBERTa and similar models reserve two positions.
        positions = getattr(config, "max_position_embeddings", 0) - 2
        limits = MAX_TOKENS, self._tokenizer.model_max_length, positions
        self._max_tokens = min(limit for limit in limits if limit > 0)

    def label(self, texts: Sequence[str], classes: int) -> Labels:
        import torch

        encoded = [
            self._tokenizer(text, truncation=True, max_length=self._max_tokens) for text in texts
        ]
        # Only texts of one length share a batch: some models cannot pad, or do not mask it.
        lengths = np.array([len(tokens["input_ids"]) for tokens in encoded], dtype=int)
        size = BATCH_SIZE if getattr(self._model.config, "pad_token_id", None) is not None else 1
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


def _class_of_output(source: str, outputs: list[str], stated: Sequence[str]) -> np.ndarray:
    """Return an [outputs, classes] matrix with a 1 where an output stands for a class."""
    if len(outputs) < 2:
        raise InputError(source, "gives one number, not classes; name a classifier")
    hint = (
        f"give a class for each of its {len(outputs)} outputs ({', '.join(outputs)}), in that "
        f"order, as in --labeller '{source}#negative,{'...,' * (len(outputs) > 2)}positive'"
    )
    if not stated and not all(standard_name(output) for output in outputs):
        raise InputError(source, f"its label names do not say which is positive; {hint}")
    stated = stated or outputs
    if len(stated) != len(outputs):
        raise InputError(source, hint)
    classes = smallest_scale(stated)
    try:
        return np.eye(classes)[[class_index(name, classes) for name in stated]]
    except KibitzError as error:
        raise InputError(source, str(error)) from error
