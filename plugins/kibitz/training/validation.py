"""This module adds to fairseq-train's validation: the gains, the MRR and a few sample comments."""

import logging
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from textwrap import indent
from typing import Any

import numpy as np
import torch
from fairseq import utils
from fairseq.distributed.utils import get_global_rank
from torch.utils.tensorboard import SummaryWriter

from kibitz.corpus.examples import Example
from kibitz.corpus.profile import Profile, read_meta
from kibitz.decoding.generator import Generator
from kibitz.errors import KibitzError
from kibitz.evaluation.gain import CONTEXT_GAIN, GAINS, Gain, evaluating, input_gains
from kibitz.metrics.measure import estimate
from kibitz.training.dataset import CommentDataset

logger = logging.getLogger(__name__)

MRR = "mrr"
LARGER_IS_BETTER = (MRR, *GAINS)
_MOST_EXAMPLES = 500
_PREVIEWS = 3
_SEED = 1  # not the run's, so that runs with different seeds are measured alike
_INPUTS = dict(zip(GAINS, ("context", "speech", "frames"), strict=True))


class Validation:
    """This measures one training run, on the same sample of each split every time."""

    def __init__(self, task: Any, metric: str) -> None:
        """`metric` is the one that chooses the best checkpoint. Only `mrr` causes any ranking."""
        self._task, self._metric = task, metric
        self._ranking = cache(self._build_ranking)
        self._examples = cache(self._draw_examples)
        self._last_gains: dict[str, dict[str, Gain]] = {}  # by split

    def figures(self, model: Any, split: str) -> dict[str, float]:
        """Return the gains that the split has, and the MRR if the run asks for it."""
        gains = self._last_gains[split] = self._gains(model, split)
        figures = {name: float(gain.nats[gain.is_measured].mean()) for name, gain in gains.items()}
        if self._metric == MRR:
            with evaluating(model, next(model.parameters()).device):
                figures[MRR] = self._ranking(split)(model)
        return figures

    def check_metric(
        self, model: Any, split: str, criterion_metrics: Callable[[], Collection[str]]
    ) -> None:
        """Refuse a metric that validation will not give, before any training is spent."""
        metric = self._metric
        if metric == MRR:
            self._ranking(split)
        elif metric in GAINS:
            if metric not in self._gains(model, split):
                needs = f"a model that takes {_INPUTS[metric]}, and {_INPUTS[metric]}"
                needs = "examples" if metric == CONTEXT_GAIN else needs
                raise KibitzError(
                    f"--best-checkpoint-metric {metric} needs {needs} from at least two videos or "
                    f"posts in the {split} split"
                )
        elif metric != "loss" and metric not in (logged := criterion_metrics()):
            choices = ", ".join([*logged, *self._gains(model, split), MRR])
            raise KibitzError(
                f"--best-checkpoint-metric {metric} is not a figure of this run's validation; "
                f"choose from {choices}"
            )

    def warn_of_no_gain(self) -> None:
        """Say so if, at the last validation of the first split, a gain's interval reached zero."""
        if not self._last_gains:
            return
        split, gains = next(iter(self._last_gains.items()))
        groups = [example.group for example in self._examples(split)]
        finite = {name: gain for name, gain in gains.items() if np.isfinite(gain.nats).all()}
        found = {name: estimate(gain.measure(), groups, _SEED) for name, gain in finite.items()}
        if not (unread := {name: each for name, each in found.items() if each.low <= 0}):
            return
        logger.warning(
            "This model shows no sign of reading its %s: at the last validation, %s. A real "
            "comment fits another video or post about as well as its own, so what the model "
            "writes or ranks first may have nothing to do with that input. Train for more "
            "updates, try another --lr or --arch, and check that the comments belong with their "
            "input. With few validation videos or posts, a small gain can also go unseen.",
            " or its ".join(_INPUTS[name] for name in unread),
            " and ".join(
                f"{name} was {each.value:.3f} nats (95% interval {each.low:.3f} to {each.high:.3f})"
                for name, each in unread.items()
            ),
        )

    def _build_ranking(self, split: str) -> Callable[[Any], float]:
        from kibitz.evaluation.validation_ranking import ValidationRanking  # it is slow to import

        cases = min(self._task.cfg.eval_limit or _MOST_EXAMPLES, _MOST_EXAMPLES)
        return ValidationRanking(self._task, split, cases)

    def _gains(self, model: Any, split: str) -> dict[str, Gain]:
        return input_gains(model, self._examples(split), self._task.dimensions, _SEED)

    def _draw_examples(self, split: str) -> list[Example]:
        """Draw the split's sample, sorted by context length so that batches need less padding."""
        dataset = self._task.dataset(split)
        rows = np.random.default_rng(_SEED).permutation(dataset.served)[:_MOST_EXAMPLES]
        examples = sorted((dataset.examples[row] for row in rows), key=lambda e: len(e.context))
        reverse = getattr(self._task.cfg, "reverse", False)
        if reverse or not read_meta(Path(self._task.cfg.data)):
            return _grouped_by_post(examples, reverse)
        return examples


def _grouped_by_post(examples: list[Example], reverse: bool) -> list[Example]:
    """Group examples by their post's words. Reversed and fairseq-preprocess pairs have no id."""
    posts: dict[bytes, int] = {}
    words = [np.asarray(each.comment if reverse else each.context).tobytes() for each in examples]
    return [
        replace(example, group=posts.setdefault(post, len(posts)))
        for example, post in zip(examples, words, strict=True)
    ]


def log_previews(
    generator: Generator,
    model: torch.nn.Module,
    dataset: CommentDataset,
    profile: Profile,
    tensorboard_logdir: str | None,
    stats: Mapping[str, Any],
) -> None:
    """Log what the model writes for a few validation examples, beside the true comments."""
    if get_global_rank() != 0:
        return
    stride = max(1, len(dataset.served) // _PREVIEWS)
    sample = dataset.collater(
        [dataset[i] for i in dataset.served[stride // 2 :: stride][:_PREVIEWS]]
    )
    if next(model.parameters()).is_cuda:
        sample = utils.move_to_cuda(sample)

    decode, lines = profile.vocabulary.decode, []
    for row, hypotheses in enumerate(generator.generate([model], sample)):
        lines.append(f"context: {decode(sample['net_input']['src_tokens'][row].tolist())}")
        lines.append(f"  real: {decode(sample['target'][row].tolist())}")
        for each in hypotheses:
            asked = each.get("sentiment")
            mark = "generated" if asked is None else f"generated, {profile.sentiments[asked]}"
            lines.append(f"  {mark}: {decode(each['tokens'].tolist())}")
    text = "\n".join(lines)

    logger.info("samples\n%s", text)
    if tensorboard_logdir:
        with SummaryWriter(str(Path(tensorboard_logdir, "samples"))) as writer:
            # TensorBoard renders Markdown; in an indented block, viewers' text stays text.
            writer.add_text("comments", indent(text, "    "), stats["num_updates"])
