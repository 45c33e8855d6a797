"""These tests run fairseq's DDP in two processes on the CPU, and generation in shards."""

import socket
import subprocess
import sys

import pytest
import torch

from tests.commands import USER_DIR, fairseq, log_records, printed_lines

# fairseq-train, which then saves its own replica: only the first writes checkpoints.
REPLICA = """
import sys, torch
from fairseq.trainer import Trainer
from fairseq_cli.train import cli_main

out, step = sys.argv.pop(), Trainer.train_step

def saving(self, samples):
    log = step(self, samples)
    torch.save({"ids": samples[0]["id"], "weights": self.get_model().state_dict()}, out)
    return log

Trainer.train_step = saving
cli_main()
"""


@pytest.mark.parametrize(
    ("arch", "data"),
    [("sotvae_tiny", "data"), ("sotvae_plus_tiny", "data"), ("sarn_tiny", "post_data")],
)
def test_two_replicas_learn_from_different_batches_and_stay_equal(demo, tmp_path, arch, data):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = (
        f"--arch {arch} --max-update 30 --warmup-updates 5 --eval-limit 8 --cpu --log-format json "
        "--log-interval 5 --ddp-backend legacy_ddp --distributed-backend gloo "
        f"--distributed-world-size 2 --distributed-init-method tcp://127.0.0.1:{port} "
        "--distributed-no-spawn --distributed-rank"
    )
    script = [sys.executable, "-c", REPLICA]
    line = [*script, getattr(demo, data), "--user-dir", USER_DIR, *flags.split()]
    processes = [
        subprocess.Popen(
            [*line, rank, f"{rank}.pt"], cwd=tmp_path, stderr=subprocess.PIPE, text=True
        )
        for rank in "01"
    ]
    try:
        logs = [process.communicate(timeout=180)[1] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [0, 0], logs

    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in "01")
    assert set(first["ids"].tolist()).isdisjoint(second["ids"].tolist())
    torch.testing.assert_close(first["weights"], second["weights"], atol=0, rtol=0)
    losses = [float(record["nll_loss"]) for record in log_records(logs[0]) if "nll_loss" in record]
    assert losses[-1] < losses[0] - 0.5


def test_the_shards_of_a_generation_add_up_to_the_whole(demo):
    flags = ("--path", demo.checkpoint, "--sampling-latents", 3)
    flags += ("--eval-limit", 20, "--batch-size", 4)
    whole, *shards = (
        printed_lines(fairseq("generate", demo.data, *flags, *extra))
        for extra in ((), *(("--num-shards", 2, "--shard-id", shard) for shard in (0, 1)))
    )
    assert shards[0] | shards[1] == whole and sum(map(len, shards)) == 20 and all(shards)
