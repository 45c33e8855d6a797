"""These tests, which `examples/gpu/check.sh` runs, try fp16 and bfloat16 on a GPU."""

import math

import pytest
import torch
from fairseq.utils import move_to_cuda

from kibitz.core.noise import Noise
from tests.commands import TINY_STOCK, fairseq, printed_lines, train
from tests.models.properties import MODELS, OWN_MODELS, build, random_examples, sample_of, short

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU with CUDA")


@pytest.mark.parametrize("flags", [*MODELS, "seq2seq_tiny", *TINY_STOCK.values()], ids=short)
@pytest.mark.parametrize("half", ["--fp16", "--precision=bf16"])
def test_it_trains_and_generates_in_half_precision(demo, tmp_path, flags, half):
    briefly = "--max-update 80 --lr 0.005 --batch-size 32 --log-interval 10 --eval-limit 8"
    checkpoint, log = train(demo.data, tmp_path, half, "--arch", *f"{flags} {briefly}".split())
    losses = [float(r.get("nll_loss", r["loss"])) for r in log if "loss" in r]
    assert all(map(math.isfinite, losses)) and losses[-1] < losses[0]
    if "matching" not in flags:
        printed = fairseq("generate", demo.data, "--path", checkpoint, half, "--eval-limit", 6)
        assert len(printed_lines(printed)) == 6


@pytest.mark.parametrize("flags", OWN_MODELS, ids=short)
def test_a_step_never_waits_for_the_gpu(flags):
    _, model, criterion = build(flags)
    model, sample = model.half().cuda(), move_to_cuda(sample_of(random_examples()))
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = criterion(model, sample)[0]
        loss.backward()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()


def test_the_noise_is_the_same_as_on_a_cpu():
    keys = torch.arange(-500, 500) * 0x1234567890ABC
    on_cpu, on_gpu = (Noise(each).fork("words").uniform(8) for each in (keys, keys.cuda()))
    assert torch.equal(on_cpu, on_gpu.cpu())
