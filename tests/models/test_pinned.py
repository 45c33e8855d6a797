"""These tests pin each architecture's seeded loss, ranking and generation against refactoring.

After a change that is meant to move them, run `python -m tests.models.test_pinned`.
"""

import json
from pathlib import Path

import pytest
import torch

from kibitz.inference.commenter import Commenter
from kibitz.inference.loading import build_pipeline
from tests.commands import TINY_STOCK
from tests.models.properties import MODELS, build, random_examples, sample_of, short

PINNED = Path(__file__).with_name("pinned.json")
SOTVAE_VARIANTS = [
    "--dropout 0.1",
    "--diversity off --coattention coa1 --batch-attention batchformer",
    "--diversity sentiment --coattention coa2 --batch-attention batchformer_coattention",
    "--diversity gaussian --coattention off --batch-attention batchformer_parallel",
]
ARCHITECTURES = [
    *MODELS,
    *(f"sotvae_tiny {flags}" for flags in SOTVAE_VARIANTS),
    "seq2seq_tiny",
    TINY_STOCK["transformer"],
]


def figures(flags):
    # Fitted vectors are singular vectors, whose signs differ between builds of LAPACK.
    has_vectors = not flags.startswith(("sotvae_plus", "latent_seq2seq", "transformer"))
    task, model, criterion = build(flags + " --word-vectors random" * has_vectors)
    loss, _, logged = criterion(model.train(), sample_of(random_examples()))
    loss.backward()
    gradients = [each.grad.flatten() for each in model.parameters() if each.grad is not None]
    numbers = {name: float(value) for name, value in logged.items()}
    numbers["gradient"] = float(torch.cat(gradients).norm())

    commenter = Commenter(build_pipeline(task, model.eval(), "fp32"))
    context, frames = ["1 2 3", "4 5"], random_examples()[0].frames
    scores = commenter.rank(context, ["1 2", "7 8 9"], frames)
    numbers |= {f"score {index}": score for index, score in enumerate(scores)}
    texts = []
    if getattr(model, "writes", True):
        # The words are numbers, which moderation would take for a phone's.
        written = commenter.suggest(context, frames, n=2, oversample=1, seed=1, allow=["personal"])
        texts = [" ".join(each.text.split()[:5]) for each in written]
    return {"numbers": numbers, "texts": texts}


@pytest.mark.parametrize("flags", ARCHITECTURES, ids=short)
def test_it_computes_what_it_did(flags):
    now, then = figures(flags), json.loads(PINNED.read_text())[flags]
    assert now["numbers"] == pytest.approx(then["numbers"], rel=1e-4, abs=1e-4)
    assert now["texts"] == then["texts"]


if __name__ == "__main__":
    rows = (f"{json.dumps(flags)}: {json.dumps(figures(flags))}" for flags in ARCHITECTURES)
    PINNED.write_text("{\n" + ",\n".join(rows) + "\n}\n")
