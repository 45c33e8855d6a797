"""A flag of fairseq's commands does what it says, or is refused in one line."""

import re

import pytest
import torch
from fairseq import options

from kibitz.errors import KibitzError
from kibitz.training import flag_rules
from tests.commands import ROOT, USER_DIR, fairseq, printed_lines, refusal, run, train

STORED = ROOT / "tests" / "stored" / "version_1"
DATA, MODEL = STORED / "data", STORED / "sotvae_tiny.pt"


def generate(*flags):
    return fairseq("generate", DATA, "--path", MODEL, "--eval-limit", 6, *flags)


def validation_loss(model, *flags):
    done = run("fairseq-validate", DATA, "--user-dir", USER_DIR, "--path", model, *flags)
    assert " reconstruction " in done.stdout and " kl " in done.stdout
    return float(re.findall(r" loss ([0-9.]+)", done.stdout)[-1])


def test_generation_reads_as_much_of_each_input_as_it_is_told():
    usual, blind = generate(), generate("--frames", 0)
    assert printed_lines(blind, "S") == printed_lines(usual, "S")
    assert printed_lines(blind, "P") != printed_lines(usual, "P")
    short = generate("--frames", 0, "--context-comments", 1)
    assert "<sep>" in str(printed_lines(usual, "S")) and "<sep>" not in str(
        printed_lines(short, "S")
    )

    overrides = {"frames": 0, "task": {"context_comments": 1}}
    assert printed_lines(generate("--model-overrides", overrides), "P") == printed_lines(short, "P")


@pytest.mark.parametrize("model", [MODEL, STORED / "fusional_rnn_tiny.pt"])
def test_a_line_that_comes_again_gets_new_samples_whatever_its_batch(tmp_path, model):
    (tmp_path / "lines").write_text("fox your red ball is great\n" * 6)
    flags = ("--path", model, "--input", tmp_path / "lines", "--sampling")
    found = printed_lines(fairseq("interactive", DATA, *flags))
    assert len({text for [text] in found.values()}) == 6
    assert printed_lines(fairseq("interactive", DATA, *flags, "--batch-size", 4)) == found


@pytest.mark.parametrize("flags", ["--sampling --nbest 5", "--sampling --beam 5", "--nbest 5"])
def test_the_beam_and_the_number_of_comments_follow_each_other(flags):
    assert [len(set(row)) for row in printed_lines(generate(*flags.split())).values()] == [5] * 6


def test_shards_of_one_batch_write_their_own_files_whole(tmp_path):
    for shard in (0, 1):
        generate("--num-shards", 2, "--shard-id", shard, "--results-path", tmp_path)
    with pytest.raises(KibitzError, match="--min-len"):
        generate("--num-shards", 2, "--results-path", tmp_path, "--min-len", 50)
    first, second = (printed_lines(path.read_text()) for path in tmp_path.iterdir())
    assert len(first) == len(second) == 3 and first | second == printed_lines(generate())


def test_validation_repeats_the_loss_of_training_and_takes_other_inputs(tmp_path):
    flags = "--arch sotvae_tiny --max-update 1 --eval-limit 24 --batch-size 8"
    path, log = train(DATA, tmp_path, *flags.split())
    loss = float(next(record["valid_loss"] for record in log if "valid_loss" in record))
    assert validation_loss(path) == pytest.approx(loss, abs=0.002)
    assert validation_loss(path, "--max-comment-tokens", 2) < loss / 1.5


def test_training_takes_the_split_and_the_steps_that_it_is_told(tmp_path):
    flags = "--train-subset test --eval-limit 9 --batch-size 4 --max-valid-steps 1 --max-epoch 1"
    _, log = train(DATA, tmp_path, "--arch", "seq2seq_tiny", *flags.split())
    assert int(log[-1]["train_num_updates"]) > 3  # --eval-limit does not cut what is trained on
    assert float(log[-2]["valid_bsz"]) == 4  # two batches or three would have a smaller mean


REFUSED = """
    train --sampling-latents 5: no use for --sampling-latents
    train --save-async: no use for --write-checkpoints-asynchronously
    train --bpe sentencepiece: for a fairseq-preprocess folder
    train --ema-decay 0.9: does nothing without --store-ema
    train --patience 2 --disable-validation: cannot be combined
    train --max-tokens-valid 0: at least 1
    train --use-old-adam: needs --optimizer adam
    train --update-freq 0: at least 1
    train --warmup-updates 0: at least 1
    train --optimizer-overrides lr=1: takes a dict
    generate --valid-subset valid: give --gen-subset
    generate --distributed-world-size 2: give --num-shards
    generate --print-step: no use for --print-step
    generate --context-dropout 0.5: no use for --context-dropout
    generate --dropout 0.5: no use for --dropout
    generate --retain-dropout: fairseq's own architectures
    generate --frames 6: more than the model reads, 5
    generate --speech: more than the model reads
    generate --sampling-topk 5: does nothing without --sampling
    generate --beam 2 --nbest 3: narrower than --nbest
    generate --num-shards 7 --eval-limit 6: more than the 6 inputs
    generate --model-overrides {'beam':5}: beam is not a setting
    generate --model-overrides {'frames':'no'}: frames cannot be
    generate --model-overrides {'embed_dim':8}: does not fit the overrides
    generate --model-overrides {'diversity':'on'}: diversity cannot be
    generate --model-overrides {'dropout':0.5}: only in training
    generate --scoring meteor: meteor fails
    generate --path gone.pt: is not a file
    interactive --results-path out: no use for --results-path
    interactive --frames 2: no use for --frames
    interactive --num-shards 2: no use for --num-shards
    validate --gen-subset test: give --valid-subset
    validate --criterion cross_entropy: no use for --criterion
"""


@pytest.mark.parametrize("case", REFUSED.strip().split("\n    "))
def test_a_flag_that_cannot_do_what_it_says_is_refused(case, tmp_path):
    line, problem = case.split(": ")
    command, *flags = line.split()
    usual = ("--arch", "sotvae_tiny", "--save-dir", tmp_path) if command == "train" else ()
    with pytest.raises(KibitzError, match=problem):
        fairseq(command, DATA, *(usual or ("--path", MODEL)), *flags)


@pytest.mark.parametrize(
    ("flags", "problem"),
    [("--input gone.txt", "gone.txt"), ("--batch-size 4 --buffer-size 2", "--buffer-size")],
)
def test_fairseqs_own_refusals_are_one_line_too(flags, problem):
    line = (DATA, "--user-dir", USER_DIR, "--path", MODEL, *flags.split())
    assert problem in refusal("fairseq-interactive", *line)


def test_the_tables_name_only_flags_that_exist(monkeypatch):
    monkeypatch.setattr("sys.argv", ["fairseq"])
    offered = {"weight_decay", "label_smoothing"}  # of an optimizer and a criterion
    for parser, flags in (
        (options.get_training_parser(), [DATA, "--arch", "sotvae", "--save-dir", "none"]),
        (options.get_interactive_generation_parser(), [STORED / "post-data", "--path", MODEL]),
    ):
        offered |= vars(options.parse_args_and_arch(parser, list(map(str, flags)))).keys()
    tables = (flag_rules._USED, flag_rules._RANGES, flag_rules._EXCLUDES, flag_rules._NEEDS)
    named = " ".join([flag_rules._UNUSED_IN_TRAINING, *(v for t in tables for v in t.values())])
    assert set(named.split()) <= offered


SUBCLASSES = """
from fairseq.models import register_model, register_model_architecture
import kibitz_user_dir
from kibitz.core import register_architecture
from kibitz.models.sotvae import SoTVAE, SoTVAEConfig

@register_model("plain")
class Plain(SoTVAE):
    pass

@register_model("mine", dataclass=SoTVAEConfig)
class Mine(SoTVAE):
    pass

register_model_architecture("plain", "plain")(lambda args: None)
register_architecture("mine", "mine_tiny", sizes={}, recipe={"lr": [0.125]})
"""


@pytest.mark.parametrize(
    ("arch", "expected"), [("plain", (8, 128, [1e-4])), ("mine_tiny", (1.5, 32, [0.125]))]
)
def test_a_subclass_under_a_new_name_inherits_the_recipe(tmp_path, arch, expected):
    (tmp_path / "plugin").mkdir()
    (tmp_path / "plugin" / "__init__.py").write_text(SUBCLASSES)
    flags = "--embed-dim 8 --ffn-dim 8 --decoder-layers 1 --max-update 1 --disable-validation"
    run("fairseq-train", DATA, "--user-dir", "plugin", "--arch", arch, *flags.split(), cwd=tmp_path)
    cfg = torch.load(path := tmp_path / "checkpoints" / "checkpoint_last.pt")["cfg"]
    assert (cfg["criterion"]["kl_floor"], cfg["dataset"]["batch_size"]) == expected[:2]
    assert cfg["optimization"]["lr"] == expected[2]
    with pytest.raises(KibitzError, match=f"holds a {arch}; name its plugin's folder"):
        fairseq("generate", DATA, "--path", path)
