"""These tests run fairseq's DDP in two processes on the CPU."""

import json
import socket
import subprocess
import sys

import pytest
import torch
from fairseq.distributed import ModuleProxyWrapper
from torch.nn.parallel import DistributedDataParallel

from tests.commands import ROOT
from tests.models.properties import MODELS, build, random_examples, sample_of, short

# This runs fairseq-train with each line of flags, and saves each replica: only the first process
# writes checkpoints. Starting a process takes longer than these runs, so they share one.
REPLICA = """
import json, sys, torch
import tests.preloaded
from fairseq.trainer import Trainer
from tests.commands import train

runs, rank, folder = json.loads(sys.argv[1]), *sys.argv[2:]
step, last = Trainer.train_step, {}

def noted(self, samples):
    last.update(ids=samples[0]["id"], weights=self.get_model().state_dict())
    return step(self, samples)

Trainer.train_step = noted
for number, (data, flags) in enumerate(runs):
    log = train(data, f"{folder}/{number}", *flags.split(), "--distributed-rank", rank)[1]
    torch.save(last | {"log": log}, f"{folder}/{number}-{rank}.pt")
"""
# c10d and no_c10d are other names for these two. The rest need fairscale and a GPU.
RUNS = [
    ("data", "sotvae_tiny --ddp-backend legacy_ddp"),
    ("post_data", "sarn_tiny --ddp-backend legacy_ddp"),
    ("data", "stream_lm_tiny --ddp-backend pytorch_ddp"),
    ("data", "sotvae_plus_tiny --ddp-backend pytorch_ddp --find-unused-parameters"),
]


def test_two_replicas_learn_from_different_batches_and_stay_equal(demo, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    common = (
        "--max-update 12 --warmup-updates 3 --eval-limit 8 --cpu --log-interval 3 "
        "--distributed-backend gloo --distributed-world-size 2 --distributed-no-spawn "
        f"--distributed-init-method tcp://127.0.0.1:{port}"
    )
    runs = [(str(getattr(demo, data)), f"{common} --arch {flags}") for data, flags in RUNS]
    line = [sys.executable, "-c", REPLICA, json.dumps(runs)]
    processes = [
        subprocess.Popen([*line, rank, tmp_path], cwd=ROOT, stderr=subprocess.PIPE, text=True)
        for rank in "01"
    ]
    try:
        errors = [process.communicate(timeout=240)[1] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [0, 0], errors

    for number, run in enumerate(RUNS):
        first, second = (torch.load(tmp_path / f"{number}-{rank}.pt") for rank in "01")
        assert set(first["ids"].tolist()).isdisjoint(second["ids"].tolist()), run
        torch.testing.assert_close(first["weights"], second["weights"], atol=0, rtol=0)
        losses = [float(record["nll_loss"]) for record in first["log"] if "nll_loss" in record]
        assert losses[-1] < losses[0] - 0.5, run


@pytest.fixture
def group_of_one():
    torch.distributed.init_process_group(
        "gloo", store=torch.distributed.HashStore(), rank=0, world_size=1
    )
    yield
    torch.distributed.destroy_process_group()


@pytest.mark.parametrize("flags", MODELS, ids=short)
@pytest.mark.parametrize("find_unused", [False, True])
def test_torchs_ddp_gives_each_model_its_own_gradients(group_of_one, flags, find_unused):
    _, model, criterion = build(flags)

    def gradients(wrapped):
        model.zero_grad()
        torch.manual_seed(0)
        criterion(wrapped, sample_of(random_examples()))[0].backward()
        return [each.grad.clone() for each in model.parameters()]

    expected = gradients(model)
    wrapped = ModuleProxyWrapper(DistributedDataParallel(model, find_unused_parameters=find_unused))
    for _ in range(2):  # a parameter that DDP has missed is noticed only in the next step
        torch.testing.assert_close(gradients(wrapped), expected)
