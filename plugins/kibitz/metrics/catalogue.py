"""This module lists each metric's label, table, better direction and number of decimals."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

GROUPS = ("Ranking", "Diversity", "Overlap with real comments", "Control", "Latents")
_RANKING, _DIVERSITY, _OVERLAP, _CONTROL, _LATENTS = GROUPS
GROUPS_OF_WRITING = (_DIVERSITY, _OVERLAP, _CONTROL)  # these depend on how comments are decoded


@dataclass(frozen=True)
class MetricInfo:
    """A MetricInfo says how one metric is shown in a table."""

    label: str
    group: str
    higher_is_better: bool | None  # None where neither more nor less is better in itself
    digits: int


_KNOWN = {
    "r@1": MetricInfo("R@1", _RANKING, True, 1),
    "r@5": MetricInfo("R@5", _RANKING, True, 1),
    "r@10": MetricInfo("R@10", _RANKING, True, 1),
    "mr": MetricInfo("MR", _RANKING, False, 1),
    "mrr": MetricInfo("MRR", _RANKING, True, 3),
    "mrr_unseen": MetricInfo("MRR unseen", _RANKING, True, 3),
    "bleu_self@1": MetricInfo("BLEU_self@1", _DIVERSITY, False, 1),
    "bleu_self@4": MetricInfo("BLEU_self@4", _DIVERSITY, False, 1),
    "distinct@1": MetricInfo("Distinct-1", _DIVERSITY, True, 1),
    "distinct@2": MetricInfo("Distinct-2", _DIVERSITY, True, 1),
    "different": MetricInfo("Different", _DIVERSITY, True, 2),
    "empty": MetricInfo("Empty", _DIVERSITY, False, 1),
    "looping": MetricInfo("Looping", _DIVERSITY, False, 1),
    "copied": MetricInfo("Copied", _DIVERSITY, None, 1),  # real viewers copy too
    "copied_loosely": MetricInfo("Copied loosely", _DIVERSITY, None, 1),
    "stock": MetricInfo("Stock phrases", _DIVERSITY, None, 1),
    "bleu_ref@1": MetricInfo("BLEU_ref@1", _OVERLAP, True, 1),
    "bleu_ref@4": MetricInfo("BLEU_ref@4", _OVERLAP, True, 2),
    "rouge_l": MetricInfo("ROUGE-L", _OVERLAP, True, 1),
    "cider": MetricInfo("CIDEr", _OVERLAP, True, 3),
    "meteor": MetricInfo("METEOR", _OVERLAP, True, 1),
    "average": MetricInfo("Average", _OVERLAP, True, 1),
    "extrema": MetricInfo("Extrema", _OVERLAP, True, 1),
    "greedy": MetricInfo("Greedy", _OVERLAP, True, 1),
    "control": MetricInfo("Control", _CONTROL, True, 1),
    "predictor_f1": MetricInfo("Predictor F1", _CONTROL, True, 1),
    "context_gain": MetricInfo("Context gain", _LATENTS, True, 2),
    "speech_gain": MetricInfo("Speech gain", _LATENTS, True, 2),
    "frame_gain": MetricInfo("Frame gain", _LATENTS, True, 2),
    "kl": MetricInfo("KL", _LATENTS, None, 2),
    "active_units": MetricInfo("Active units", _LATENTS, None, 0),
    "perplexity": MetricInfo("Perplexity", _LATENTS, False, 1),
}
_FAMILIES = ("mrr", "control", "kl", "active_units")  # each has variants, such as `kl_word`

ORDER = tuple(_KNOWN)


def describe(key: str) -> MetricInfo:
    """Return how to show a metric. An unknown key is its own label, in the last group."""
    family = _family(key)
    if family == key:
        return _KNOWN.get(key, MetricInfo(key, GROUPS[-1], None, 2))
    info = _KNOWN[family]
    return replace(info, label=f"{info.label} ({key.removeprefix(family + '_')})")


def in_order(keys: Iterable[str]) -> list[str]:
    """Return each key once, sorted by `ORDER`. `kl_word` follows `kl`; unknown keys come last."""

    def place(key: str) -> tuple[int, bool]:
        family = _family(key)
        return ORDER.index(family) if family in _KNOWN else len(ORDER), family != key

    return sorted(dict.fromkeys(keys), key=place)


def _family(key: str) -> str:
    if key in _KNOWN:
        return key
    return next((family for family in _FAMILIES if key.startswith(f"{family}_")), key)
