"""A few generated comments at each validation, in the log and in TensorBoard."""

import logging
from collections.abc import Mapping
from pathlib import Path
from textwrap import indent
from typing import Any

import torch
from fairseq import utils
from fairseq.distributed.utils import get_global_rank
from torch.utils.tensorboard import SummaryWriter

from kibitz.corpus.profile import Profile
from kibitz.decoding.generator import Generator
from kibitz.tasks.dataset import CommentDataset

logger = logging.getLogger(__name__)

_PREVIEWS = 3


def log_previews(
    generator: Generator,
    model: torch.nn.Module,
    dataset: CommentDataset,
    profile: Profile,
    tensorboard_logdir: str | None,
    stats: Mapping[str, Any],
) -> None:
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
