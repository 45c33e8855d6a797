"""These tests cover the gains and the MRR in fairseq-train's validation."""

import logging
import random
import socket
import subprocess

import pytest
import torch
from fairseq.logging import progress_bar
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from kibitz.corpus.danmaku import prepare_danmaku
from kibitz.corpus.posts import prepare_posts
from kibitz.corpus.preparation import Settings
from kibitz.errors import KibitzError
from kibitz.evaluation.entry import Entry
from kibitz.evaluation.protocol import Protocol, evaluate
from kibitz.training import validation
from tests.commands import USER_DIR, command_line, log_records, refusal, train, write_rows

TWO_VALIDATIONS = ("--max-update", 2, "--save-interval-updates", 1, "--eval-limit", 24)


def prepare(folder, comments, topic):
    """Each comment is unique, and starts with its video's topic."""
    rng = random.Random(0)
    for video, split in enumerate(["train"] * 6 + ["valid"] * 6 + ["test"]):
        rows = [
            {"time": tick, "text": f"{topic(video)} w{rng.randrange(30)} w{rng.randrange(30)}"}
            for tick in range(comments)
        ]
        write_rows(folder / "src" / split / f"{video}.jsonl", rows)
    prepare_danmaku(folder / "src", folder / "data", Settings("space", 300))
    return folder / "data"


@pytest.fixture(scope="module")
def topics(tmp_path_factory):
    return prepare(tmp_path_factory.mktemp("topics"), 200, lambda video: f"topic{video % 6}")


@pytest.fixture(scope="module")
def short_videos(tmp_path_factory):
    return prepare(tmp_path_factory.mktemp("short"), 20, lambda video: "same")


@pytest.fixture
def warned(caplog, monkeypatch):
    """`train` replaces the root logger's handlers, so this one listens at the source."""
    monkeypatch.setattr(validation.logger, "handlers", [caplog.handler])
    return lambda: [each.message for each in caplog.records if each.levelno == logging.WARNING]


def validations(log):
    return [record for record in log if "valid_loss" in record]


def test_a_run_that_cannot_read_logs_a_gain_of_zero_and_warns_once(short_videos, tmp_path, warned):
    flags = ("--arch", "seq2seq_tiny", "--context-comments", 0, *TWO_VALIDATIONS)
    _, log = train(short_videos, tmp_path, *flags)
    assert [float(record["valid_context_gain"]) for record in validations(log)] == [0, 0]
    assert not {"valid_frame_gain", "valid_mrr"} & set(validations(log)[0])
    [warning] = warned()
    assert "no sign of reading its context:" in warning and "Train for more updates" in warning


def test_a_run_that_reads_keeps_its_largest_gain_unwarned(topics, tmp_path, warned, monkeypatch):
    monkeypatch.setattr(progress_bar, "_tensorboard_writers", {})  # left by an earlier run
    flags = ("--arch", "sotvae_plus_tiny", "--best-checkpoint-metric", "context_gain")
    _, log = train(topics, tmp_path, *flags, *TWO_VALIDATIONS)
    gains = [float(record["valid_context_gain"]) for record in validations(log)]
    best = torch.load(tmp_path / "checkpoint_best.pt")["extra_state"]["val_loss"]
    assert min(gains) > 0.1 and best == pytest.approx(max(gains)) and not warned()
    board = EventAccumulator(str(tmp_path / "tensorboard" / "valid")).Reload()
    assert [event.value for event in board.Scalars("context_gain")] == pytest.approx(gains)


@pytest.mark.parametrize("arch", ["sotvae_tiny", "matching_transformer_tiny"])
def test_frames_have_a_gain_in_validation_and_in_evaluation(demo, tmp_path, arch):
    checkpoint, log = train(demo.data, tmp_path, "--arch", arch, *TWO_VALIDATIONS)
    assert {"valid_context_gain", "valid_frame_gain"} <= set(validations(log)[-1])
    protocol = Protocol(limit=24, parts=["latents"])
    found = evaluate(demo.data, [Entry("model", checkpoint)], None, protocol).as_json()["metrics"]
    for name in ("context_gain", "frame_gain"):
        assert found[name]["low"] < found[name]["value"] < found[name]["high"]


def test_the_best_checkpoint_has_the_largest_mrr_of_kibitz_evaluate(topics, tmp_path):
    flags = ("--arch", "sotvae_tiny", *TWO_VALIDATIONS)
    train(topics, tmp_path, *flags, "--max-update", 1)  # its best loss must not count as an MRR
    _, log = train(topics, tmp_path, *flags, "--max-update", 3, "--best-checkpoint-metric", "mrr")
    logged = [float(record["valid_mrr"]) for record in validations(log)]
    protocol = Protocol(split="valid", limit=24, parts=["ranking"])
    for name, expected in [("last", logged[-1]), ("best", max(logged))]:
        report = evaluate(topics, [Entry(name, tmp_path / f"checkpoint_{name}.pt")], None, protocol)
        assert report.as_json()["metrics"]["mrr"]["value"] == pytest.approx(expected, abs=1e-4)
    assert float(validations(log)[-1]["valid_best_mrr"]) == max(logged)


def test_replies_are_ranked_as_kibitz_evaluate_ranks_them(tmp_path):
    for split in ("train", "valid", "test"):
        rows = [
            {"post": f"{split} p{post}", "comments": [f"p{post} w{word}" for word in range(12)]}
            for post in range(12)
        ]
        write_rows(tmp_path / "src" / split / "posts.jsonl", rows)
    data = tmp_path / "data"
    prepare_posts(tmp_path / "src", data, Settings("space", 300))
    flags = ("--arch", "sarn_tiny", "--max-update", 1, "--best-checkpoint-metric", "mrr")
    checkpoint, log = train(data, tmp_path / "run", *flags)
    protocol = Protocol(split="valid", parts=["ranking"])
    found = evaluate(data, [Entry("sarn", checkpoint)], None, protocol).as_json()["metrics"]
    assert float(validations(log)[0]["valid_mrr"]) == pytest.approx(found["mrr"]["value"], abs=1e-4)


@pytest.mark.parametrize(
    ("metric", "message"),
    [("mrr", "fewer than 100 different comments"), ("frame_gain", "a model that takes frames")],
)
def test_a_metric_that_the_data_lacks_is_refused_early(short_videos, tmp_path, metric, message):
    with pytest.raises(KibitzError, match=message):
        flags = ("--arch", "sotvae_tiny", "--best-checkpoint-metric", metric)
        train(short_videos, tmp_path, *flags, "--max-update", 1)
    assert not list(tmp_path.glob("*.pt"))


def test_an_unknown_metric_is_refused_and_the_criterions_own_are_not(short_videos, tmp_path):
    flags = ("--arch", "sotvae_tiny", "--max-update", 1, "--best-checkpoint-metric")
    line = refusal(
        "fairseq-train", short_videos, "--user-dir", USER_DIR, *flags, "bleu", cwd=tmp_path
    )
    assert all(name in line for name in ("bleu", "reconstruction", "context_gain", "mrr"))
    _, log = train(short_videos, tmp_path, *flags, "reconstruction")
    best = torch.load(tmp_path / "checkpoint_best.pt")["extra_state"]["val_loss"]
    assert best == pytest.approx(float(validations(log)[0]["valid_reconstruction"]))


def test_two_workers_report_what_one_process_measures(topics, tmp_path):
    """With a learning rate too small to matter, both runs validate the same first weights."""
    flags = "--arch seq2seq_tiny --max-update 1 --lr 1e-20 --eval-limit 24 --precision fp32 --cpu"
    flags = [*flags.split(), "--best-checkpoint-metric", "mrr"]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    distributed = (
        "--log-format json --ddp-backend legacy_ddp --distributed-backend gloo "
        f"--distributed-world-size 2 --distributed-init-method tcp://127.0.0.1:{port} "
        "--distributed-no-spawn --distributed-rank"
    )
    line = command_line(
        "fairseq-train", topics, "--user-dir", USER_DIR, *flags, *distributed.split()
    )
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    workers = [subprocess.Popen([*line, rank], cwd=tmp_path, **output) for rank in "01"]
    try:
        [alone] = validations(train(topics, tmp_path / "alone", *flags)[1])
        logs = [worker.communicate(timeout=180)[0] for worker in workers]
    finally:
        for worker in workers:
            worker.kill()
    assert [worker.returncode for worker in workers] == [0, 0], logs
    [together] = validations(log_records(logs[0]))
    for name in ("valid_context_gain", "valid_mrr"):
        assert together[name] == alone[name]
    assert [log.count("no sign of reading") for log in logs] == [1, 0]


def test_the_validation_loss_does_not_depend_on_the_batch_size(topics, tmp_path):
    flags = ("--arch", "sotvae_tiny", "--max-update", 1, "--eval-limit", 24, "--kl-floor", 1000)
    runs = [train(topics, tmp_path / str(n), *flags, "--batch-size-valid", n) for n in (1, 24)]
    for _, records in runs:
        [log] = [record for record in records if "valid_loss" in record][-1:]
        terms = {"reconstruction": 1, "kl": 1, "sentiment": 0.3}
        total = sum(weight * float(log[f"valid_{name}"]) for name, weight in terms.items())
        assert float(log["valid_loss"]) == pytest.approx(total, abs=0.01)
    one, many = ([each for each in records if "valid_loss" in each][-1] for _, records in runs)
    assert float(one["valid_loss"]) == pytest.approx(float(many["valid_loss"]), rel=0.02)
