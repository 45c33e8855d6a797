"""fairseq-hydra-train trains what fairseq-train does."""

from argparse import Namespace

import pytest
import torch
from fairseq import options
from fairseq.dataclass.configs import FairseqConfig
from fairseq.dataclass.initialize import add_defaults
from fairseq.dataclass.utils import convert_namespace_to_omegaconf
from omegaconf import OmegaConf

from kibitz.errors import KibitzError
from tests.commands import ROOT, USER_DIR, run, train


def test_the_shipped_yaml_trains_and_a_tiny_model_gets_its_size_and_recipe(demo, tmp_path):
    line = ["--config-dir", ROOT / "examples" / "hydra", "--config-name", "sotvae_small"]
    line += [f"common.user_dir={USER_DIR}", f"task.data={demo.data}", "model._name=sotvae_tiny"]
    line += ["optimization.max_update=3", "+task.eval_limit=40", "+model.first_weights=random"]
    done = run("fairseq-hydra-train", *line, cwd=tmp_path, new_interpreter=True)
    flags = (
        "--arch",
        "sotvae_tiny",
        "--max-update",
        3,
        "--eval-limit",
        8,
        "--first-weights",
        "random",
    )
    expected, _ = train(demo.data, tmp_path / "plain", *flags)

    path = tmp_path / "checkpoints" / "checkpoint_last.pt"
    torch.testing.assert_close(torch.load(path)["model"], torch.load(expected)["model"])
    said = done.stdout + done.stderr
    assert "tensorboardX" not in said
    assert "shows no sign of reading" in said  # the warning at the end of a run
    assert str(tmp_path).encode() not in path.read_bytes()


@pytest.fixture
def completed(demo, tmp_path, monkeypatch):
    """Return the config that a YAML leads to, after the steps that fairseq takes before ours."""
    from kibitz.training.patches.hydra_train import complete

    def completed(yaml, data=demo.data):
        (tmp_path / "run.yaml").write_text(f"task: {{data: '{data}'}}\n{yaml}")
        cfg = OmegaConf.merge(FairseqConfig, OmegaConf.load(tmp_path / "run.yaml"))
        add_defaults(cfg)
        cfg = OmegaConf.create(OmegaConf.to_container(cfg, resolve=True, enum_to_str=True))
        line = Namespace(overrides=[], config_dir=tmp_path, config_name="run")
        return cfg if complete(cfg, line) else None

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["fairseq-hydra-train"])
    return completed


@pytest.mark.parametrize(
    ("yaml", "flags"),
    [
        (
            "model: {_name: sotvae_small, embed_dim: 512}\noptimization: {lr: [0.25], clip_norm: 0}"
            "\ndataset: {max_tokens: 900}\ncriterion: {kl_floor: 0}",
            "sotvae_small --embed-dim 512 --lr 0.25 --clip-norm 0 --max-tokens 900 --kl-floor 0",
        ),
        (
            "model: {_name: stream_lm_tiny}\noptimizer: {_name: adam}\noptimization: {max_epoch: 2}"
            "\nlr_scheduler: {_name: inverse_sqrt}",
            "stream_lm_tiny --optimizer adam --max-epoch 2 --lr-scheduler inverse_sqrt",
        ),
        (
            "model: {_name: latent_seq2seq, base_arch: transformer_tiny, encoder: {layers: 1}}",
            "latent_seq2seq --base-arch transformer_tiny --encoder-layers 1",
        ),
    ],
    ids=["at fairseq's defaults", "groups by name", "an older model"],
)
def test_given_settings_win_as_flags_do(demo, completed, yaml, flags):
    line = [str(demo.data), "--arch", *flags.split()]
    args = options.parse_args_and_arch(options.get_training_parser(), line)
    found, expected = map(
        OmegaConf.to_container, (completed(yaml), convert_namespace_to_omegaconf(args))
    )
    assert found == expected


@pytest.mark.parametrize(
    ("yaml", "message"),
    [
        ("model: {_name: sotvae_tine}", "must be an architecture, not sotvae_tine"),
        ("model: {_name: seq2seq_tiny, embed_dimm: 8}", "model.embed_dimm is not a setting"),
    ],
)
def test_a_misspelt_name_is_refused(completed, yaml, message):
    with pytest.raises(KibitzError, match=message):
        completed(yaml)


def test_a_stock_run_is_left_alone(completed, tmp_path):
    assert completed("model: {_name: lstm}", data=tmp_path) is None
