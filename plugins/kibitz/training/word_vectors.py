"""This module initializes word embeddings from counts of the training split's words.

A short run sees most words too seldom to learn their vectors from gradients. Each vector here has
a topic part, from the co-occurrence of context words with comment words, and a grammar part, from
the words just before and after it. Both are the leading singular vectors of the counts' positive
pointwise mutual information (PPMI).
"""

import logging
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from kibitz.core.model import WordLayers
from kibitz.corpus.examples import Examples

logger = logging.getLogger(__name__)

_EXAMPLES = 150_000  # a sample of this size is counted
_WORDS = 8192  # the commonest get a vector, and a dictionary lists them first
_NEIGHBOURS = 1024  # the commonest tell the grammar of the words beside them
_RANDOM_SHARE = 0.1  # of a vector's variance, to tell similar words apart
_GRAMMAR_SHARES = (0.15, 0.75)  # of the rarest word, which is mostly topic, and of the commonest
_COMMON = 1e-3  # a word of this frequency is halfway between them


@dataclass(frozen=True)
class _Counts:
    cooccurrences: Tensor  # [words, words], of a comment's word with a context's
    bigrams: Tensor  # [words, words], of a comment's word with the next
    unigrams: Tensor  # [vocabulary], in comments


@torch.no_grad()
def init_from_counts(layers: WordLayers, examples: Examples) -> None:
    """Move the embeddings towards fitted vectors, and set the output bias to log frequencies."""
    table = layers.embedding.weight
    vocabulary, width = table.shape
    counts = _count(examples, vocabulary)
    frequencies = F.normalize(counts.unigrams + 0.5, p=1, dim=0)
    topics = _ppmi_vectors(counts.cooccurrences + counts.cooccurrences.T, width)
    beside = torch.cat([counts.bigrams[:, :_NEIGHBOURS], counts.bigrams[:_NEIGHBOURS].T], 1)

    rows = table[: len(topics)]
    least, most = _GRAMMAR_SHARES
    grammar = least + (most - least) * (frequencies / (frequencies + _COMMON))[: len(rows), None]
    mixed = (
        (1 - _RANDOM_SHARE - grammar).sqrt() * topics
        + grammar.sqrt() * _ppmi_vectors(beside, width)
        + _RANDOM_SHARE**0.5 * F.normalize(rows)
    )
    rows.copy_(table.norm(dim=1).mean() * F.normalize(mixed))
    if layers.output is not None:
        layers.output.bias.copy_(frequencies.log())
    logger.info("fitted word vectors on %d examples", min(len(examples), _EXAMPLES))


def _count(examples: Examples, vocabulary: int) -> _Counts:
    """Count the words of a sample of examples. What repeats within one example counts once."""
    words = min(vocabulary, _WORDS)
    cooccurrences, bigrams = np.zeros((2, words, words), np.float32)
    unigrams = np.zeros(vocabulary, np.float32)
    for index in np.sort(np.random.default_rng(0).permutation(len(examples))[:_EXAMPLES]):
        example = examples[index]
        assert example.comment is not None
        context, comment = (each[each < words] for each in (example.context, example.comment))
        cooccurrences[comment[:, None], context] += 1
        bigrams[np.roll(comment, 1), comment] += 1
        unigrams[example.comment] += 1
    return _Counts(*map(torch.from_numpy, (cooccurrences, bigrams, unigrams)))


def _ppmi_vectors(counts: Tensor, width: int) -> Tensor:
    """Return [rows, width] unit vectors (0 for an empty row), and overwrite `counts`."""
    rows, columns = counts.sum(1, keepdim=True).clamp(min=1), counts.sum(0).clamp(min=1)
    ppmi = counts.div_(rows).mul_(rows.sum() / columns).clamp_(min=1).log_()
    vectors, singular_values, _ = torch.svd_lowrank(ppmi, min(width + 1, *ppmi.shape), niter=2)
    vectors = (vectors * singular_values.sqrt())[:, 1:]  # the first tells only how common a word is
    return F.pad(F.normalize(vectors), (0, width - vectors.shape[1]))
