"""A run that resumes or fine-tunes keeps what its checkpoint had, but for the flags given."""

import shutil

import pytest
import torch
from fairseq.models import ARCH_CONFIG_REGISTRY

from kibitz.core.recipes import RECIPES
from kibitz.errors import KibitzError
from tests.commands import ROOT, TINY_STOCK, train

STORED = ROOT / "tests" / "stored" / "version_1"
DATA = STORED / "data"
FIRST = (
    "--arch sotvae_tiny --embed-dim 8 --context-comments 1 --max-comment-tokens 3 --kl-floor 0.5 "
    "--lr 0.003 --batch-size 5 --seed 7 --eval-limit 6 --max-update 2 --keep-last-epochs 4"
)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    return train(DATA, tmp_path_factory.mktemp("first"), *FIRST.split())[0]


@pytest.fixture
def resume(first, tmp_path):
    shutil.copy(first, tmp_path)
    return lambda flags: train(DATA, tmp_path, *flags.split())


def edited(source, target, **extra_state):
    checkpoint = torch.load(source)
    checkpoint["extra_state"] |= extra_state
    torch.save(checkpoint, target)
    return target


def updates(path):
    return torch.load(path)["optimizer_history"][-1]["num_updates"]


def test_a_run_resumed_with_no_flags_equals_an_unbroken_one(resume, tmp_path):
    whole, log = train(DATA, tmp_path / "whole", *FIRST.split(), "--max-update", 4)
    resumed, whole = torch.load(resume("--max-update 4")[0]), torch.load(whole)
    torch.testing.assert_close(resumed["model"], whole["model"])
    assert resumed["cfg"] == whole["cfg"]
    assert float(log[-1]["train_bsz"]) == 5


def test_fine_tuning_keeps_the_model_and_its_inputs_and_starts_the_rest_anew(first, tmp_path):
    source = edited(first, tmp_path / "long.pt", previous_training_time=1e6)
    flags = "--store-ema --ema-decay 1 --max-update 2 --stop-time-hours 1 --context-comments 2"
    path, _ = train(DATA, tmp_path / "new", "--finetune-from-model", source, *flags.split())
    tuned = torch.load(path)
    task, model = tuned["cfg"]["task"], tuned["cfg"]["model"]
    assert (task["context_comments"], task["max_comment_tokens"], model["embed_dim"]) == (2, 3, 8)
    assert tuned["cfg"]["optimization"]["lr"] == RECIPES["sotvae_tiny"]["lr"]
    assert updates(path) == 2
    torch.testing.assert_close(tuned["extra_state"]["ema"], torch.load(first)["model"])


def test_a_stock_model_keeps_its_sizes(tmp_path):
    flags = ("--arch", *TINY_STOCK["transformer"].split(), "--eval-limit", 2, "--max-update", 1)
    train(DATA, tmp_path, *flags)
    assert updates(train(DATA, tmp_path, "--max-update", 2)[0]) == 2


def test_a_setting_that_a_checkpoint_lacks_has_its_default(first, tmp_path, monkeypatch):
    checkpoint = torch.load(first)
    del checkpoint["cfg"]["task"]["run_length"], checkpoint["cfg"]["model"]["frame_dropout"]
    torch.save(checkpoint, source := tmp_path / "old.pt")
    monkeypatch.setitem(RECIPES["sotvae_tiny"], "run_length", 3)
    ARCH_CONFIG_REGISTRY["sotvae_tiny"](todays := type("Sizes", (), {})())
    path, _ = train(DATA, tmp_path / "new", "--finetune-from-model", source, "--max-update", 1)
    cfg = torch.load(path)["cfg"]
    assert cfg["task"]["run_length"] == 1
    assert cfg["model"]["frame_dropout"] == 0 != todays.frame_dropout


@pytest.mark.parametrize(("flag", "is_kept"), [("--lr 0.1", True), ("--frames 5 --kl-weight 3", 0)])
def test_the_best_loss_is_forgotten_if_losses_no_longer_compare(first, tmp_path, flag, is_kept):
    edited(first, tmp_path / first.name, best=0.001)
    path, _ = train(DATA, tmp_path, "--max-update", 3, *flag.split())
    assert (torch.load(path)["extra_state"]["best"] == 0.001) == is_kept


def test_patience_goes_on_counting_and_then_leaves_the_run_alone(tmp_path):
    flags = "--arch seq2seq_tiny --lr 0 --eval-limit 2 --patience 3 --save-interval-updates 1"
    train(DATA, tmp_path, *flags.split(), "--max-update", 3)
    for _ in range(2):
        assert updates(train(DATA, tmp_path, "--max-update", 9)[0]) == 4


def test_a_finished_run_is_not_trained_again(resume, first):
    assert resume("")[0].read_bytes() == first.read_bytes()


def test_new_flags_of_the_optimizer_the_schedule_and_the_batches_take_effect(resume):
    flags = "--weight-decay 0.5 --lr-scheduler fixed --warmup-updates 0 --batch-size 900"
    checkpoint = torch.load(resume(f"{flags} --max-update 3")[0])
    [group] = checkpoint["last_optimizer_state"]["param_groups"]
    assert (group["weight_decay"], group["lr"]) == (0.5, 0.003)


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        ("--arch sarn_tiny", "trained with --arch sotvae_tiny; keep that"),
        ("--embed-dim 16", "trained with --embed-dim 8, so its weights do not fit"),
        ("--attention-heads 4", "trained with --attention-heads 2"),
        ("--restore-file gone.pt", "gone.pt: is not a file"),
        ("--finetune-from-model {folder}/checkpoint_best.pt", "lies in --save-dir"),
        (f"--restore-file {STORED}/sotvae_tiny.pt", "no optimizer state"),
        (f"--save-dir {{folder}}/new --finetune-from-model {STORED}/exported", "is not a file"),
    ],
)
def test_a_start_that_would_not_be_what_was_asked_is_refused(resume, tmp_path, flags, problem):
    with pytest.raises(KibitzError, match=problem):
        resume(flags.format(folder=tmp_path))


def test_a_new_run_does_not_overwrite_one_that_cannot_resume(first, tmp_path):
    shutil.copy(first, tmp_path / "checkpoint_best.pt")
    with pytest.raises(KibitzError, match="holds a run with no last checkpoint"):
        train(DATA, tmp_path, *FIRST.split())


def test_a_checkpoints_recipe_runs_no_code(first, tmp_path):
    checkpoint = torch.load(first)
    checkpoint["cfg"]["optimizer"]["adam_betas"] = f"open({str(tmp_path / 'ran')!r}, 'w')"
    torch.save(checkpoint, tmp_path / first.name)
    with pytest.raises(KibitzError, match="holds code"):
        train(DATA, tmp_path, "--max-update", 3)
    assert not (tmp_path / "ran").exists()
