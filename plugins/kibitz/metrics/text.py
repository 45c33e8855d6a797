"""This module computes all the metrics of generated text at once."""

from collections.abc import Sequence

from kibitz.metrics.bleu import bleu_ref, bleu_self
from kibitz.metrics.cider import cider
from kibitz.metrics.diversity import distinct, is_looping
from kibitz.metrics.embedding import WordVectors, embedding_measures
from kibitz.metrics.measure import Measure, mean_of, pooled
from kibitz.metrics.meteor import meteor
from kibitz.metrics.rouge import rouge_l
from kibitz.metrics.sample import Sample, tokenized


def text_measures(
    samples: Sequence[Sample], vectors: WordVectors | None = None
) -> dict[str, Measure]:
    """Return each metric by its key. Every measure has one item for each sample, in order."""
    tokens = tokenized(samples)
    written = [sample.hypotheses for sample in tokens]
    return {
        **bleu_ref(tokens),
        **(bleu_self(tokens) if any(len(texts) > 1 for texts in written) else {}),
        "distinct@1": distinct(tokens, 1),
        "distinct@2": distinct(tokens, 2),
        "different": mean_of([len(set(filter(None, texts))) for texts in written]),
        "empty": pooled([[not text for text in texts] for texts in written], 100),
        "looping": pooled([list(map(is_looping, sample.hypotheses)) for sample in samples], 100),
        "rouge_l": rouge_l(tokens),
        "cider": cider(tokens),
        "meteor": meteor(tokens),
        **({} if vectors is None else embedding_measures(tokens, vectors)),
    }
