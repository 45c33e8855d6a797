"""The tests' shortcut through Hydra must change nothing."""

import hydra.experimental
import pytest
from fairseq import options
from fairseq.dataclass import utils

from tests.commands import TINY_STOCK


@pytest.mark.parametrize(
    "flags",
    [
        "--task post_commenting --arch sarn_tiny --criterion elbo --kl-floor 2 --max-update 3",
        f"--arch {TINY_STOCK['transformer']} --optimizer adam --lr 0.01 --batch-size 16",
    ],
    ids=["ours", "stock"],
)
def test_it_gives_the_configuration_that_hydra_composes(flags, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)  # where there is no run to resume
    args = options.parse_args_and_arch(options.get_training_parser(), ["data", *flags.split()])
    quick = utils.convert_namespace_to_omegaconf(args)
    monkeypatch.setattr(utils, "compose", hydra.experimental.compose)
    assert quick == utils.convert_namespace_to_omegaconf(args)
