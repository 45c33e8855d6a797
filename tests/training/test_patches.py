import re
import shutil
import sys
from pathlib import Path

import pytest
from fairseq import checkpoint_utils, options
from fairseq.file_io import PathManager

import kibitz.plugins  # noqa: F401
from kibitz.core.recipes import RECIPES
from tests.commands import ROOT, USER_DIR, run


@pytest.fixture
def parse(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)  # where there is no run to resume

    def parse(*arguments):
        monkeypatch.setattr(sys, "argv", ["fairseq-train", *map(str, arguments)])
        return options.parse_args_and_arch(options.get_training_parser())

    return parse


def test_the_architecture_supplies_the_papers_recipe(parse, demo):
    args = parse("--arch", "sotvae", demo.data)
    assert (args.task, args.criterion, args.optimizer) == ("video_commenting", "elbo", "fused_adam")
    assert (args.batch_size, args.lr, args.lr_scheduler) == (128, [1e-4], "step_decay")
    assert (args.kl_weight, args.sentiment_weight) == (2, 0.3)
    assert args.kl_floor > 0


def test_a_given_flag_wins_even_at_zero_or_at_fairseqs_default(parse, demo):
    flags = "--kl-floor 0 --lr 0.25 --clip-norm=0 --lr-scheduler fixed"
    flags += " --embed-dim 512 --frame-dropout 0"
    args = parse(demo.data, "--arch", "sotvae_small", *flags.split())
    assert (args.kl_floor, args.lr, args.clip_norm, args.lr_scheduler) == (0, [0.25], 0, "fixed")
    assert (args.embed_dim, args.frame_dropout, args.decoder_layers) == (512, 0, 4)


def test_a_given_budget_replaces_the_recipes(parse, demo):
    args = parse(demo.data, "--arch", "sotvae_small", "--max-update", 99999, "--max-tokens", 9000)
    assert (args.stop_time_hours, args.max_epoch, args.batch_size) == (0, 0, None)


def test_every_recipe_stops_by_updates_and_none_by_the_clock(parse):
    stored = Path(__file__).parents[1] / "stored" / "version_1"
    for arch in [*RECIPES, "lstm"]:
        args = parse(stored / "post-data", "--arch", arch)
        assert (args.max_update or args.max_epoch) and not args.stop_time_hours, arch
    scripts = [*(ROOT / "examples").rglob("*.sh"), *(ROOT / "examples").rglob("*.yaml")]
    assert [path for path in scripts if re.search("stop.time.hours", path.read_text())] == []


def test_a_stock_command_line_is_left_alone(parse, tmp_path):
    (tmp_path / "meta.json").write_text('{"of": "another tool"}')
    args = parse(tmp_path, "--arch", "lstm", "--user-dir", USER_DIR)
    assert (args.task, args.criterion, args.optimizer) == ("translation", "cross_entropy", None)


def test_help_lists_the_flags_of_the_model_the_task_and_the_criterion(parse, demo, capsys):
    with pytest.raises(SystemExit):
        parse(demo.data, "--arch", "sotvae", "--help")
    printed = set(capsys.readouterr().out.split())
    assert {"--mask-ratio", "--context-comments", "--kl-floor"} <= printed


def test_checkpoints_load_with_the_safety_check_on(demo):
    assert "metrics" in checkpoint_utils.load_checkpoint_to_cpu(str(demo.checkpoint))["extra_state"]


def test_a_copy_that_breaks_off_leaves_the_last_checkpoint(tmp_path, monkeypatch):
    def break_off(source, target):
        Path(target).write_text("ne")
        raise OSError("disk full")

    new, last = tmp_path / "new.pt", tmp_path / "last.pt"
    new.write_text("new")
    last.write_text("old")
    with monkeypatch.context() as patch, pytest.raises(OSError, match="disk full"):
        patch.setattr(shutil, "copyfile", break_off)
        PathManager.copy(str(new), str(last), overwrite=True)
    assert last.read_text() == "old"
    assert PathManager.copy(str(new), str(last), overwrite=True) and last.read_text() == "new"


def test_the_checkouts_user_dir_the_installed_one_and_the_import_work_together():
    installed = run("kibitz", "user-dir").stdout.strip()
    script = (
        "import argparse, sys, kibitz.plugins, kibitz_user_dir, fairseq\n"
        "for folder in sys.argv[1:]:\n"
        "    fairseq.utils.import_user_module(argparse.Namespace(user_dir=folder))\n"
        "print('sotvae' in fairseq.models.ARCH_MODEL_REGISTRY)"
    )
    done = run("python", "-c", script, USER_DIR, installed, new_interpreter=True)
    assert done.stdout.split()[-1] == "True"
