import shutil
import subprocess

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from kibitz.corpus.danmaku import prepare_danmaku
from kibitz.corpus.preparation import Settings
from kibitz.errors import InputError
from tests.commands import USER_DIR, command_line, fairseq, refusal, train
from tests.models.properties import task_on

TINY = ("--arch", "sotvae_tiny")


def test_each_term_and_some_samples_reach_the_log_and_tensorboard(demo):
    log, board = (demo.folder / "sotvae.log").read_text(), demo.checkpoint.parent / "tensorboard"
    for run in ("train_inner", "valid"):
        scalars = EventAccumulator(str(board / run)).Reload().Tags()["scalars"]
        for term in ("reconstruction", "kl", "sentiment", "active_units"):
            assert term in scalars and f" {term}=" in log
    previews = EventAccumulator(str(board / "samples")).Reload().Tensors("comments/text_summary")
    assert len(previews) == log.count("begin validation")
    assert b"generated, positive: " in previews[-1].tensor_proto.string_val[0]


def test_training_that_is_killed_resumes_to_the_same_weights(demo, tmp_path):
    flags = (*TINY, "--max-update", 40, "--save-interval-updates", 15, "--eval-limit", 8)
    whole, _ = train(demo.data, tmp_path / "whole", *flags)

    line = command_line("fairseq-train", demo.data, "--user-dir", USER_DIR, *flags)
    with subprocess.Popen(line, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        next(line for line in process.stdout if "Saved checkpoint" in line)
        process.kill()
    resumed, log = train(demo.data, tmp_path / "checkpoints", *flags, "--log-interval", 1)

    assert next(int(r["num_updates"]) for r in log if "num_updates" in r) in (16, 31)
    torch.testing.assert_close(
        *(torch.load(p, weights_only=True)["model"] for p in (whole, resumed))
    )


def test_videos_without_frames_train_beside_the_others_on_the_papers_schedule(demo, tmp_path):
    for name in ("train/train-00", "train/train-01", "valid/valid-00"):
        (tmp_path / "src" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(demo.folder / "comments" / f"{name}.jsonl", tmp_path / "src" / f"{name}.jsonl")
    shutil.copy(demo.folder / "videos/train/train-01.mp4", tmp_path / "src")
    source, data = tmp_path / "src", tmp_path / "data"
    prepare_danmaku(source, data, Settings("jieba"), videos=source, frame_encoder="pixels")

    flags = ("--lr-scheduler", "step_decay", "--lr", 0.004, "--max-epoch", 7)
    checkpoint, log = train(data, tmp_path / "model", *TINY, *flags)

    epochs = [record for record in log if "train_loss" in record]
    assert [float(e["train_lr"]) for e in epochs] == pytest.approx(
        [0.004] * 4 + [0.003] * 2 + [0.00225]
    )
    assert float(epochs[-1]["train_loss"]) < float(epochs[0]["train_loss"]) / 2
    with pytest.raises(InputError, match="differs from the model's data in its vocabulary"):
        fairseq("generate", demo.data, "--path", checkpoint)
    with pytest.raises(InputError, match="cannot be resumed"):
        train(demo.data, tmp_path / "model", *TINY)


def test_batches_mix_videos_hold_little_padding_and_change_each_epoch(demo, commenter):
    task = task_on(demo.data, commenter)
    task.load_dataset("train", epoch=1)
    dataset = task.dataset("train")
    first, second = (
        task.get_batch_iterator(dataset, max_sentences=32, epoch=epoch).frozen_batches
        for epoch in (1, 2)
    )
    assert sorted(np.concatenate(first)) == list(range(len(dataset)))
    assert set(first[50]) != set(second[50])
    samples = [dataset.collater([dataset[i] for i in batch]) for batch in first]
    assert np.mean([len(sample["moment"]["groups"].unique()) for sample in samples]) > 15
    padding = [(sample["net_input"]["src_tokens"] == 1).float().mean() for sample in samples]
    assert np.mean(padding) < 0.02


def test_a_folder_that_is_not_prepared_is_refused_in_one_line(tmp_path):
    line = refusal(
        "fairseq-train", tmp_path, "--user-dir", USER_DIR, *TINY, cwd=tmp_path, new_interpreter=True
    )
    assert "kibitz prepare" in line
