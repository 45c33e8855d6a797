"""Every metric of generated text."""

from collections.abc import Sequence

from kibitz.metrics.bleu import bleu_ref, bleu_self
from kibitz.metrics.cider import cider
from kibitz.metrics.distinct import distinct
from kibitz.metrics.embedding import embedding_measures
from kibitz.metrics.looping import is_looping
from kibitz.metrics.measure import Measure, mean_of, pooled
from kibitz.metrics.meteor import meteor
from kibitz.metrics.rouge import rouge_l
from kibitz.metrics.sample import Sample, tokenized
from kibitz.metrics.vectors import WordVectors


def text_measures(
    samples: Sequence[Sample], vectors: WordVectors | None = None
) -> dict[str, Measure]:
    """Measures with an item for each sample, in order."""
    cut = tokenized(samples)
    written = [sample.hypotheses for sample in cut]
    return {
        **bleu_ref(cut),
        **(bleu_self(cut) if any(len(texts) > 1 for texts in written) else {}),
        "distinct@1": distinct(cut, 1),
        "distinct@2": distinct(cut, 2),
        "different": mean_of([len(set(filter(None, texts))) for texts in written]),
        "empty": pooled([[not text for text in texts] for texts in written], 100),
        "looping": pooled([list(map(is_looping, sample.hypotheses)) for sample in samples], 100),
        "rouge_l": rouge_l(cut),
        "cider": cider(cut),
        "meteor": meteor(cut),
        **({} if vectors is None else embedding_measures(cut, vectors)),
    }
