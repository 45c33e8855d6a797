"""How much a model's latents carry, and the likelihood of real comments under it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from kibitz.core import Batch, Latent, ModelOutput
from kibitz.core.model import has_latents
from kibitz.core.word_loss import token_nll
from kibitz.corpus.examples import Example
from kibitz.inference.ranker import SUM, Ranking
from kibitz.inference.writer import Writer
from kibitz.metrics import Measure, mean_of, perplexity_of
from kibitz.progress import progress
from kibitz.training.dataset import batch_in_order

IMPORTANCE_SAMPLES = 10
_AT_ONCE = 128


@torch.no_grad()
def latent_measures(writer: Writer, examples: Sequence[Example], seed: int) -> dict[str, Measure]:
    """Of each example's comment. The perplexity sums out the latents and the sentiment."""
    comments = [np.asarray(example.comment) for example in examples]
    lengths = list(map(len, comments))
    if not has_latents(writer.model):
        ranker = writer.ranker(Ranking(SUM, rank_sentiment="mixed"))
        totals = ranker.scores(examples, [[comment[:-1]] for comment in comments])[SUM]
        return {"perplexity": perplexity_of(-np.concatenate(totals), lengths)}

    figures: dict[str, list[float]] = defaultdict(list)
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        for start in progress(range(0, len(examples), _AT_ONCE), "Weighing latents"):
            some = examples[start : start + _AT_ONCE]
            batch = batch_in_order(some, writer.task.dimensions, writer.device)
            for key, values in _figures(writer.model, batch).items():
                figures[key] += values.tolist()
    nats = figures.pop("nats")
    measures = {key: mean_of(values) for key, values in figures.items()}
    return measures | {"perplexity": perplexity_of(nats, lengths)}


def _figures(model: Any, batch: Batch) -> dict[str, Tensor]:
    outputs = [model(batch) for _ in range(IMPORTANCE_SAMPLES)]
    weights = torch.stack([_log_weight(output, batch) for output in outputs])
    figures = {"nats": np.log(IMPORTANCE_SAMPLES) - weights.logsumexp(0)}
    for name, latent in outputs[0].latents.items():
        figures[name] = _by_comment(latent.kl(), latent, batch)
        units = latent.active_units().expand(len(batch.context))
        figures["active_units" + name.removeprefix("kl")] = units
    if levels := [figures[name] for name in outputs[0].latents]:
        figures["kl"] = torch.stack(levels).sum(0)
    return figures


def _log_weight(output: ModelOutput, batch: Batch) -> Tensor:
    """log p(comment, sentiment, latents | context) - log q(latents), at one draw from q."""
    assert output.words is not None
    first_pass = token_nll(output.words).chunk(output.passes)[0]
    weight = -batch.packing().unpack(first_pass[:, None]).sum((1, 2))
    for latent in output.latents.values():
        weight += _by_comment(latent.log_ratio(), latent, batch)
    if output.sentiment_logits is not None and batch.sentiment is not None:
        weight -= F.cross_entropy(output.sentiment_logits, batch.sentiment, reduction="none")
    return weight


def _by_comment(values: Tensor, latent: Latent, batch: Batch) -> Tensor:
    return batch.packing().unpack(values[:, None]).sum((1, 2)) if latent.per_token else values
