"""Comments as vectors, [comments, features], to be laid out on a plane."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from kibitz.errors import InputError
from kibitz.text.pretrained import load_pretrained

Embed = Callable[[Sequence[str]], np.ndarray]

_FEATURES = 50
_BATCH, _MOST_TOKENS = 64, 64


def character_vectors(texts: Sequence[str]) -> np.ndarray:
    from sklearn.decomposition import TruncatedSVD
    from sklearn.feature_extraction.text import TfidfVectorizer

    weights = TfidfVectorizer(analyzer="char", ngram_range=(1, 2)).fit_transform(texts)
    if min(weights.shape) <= _FEATURES:
        return weights.toarray()
    return TruncatedSVD(_FEATURES, random_state=0).fit_transform(weights)


@lru_cache(maxsize=1)  # loaded to check it before an evaluation, and used after
def load_encoder(source: str) -> Embed:
    """The mean of a Hugging Face encoder's last states."""
    import torch

    tokenizer, model, missing = load_pretrained(source, "AutoModel", "encoder")
    if any("pooler" not in key for key in missing):  # the pooler is not used
        raise InputError(source, "lacks some of its weights; name a trained text encoder")
    if model.config.is_encoder_decoder or tokenizer.pad_token is None:
        raise InputError(source, "is a model that writes text; name an encoder, such as BERT")
    # RoBERTa and its kin keep two positions for themselves.
    positions = getattr(model.config, "max_position_embeddings", 0) - 2
    most_tokens = min(limit for limit in (_MOST_TOKENS, positions) if limit > 0)

    def embed_batch(texts: list[str]) -> np.ndarray:
        tokens = tokenizer(
            texts, padding=True, truncation=True, max_length=most_tokens, return_tensors="pt"
        ).to(model.device)
        with torch.no_grad():
            states = model(**tokens).last_hidden_state  # [texts, tokens, features]
        mask = tokens["attention_mask"].unsqueeze(2)
        return ((states * mask).sum(1) / mask.sum(1).clamp(min=1)).cpu().numpy()

    def embed(texts: Sequence[str]) -> np.ndarray:
        starts = range(0, len(texts), _BATCH)
        return np.concatenate([embed_batch(list(texts[at : at + _BATCH])) for at in starts])

    return embed
